"""Turns a typed `/name arguments` into the text of that skill or command."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from muxdesk.conversation.parts import Attachment, Text, UserPart
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.context import SKILL_HEADING, Skill
from muxdesk.workplace.placeholders import fill_in
from muxdesk.workplace.prompt_files import (
    UnusableError,
    mentioned_files,
    read_prompt_file,
    within_limit,
)
from muxdesk.workplace.skills import COMMAND_FOLDERS, SKILL_FOLDERS, find_skill, load_skills
from muxdesk.workplace.workplace import Workplace

_MAX_INCLUDED = 20
# The prefix reaches one whose name the window has for a command of its own.
_TYPED = re.compile(r"/(?:skill:)?([\w:.-]+)(?:\s+(.*))?", re.DOTALL)
_EMBEDDED = re.compile(r"(?<![\w`])!`([^`\n]+)`|^```!\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_RUN_FIRST = "Before all else, run each command marked [run] with bash. Its output belongs there."


def with_invocation(
    parts: Sequence[UserPart], session: Session, *, from_home: bool = True
) -> tuple[UserPart, ...]:
    """The message as typed, and after its text what that calls for. Nothing is run."""
    # A message that is edited brings along what it called for before.
    own = [part for part in parts if not (isinstance(part, Attachment) and part.command)]
    text = next((part for part in own if isinstance(part, Text)), None)
    if text is None or not (typed := _TYPED.fullmatch(text.text.strip())):
        return tuple(own)
    skills = [each for each in load_skills(session.folder, from_home=from_home) if each.for_user]
    if skill := find_skill(typed[1], skills):
        after = own.index(text) + 1
        own[after:after] = _expanded(skill, typed[2] or "", session)
    return tuple(own)


def called(skill: Skill, arguments: str, session: Session) -> str:
    """Its text as the model gets it."""
    marked = replace(skill, body=_without_embedded_commands(skill.body))
    filled = fill_in(marked, arguments, _variables(skill, session))
    if skill.is_command:
        return filled
    return f"{SKILL_HEADING.format(skill.name)} {skill.path.parent}\n\n{filled}"


def _variables(skill: Skill, session: Session) -> dict[str, str]:
    """Left in the text, each would be empty in bash, and `${NAME}/lint.sh` would be `/lint.sh`."""
    # A skill that is linked into place belongs to the plugin at the link's other end.
    plugin = _above_its_kind(skill.path.resolve())
    project = Workplace.at(session.folder).root if session.folder else "."
    return {
        "CLAUDE_SKILL_DIR": str(skill.path.parent),
        "CLAUDE_PROJECT_DIR": str(_above_its_kind(skill.path).parent if skill.root else project),
        "CLAUDE_PLUGIN_ROOT": str(plugin),
        "CLAUDE_SESSION_ID": session.id,
        "CLAUDE_EFFORT": "low" if session.thinking == "off" else session.thinking,
    }


def _above_its_kind(path: Path) -> Path:
    """The folder that holds its `skills` or `commands`."""
    kinds = (each for each in path.parents if each.name in (*SKILL_FOLDERS, *COMMAND_FOLDERS))
    return next(kinds, path).parent


def _without_embedded_commands(body: str) -> str:
    """Other tools run them unasked. Here the model does, so each meets the usual approval."""
    marked, count = _EMBEDDED.subn(lambda found: f"[run] {found[0].replace('!', '', 1)}", body)
    return f"{_RUN_FIRST}\n\n{marked}" if count else body


def _expanded(skill: Skill, arguments: str, session: Session) -> list[Attachment]:
    body = called(skill, arguments, session)
    parts = [Attachment(f"/{skill.name}", body, command=skill.name)]
    if session.folder:
        place = Workplace.at(session.folder)
        for path in mentioned_files(body, place.folder)[:_MAX_INCLUDED]:
            try:
                text = within_limit(read_prompt_file(path, place.bounds_of(place.folder)))[0]
            except UnusableError:
                # The model still sees the path, and can ask to read it.
                continue
            parts.append(Attachment(os.path.relpath(path, place.root), text, command=skill.name))
    return parts
