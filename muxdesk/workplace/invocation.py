"""Turns a typed `/name arguments` into the text of that skill or command."""

import re
from collections.abc import Sequence
from pathlib import Path

from muxdesk.conversation.parts import Attachment, Text, UserPart
from muxdesk.protocol.context import Numbering, Skill
from muxdesk.workplace.prompt_files import (
    UnusableError,
    mentioned_files,
    read_prompt_file,
    within_limit,
)
from muxdesk.workplace.skills import find_skill, load_skills
from muxdesk.workplace.workplace import Workplace

_MAX_INCLUDED = 20
# The prefix reaches one whose name the window has for a command of its own.
_TYPED = re.compile(r"/(?:skill:)?([\w:.-]+)(?:\s+(.*))?", re.DOTALL)
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_PLACEHOLDER = re.compile(
    # In the quoted program of these, `$1` is their own.
    r"(?P<program>\b(?:awk|perl|sed)\b[^'`\n]{0,80}'[^'\n]*')|\\(?P<escaped>\$)(?=ARGUMENTS|\d)"
    r"|\$ARGUMENTS(?:\[(?P<index>\d\d?)\])?|\$(?P<number>\d\d?)(?![.,]?\d)"
)
_EMBEDDED = re.compile(r"(?<![\w`])!`([^`\n]+)`|^```!\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_RUN_FIRST = "Before all else, run each command marked [run] with bash. Its output belongs there."


def with_invocation(
    parts: Sequence[UserPart], folder: Path | str | None, *, from_home: bool = True
) -> tuple[UserPart, ...]:
    """The message as typed, and after its text what that calls for. Nothing is run."""
    # A message that is edited brings along what it called for before.
    own = [part for part in parts if not (isinstance(part, Attachment) and part.command)]
    text = next((part for part in own if isinstance(part, Text)), None)
    if text is None or not (typed := _TYPED.fullmatch(text.text.strip())):
        return tuple(own)
    skills = [skill for skill in load_skills(folder, from_home=from_home) if skill.for_user]
    if skill := find_skill(typed[1], skills):
        after = own.index(text) + 1
        own[after:after] = _expanded(skill, typed[2] or "", folder)
    return tuple(own)


def fill_in(template: str, arguments: str, numbering: Numbering) -> str:
    words = [found[found.lastindex or 0] for found in _WORD.finditer(arguments)]
    found = [each for each in _PLACEHOLDER.finditer(template) if each[0].startswith("$")]
    # Claude Code counted from $1 at first, and most files still do.
    first = 0 if numbering == "claude" and any(f["index"] or f[0] == "$0" for f in found) else 1
    highest = max((int(each["number"] or 0) for each in found), default=0)

    def value(placeholder: re.Match[str]) -> str:
        program, escaped, index, number = placeholder.groups()
        if program or escaped:
            return escaped or program.replace("$ARGUMENTS", arguments)
        if index is None and number is None:
            return arguments
        place = int(index or number) - (first if number else 0)
        if numbering == "opencode" and place >= 0:
            return " ".join(words[place : None if place + 1 == highest else place + 1])
        return words[place] if 0 <= place < len(words) else placeholder[0]

    filled = _PLACEHOLDER.sub(value, template)
    return f"{filled}\n\n{arguments}" if arguments and not found else filled


def without_embedded_commands(body: str) -> str:
    """Other tools run them unasked. Here the model does, so each meets the usual approval."""
    marked, count = _EMBEDDED.subn(lambda found: f"[run] {found[0].replace('!', '', 1)}", body)
    return f"{_RUN_FIRST}\n\n{marked}" if count else body


def _expanded(skill: Skill, arguments: str, folder: Path | str | None) -> list[Attachment]:
    body = fill_in(without_embedded_commands(skill.body), arguments, skill.numbering)
    parts = [Attachment(f"/{skill.name}", skill.framed(body), command=skill.name)]
    if folder:
        place = Workplace.at(folder)
        for path in mentioned_files(body, place.folder)[:_MAX_INCLUDED]:
            try:
                text = within_limit(read_prompt_file(path, place.bounds_of(place.folder)))[0]
            except UnusableError:
                # The model still sees the path, and can ask to read it.
                continue
            parts.append(Attachment(str(path.relative_to(place.root)), text, command=skill.name))
    return parts
