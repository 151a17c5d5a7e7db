"""The settings of Claude Code, Codex and opencode that exist but do not hold here. It blocks."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import read_configuration
from muxdesk.base.labels import format_path, listed
from muxdesk.base.records import record
from muxdesk.base.user_environment import variable
from muxdesk.shell.guarded import in_home
from muxdesk.tools.denials import claude_settings, is_followed
from muxdesk.tools.mcp.config import load_json
from muxdesk.workplace.skills import load_skills
from muxdesk.workplace.workplace import Workplace

# Of each tool's settings, those that guard or steer its work, and what to call them.
_CLAUDE = {
    "hooks": "hooks",
    "permissions.deny": "deny rules other than Read(…) and Edit(…)",
    "permissions.ask": "ask rules",
    "permissions.allow": "allow rules",
    "sandbox": "sandbox settings",
    "env": "variables",
    "enabledPlugins": "plugins",
}
_CODEX = {
    **dict.fromkeys(("hooks", "notify"), "hooks"),
    **dict.fromkeys(("approval_policy", "sandbox_mode", "permissions"), "permissions"),
    "shell_environment_policy": "variables",
    "developer_instructions": "instructions",
    "mcp_servers": "MCP servers",
}
_OPENCODE = {
    **dict.fromkeys(("permission", "permissions", "tools"), "permissions"),
    "plugin": "plugins",
    "formatter": "formatters",
    "instructions": "instructions",
    "agent": "agents",
    "command": "commands",
    "mcp": "MCP servers",
}
# The same, kept in files of their own in the tool's folder.
_CLAUDE_FILES = {"agents/*.md": "agents"}
_CODEX_FILES = {"rules/*.rules": "rules", "hooks.json": "hooks"}
_OPENCODE_FILES = {"plugin*/*.[jt]s": "plugins", "tool*/*.[jt]s": "tools", "agent*/*.md": "agents"}


@record
class Unfollowed:
    # A tool, or the skills.
    owner: str
    what: str
    # A file, or a skill's name.
    place: str


def find_unfollowed(workplace: Workplace, *, from_home: bool) -> list[Unfollowed]:
    folders = [each for each in workplace.folders_from_root if each != Path.home().resolve()]

    def own(in_project: str, of_user: str) -> list[Path]:
        return [
            *(each / in_project for each in folders),
            *map(Path, in_home([of_user] * from_home)),
        ]

    codex, opencode = own(".codex", ".codex"), own(".opencode", ".config/opencode")
    configs = [each / f"opencode.{end}" for each in folders + opencode for end in ("json", "jsonc")]
    configs += map(Path, filter(os.path.isabs, [variable("OPENCODE_CONFIG")] * from_home))
    claude = map(Path, claude_settings(workplace, from_home=from_home))
    tools = {
        "Claude Code": (
            *_set_in(claude, _CLAUDE),
            *_kept_in(own(".claude", ".claude"), _CLAUDE_FILES),
        ),
        "Codex": (
            *_set_in((each / "config.toml" for each in codex), _CODEX),
            *_kept_in(codex, _CODEX_FILES),
        ),
        "opencode": (*_set_in(configs, _OPENCODE), *_kept_in(opencode, _OPENCODE_FILES)),
    }
    found = [
        Unfollowed(tool, what, _shown(path, workplace))
        for tool, settings in tools.items()
        for what, path in settings
    ]
    for skill in load_skills(workplace.folder, from_home=from_home):
        if skill.for_model or skill.for_user:
            found += (
                Unfollowed("Skills and commands", key, skill.name) for key in skill.ignored_keys
            )
    return found


def described(found: Sequence[Unfollowed]) -> list[str]:
    """A line for each tool."""
    lines = []
    for owner, group in groupby(found, lambda each: each.owner):
        settings = list(group)
        kinds = list(dict.fromkeys(each.what for each in settings))
        places = list(dict.fromkeys(each.place for each in settings))
        lines.append(f"{owner}: {', '.join(kinds)} (in {listed(places)})")
    return lines


def _set_in(files: Iterable[Path], kinds: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    for file in filter(os.path.isfile, files):
        try:
            text = read_configuration(file)
            settings = tomllib.loads(text) if file.suffix == ".toml" else load_json(text)
        except (OSError, ValueError, RecursionError, MuxdeskError):
            yield "settings that cannot be read", file
            continue
        for key, what in kinds.items():
            value = settings
            for name in key.split("."):
                value = value.get(name) if isinstance(value, dict) else None
            if key == "permissions.deny" and isinstance(value, list):
                value = [rule for rule in value if not is_followed(str(rule))]
            if _has_effect(value):
                yield what, file


def _has_effect(value: Any) -> bool:
    """Unlike `{"PreToolUse": []}`."""
    return (
        any(each or each is False for each in value.values())
        if isinstance(value, dict)
        else bool(value)
    )


def _kept_in(folders: Iterable[Path], kinds: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    for folder in filter(os.path.isdir, folders):
        for pattern, what in kinds.items():
            with suppress(OSError, StopIteration):
                file = next(folder.glob(pattern))
                yield what, file.parent if "/" in pattern else file


def _shown(path: Path, workplace: Workplace) -> str:
    for top in (workplace.root, workplace.project):
        if path.is_relative_to(top) and not Path.home().is_relative_to(top):
            return str(path.relative_to(top))
    return format_path(path)
