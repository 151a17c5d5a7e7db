"""Fills in the `${NAME}` placeholders that MCP configurations use, so secrets can stay out."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.user_environment import variables
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.known_secrets import PLACEHOLDER

# Those of opencode and VS Code that a server would otherwise get as they stand.
_UNSUPPORTED = re.compile(r"\{file:[^}]*\}|\$\{(?:config|command):[^}]*\}")


def expand(config: McpServerConfig, of_project: Mapping[str, str] | None = None) -> McpServerConfig:
    values = variables() | dict(of_project or {})
    values |= {"workspaceFolder": config.cwd, "userHome": str(Path.home())}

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

    return replace(
        config,
        command=filled(config.command),
        args=tuple(map(filled, config.args)),
        env={name: filled(value) for name, value in config.env.items()},
        url=filled(config.url),
        oauth={name: filled(value) for name, value in config.oauth.items()},
        headers={name: filled(value).strip() for name, value in config.headers.items()},
    )


def in_folder(config: McpServerConfig, folder: str) -> McpServerConfig:
    """With an absolute `cwd`: its own, or else the folder of the session that uses it."""
    own = os.path.expanduser(config.cwd.replace("${workspaceFolder}", folder))
    return replace(config, cwd=os.path.normpath(os.path.join(folder, own)))
