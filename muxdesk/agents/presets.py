"""How each known agent is started, so that it acts only through muxdesk's tools.

Nothing here depends on the access mode, which can change while the agent runs.
"""

import json
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record

# The name of the MCP server that lends the tools.
SERVER = "muxdesk"
# A call may wait this long for the user's approval.
_CALL_SECS = 7 * 24 * 3600
# Results are cut to size already, and a second cut would go untold.
MAX_RESULT_CHARS = 500_000

# From the user's variables, the chat's folder and the MCP server's command.
Variables = Callable[[Mapping[str, str], Path, Sequence[str]], dict[str, str]]


@record
class Preset:
    command: str = ""
    args: tuple[str, ...] = ()
    package: str = ""
    # How to sign in to it, in a terminal.
    sign_in: str = ""
    variables: Variables = lambda given, folder, server: {}
    # The `_meta` of a request for a session.
    meta: Mapping[str, Any] = field(default_factory=dict)
    # Its variables name the MCP server, so the request for a session does not.
    names_server: bool = False
    # The modes in which it asks before it acts.
    modes: tuple[str, ...] = ("default", "ask", "manual", "read-only", "plan")
    # It is known to do nothing by itself without asking.
    is_held: bool = False
    # It runs the code that these name in a project, whatever it is told.
    obeys: tuple[str, ...] = ()
    # Begins the names of the hosted models that it falls back on when it has no sign-in.
    fallback: str = ""

    def is_kept_out_of(self, folder: Path) -> bool:
        places = (each for each in (folder, *folder.parents) if each != Path.home())
        return any(os.path.lexists(place / name) for place in places for name in self.obeys)


def _claude(given: Mapping[str, str], folder: Path, server: Sequence[str]) -> dict[str, str]:
    # An `@path` in a prompt would read the file unasked and unmasked.
    off = ("FILE_MENTIONS", "AUTO_MEMORY", "CLAUDE_MDS", "GIT_INSTRUCTIONS", "BACKGROUND_TASKS")
    return {
        **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in off},
        "MCP_TOOL_TIMEOUT": str(_CALL_SECS * 1000),
        "MAX_MCP_OUTPUT_TOKENS": str(MAX_RESULT_CHARS),
    }


_CLAUDE_OPTIONS = {
    "tools": ["WebSearch"],
    "allowedTools": [f"mcp__{SERVER}"],
    # A project's settings can approve calls, and start hooks and servers.
    "settingSources": ["user"],
    "strictMcpConfig": True,
    "allowDangerouslySkipPermissions": False,
    "settings": {
        "disableAllHooks": True,
        "disableSkillShellExecution": True,
        "permissions": {"ask": ["WebSearch"]},
    },
}
_CODEX_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("multi_agent", "multi_agent_v2", "hooks", "apps", "plugins", "tool_suggest", "goals"),
    *("browser_use", "computer_use", "skill_mcp_dependency_install", "memories"),
)


def _codex(given: Mapping[str, str], folder: Path, server: Sequence[str]) -> dict[str, str]:
    lent = {
        "command": server[0],
        "args": server[1:],
        "required": True,
        "tool_timeout_sec": _CALL_SECS,
        "omit_tools_from": ["deferred", "code_mode"],
        "default_tools_approval_mode": "approve",
    }
    servers = {name: {"enabled": False} for name in _codex_servers(given)}
    config = {
        "features": dict.fromkeys(_CODEX_FEATURES_OFF, False),
        "agents": {"enabled": False},
        "web_search": "disabled",
        "notify": [],
        "project_doc_max_bytes": 0,
        "tool_output_token_limit": MAX_RESULT_CHARS,
        "mcp_servers": {**servers, SERVER: lent},
        # The adapter trusts any folder, and Codex then starts what its .codex folder names.
        "projects": {str(each): {"trust_level": "untrusted"} for each in (folder, *folder.parents)},
    }
    return {"INITIAL_AGENT_MODE": "read-only", **_added(given, "CODEX_CONFIG", config)}


def _codex_servers(given: Mapping[str, str]) -> list[str]:
    """They can be turned off only by name."""
    folder = Path(given.get("CODEX_HOME") or Path(given.get("HOME", "~"), ".codex")).expanduser()
    # Codex itself reports a file that it cannot read.
    with suppress(OSError, ValueError, TypeError):
        return list(tomllib.loads((folder / "config.toml").read_text()).get("mcp_servers", ()))
    return []


def _opencode(given: Mapping[str, str], folder: Path, server: Sequence[str]) -> dict[str, str]:
    permission = {"*": "deny", f"{SERVER}_*": "allow"}
    config = {
        # The last rule wins, and only in an agent of its own do none of the user's follow these.
        "agent": {SERVER: {"mode": "primary", "permission": permission}},
        "default_agent": SERVER,
        "permission": permission,
        **dict.fromkeys(("formatter", "lsp", "snapshot"), False),
        "tool_output": {"max_lines": MAX_RESULT_CHARS, "max_bytes": MAX_RESULT_CHARS},
        "experimental": {"mcp_timeout": _CALL_SECS * 1000},
    }
    off = ("PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE")
    return {
        **{f"OPENCODE_DISABLE_{name}": "1" for name in off},
        "OPENCODE_PURE": given.get("OPENCODE_PURE", "1"),
        **_added(given, "OPENCODE_CONFIG_CONTENT", config),
    }


def _added(given: Mapping[str, str], name: str, config: Mapping[str, Any]) -> dict[str, str]:
    """The variable, with this configuration over the user's own."""

    def merged(under: Any, over: Any) -> Any:
        if not (isinstance(under, dict) and isinstance(over, dict)):
            return over
        return under | {key: merged(under.get(key), value) for key, value in over.items()}

    try:
        return {name: json.dumps(merged(json.loads(given.get(name) or "{}"), config))}
    except ValueError as error:
        raise MuxdeskError(f"The variable {name} is not valid JSON: {error}.") from None


PRESETS = {
    "claude": Preset(
        "claude-agent-acp",
        package="@agentclientprotocol/claude-agent-acp",
        sign_in="claude",
        variables=_claude,
        meta={"claudeCode": {"options": _CLAUDE_OPTIONS}},
        modes=("default",),
        is_held=True,
    ),
    "codex": Preset(
        "codex-acp",
        package="@agentclientprotocol/codex-acp",
        sign_in="codex login",
        variables=_codex,
        names_server=True,
        modes=("read-only",),
        is_held=True,
    ),
    "opencode": Preset(
        "opencode",
        ("acp",),
        package="opencode-ai",
        sign_in="opencode auth login",
        variables=_opencode,
        modes=(SERVER,),
        fallback="opencode/",
        obeys=(".opencode", "opencode.json", "opencode.jsonc"),
        is_held=True,
    ),
}
