"""Fills in the `${NAME}` placeholders that MCP configurations use, so secrets can stay out."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.user_environment import variables
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.known_secrets import PLACEHOLDER

# Those of opencode and VS Code that a server would otherwise get as they stand.
_UNSUPPORTED = re.compile(r"\{file:[^}]*\}|\$\{(?:config|command):[^}]*\}")
_PROJECT = re.compile(r"\$\{(?:workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR)(?::-[^}]*)?\}")


def expand(config: McpServerConfig, of_project: Mapping[str, str] | None = None) -> McpServerConfig:
    values = variables() | dict(of_project or {})
    values |= {"userHome": str(Path.home()), "pathSeparator": "/"}
    values |= dict.fromkeys(("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"), config.cwd)
    values["workspaceFolderBasename"] = os.path.basename(config.cwd)

    def value_of(found: re.Match[str]) -> str:
        name, default = found["name"], found["default"]
        if values.get(name) or (name in values and default is None):
            return values[name]
        if default is None:
            raise MuxdeskError(
                f"{found[0]} has no value. Export it from your shell's start-up files and restart "
                "the server, or put the value in its place."
            )
        return str(default)

    def filled(text: str) -> str:
        if unknown := _UNSUPPORTED.search(text):
            raise MuxdeskError(f"{unknown[0]} is not supported. Use a variable, as in ${{NAME}}.")
        text = PLACEHOLDER.sub(value_of, text)
        return os.path.expanduser(text) if text.startswith("~/") else text

    return _with_each_value(config, filled)


def names_the_project(config: McpServerConfig) -> bool:
    return bool(_PROJECT.search(repr(config)))


def in_folder(config: McpServerConfig, folder: str) -> McpServerConfig:
    """With an absolute `cwd`: its own, or else the folder of the session that uses it."""
    own = os.path.expanduser(_PROJECT.sub(lambda _: folder, config.cwd))
    cwd = os.path.normpath(os.path.join(folder, own))
    if cwd != os.path.normpath(folder) and not config.cwd.startswith(("/", "~")):
        # From here on the project is found from `cwd`, which a worktree moves.
        project = f"${{workspaceFolder}}/{os.path.relpath(folder, cwd)}"
        config = _with_each_value(config, lambda text: _PROJECT.sub(lambda _: project, text))
    return replace(config, cwd=cwd)


def _with_each_value(config: McpServerConfig, changed: Callable[[str], str]) -> McpServerConfig:
    return replace(
        config,
        command=changed(config.command),
        args=tuple(map(changed, config.args)),
        env={name: changed(value) for name, value in config.env.items()},
        env_file=changed(config.env_file),
        url=changed(config.url),
        oauth={name: changed(value) for name, value in config.oauth.items()},
        headers={name: changed(value).strip() for name, value in config.headers.items()},
    )
