"""Agent Skills and custom commands: prompts kept in files, and loaded when they are used."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from muxdesk.base.labels import short_line
from muxdesk.base.lookalikes import plain
from muxdesk.protocol.context import Numbering, Skill
from muxdesk.shell.guarded import in_home
from muxdesk.workplace.prompt_files import (
    UnusableError,
    credential_folders,
    prompt_text,
    read_prompt_data,
    split_front_matter,
    within_limit,
)
from muxdesk.workplace.workplace import Workplace

MAX_DESCRIPTION_CHARS = 1024
SKILL_FOLDERS = ("skills", "skill")
COMMAND_FOLDERS = ("commands", "command")
_IGNORED_KEYS = (
    "allowed-tools",
    "disallowed-tools",
    "hooks",
    "model",
    "agent",
    "context",
    "subtask",
)
_MAX_FOLDERS = 2000
_MAX_DEPTH = 4
_NAME = re.compile(r"[\w:.-]{1,64}")
_USER_ONLY = re.compile(
    r"""^[^#\n]*allow_implicit_invocation["']?\s*:\s*["']?(?:false|no|off)\b""", re.I | re.M
)
# In a project, in the home, and how that tool numbers. Of two with one name, the earlier wins.
_TOOLS: tuple[tuple[str, str, Numbering], ...] = (
    (".agents", ".agents", "plain"),
    (".claude", ".claude", "claude"),
    (".codex", ".codex", "plain"),
    (".opencode", ".config/opencode", "opencode"),
)


def load_skills(folder: Path | str | None, *, from_home: bool = True) -> tuple[Skill, ...]:
    """Nearest first. Those that cannot be used are in it too, for nobody, with their problem."""
    sources: list[tuple[Path, Path | None, Numbering]] = []
    if folder:
        place = Workplace.at(folder)
        for each in reversed(place.folders_from_root):
            if each != Path.home().resolve():
                sources += [
                    (each / name, place.bounds_of(each), style) for name, _, style in _TOOLS
                ]
    if from_home:
        for _, name, style in _TOOLS:
            sources += [(Path(each), None, style) for each in reversed(in_home([name]))]
    skills: list[Skill] = []
    winners: dict[str, Skill] = {}
    credentials = credential_folders()
    for source, root, numbering in sources:
        for name, path in (*_skill_files(source), *_command_files(source)):
            skill = _load(
                Skill(re.sub(r"[^\w:.-]+", "-", name), path, root, numbering), credentials
            )
            winner = winners.setdefault(skill.name.lower(), skill) if skill.body else skill
            if winner is skill:
                skills.append(skill)
            elif winner.body != skill.body:
                problem = f"Not loaded: {winner.path} has the same name."
                skills.append(replace(skill, for_model=False, for_user=False, problem=problem))
    return tuple(skills)


def find_skill(name: str, skills: Sequence[Skill]) -> Skill | None:
    """By its name, or else by its folder's or file's."""
    wanted = plain(name).strip().removeprefix("/").lower()
    named = [skill for skill in skills if plain(skill.name).lower() == wanted]
    filed = [
        skill
        for skill in skills
        if (skill.path.stem if skill.is_command else skill.path.parent.name).lower() == wanted
    ]
    return next(iter(named + filed), None)


def listing(skills: Sequence[Skill], max_chars: int) -> str:
    """A line for each that the model may load. Descriptions are cut evenly to fit, names never."""
    offered = sorted((skill for skill in skills if skill.for_model), key=lambda skill: skill.name)
    room, share = max_chars - sum(len(skill.name) + 5 for skill in offered), MAX_DESCRIPTION_CHARS
    while share > 20 and sum(min(len(skill.description), share) for skill in offered) > room:
        share = share * 9 // 10
    return "\n".join(f"- {skill.name}: {short_line(skill.description, share)}" for skill in offered)


def _skill_files(source: Path) -> Iterator[tuple[str, Path]]:
    for top in SKILL_FOLDERS:
        for folder, children, files in _walk(source / top):
            if name := next((each for each in files if each.lower() == "skill.md"), None):
                children.clear()
                yield folder.name, folder / name


def _command_files(source: Path) -> Iterator[tuple[str, Path]]:
    for top in (source / name for name in COMMAND_FOLDERS):
        for folder, _, files in _walk(top):
            for path in (folder / name for name in files if name.lower().endswith(".md")):
                yield ":".join(path.relative_to(top).with_suffix("").parts), path


def _walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    # Installers link skills into place.
    for parent, children, files in islice(os.walk(top, followlinks=True), _MAX_FOLDERS):
        folder = Path(parent)
        deeper = len(folder.parts) - len(top.parts) < _MAX_DEPTH
        children[:] = sorted(c for c in children if deeper and c[0] != "." and c != "node_modules")
        yield folder, children, sorted(name for name in files if name[0] != ".")


def _load(skill: Skill, credentials: tuple[str, ...]) -> Skill:
    try:
        skill = _parsed(skill, read_prompt_data(skill.path, skill.root, credentials))
    except UnusableError as error:
        return replace(skill, problem=str(error))
    is_kept = skill.for_model and _codex_keeps_it_for_the_user(skill, credentials)
    return replace(skill, for_model=False) if is_kept else skill


# Every turn reads them all, so that an edit applies at once, but parses only what has changed.
@lru_cache(maxsize=_MAX_FOLDERS)
def _parsed(skill: Skill, data: bytes) -> Skill:
    fields, body = split_front_matter(prompt_text(data))
    description = " ".join(
        f"{fields.get('description', '')} {fields.get('when-to-use', '')}".split()
    )
    body, problem = within_limit(body or description)
    if not body:
        return replace(skill, problem="Not loaded: it is empty.")
    name = skill.name
    if not skill.is_command:
        name = given if _NAME.fullmatch(given := fields.get("name", "")) else name
        if not description:
            problem = "It has no description, so the model is not told of it."
    hint = fields.get("argument-hint", "")
    return replace(
        skill,
        name=name,
        description=short_line(description or body.lstrip("# "), MAX_DESCRIPTION_CHARS),
        # YAML reads the usual `[message]` as a list.
        argument_hint=hint if not hint or hint[0] in "[<" else f"[{', '.join(hint.splitlines())}]",
        body=body,
        for_model=bool(description)
        and not skill.is_command
        and fields.get("disable-model-invocation", "").lower() not in ("true", "yes"),
        for_user=fields.get("user-invocable", "").lower() not in ("false", "no"),
        problem=problem,
        argument_names=tuple(re.findall(r"[^\W\d][\w-]*", fields.get("arguments", ""))),
        ignored_keys=tuple(key for key in _IGNORED_KEYS if key in fields),
    )


def _codex_keeps_it_for_the_user(skill: Skill, credentials: tuple[str, ...]) -> bool:
    policy = skill.path.parent / "agents/openai.yaml"
    try:
        data = read_prompt_data(policy, skill.root, credentials) if policy.exists() else b""
        return bool(data and _USER_ONLY.search(prompt_text(data)))
    except (UnusableError, OSError):
        # It may say so, and such a skill may deploy or delete.
        return True
