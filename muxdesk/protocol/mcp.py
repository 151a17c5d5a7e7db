"""MCP servers, their prompts, and those that repositories offer."""

from collections.abc import Mapping
from typing import Literal

from muxdesk.base.records import record
from muxdesk.protocol.settings.tables import McpServerConfig

ServerState = Literal["stopped", "starting", "running", "failed"]


@record
class ServerStatus:
    state: ServerState = "stopped"
    problem: str | None = None
    # Each tool's name and description.
    tools: tuple[tuple[str, str], ...] = ()
    stderr: str = ""
    needs_sign_in: bool = False
    signed_in: bool = False


@record
class ConfiguredServer:
    name: str
    config: McpServerConfig
    status: ServerStatus


@record
class ParsedServers:
    servers: Mapping[str, McpServerConfig]
    # One for each server that was left out, or of which some keys were.
    problems: tuple[str, ...]


def is_url(text: str) -> bool:
    return text.strip().lower().startswith(("http://", "https://"))


@record
class OfferedServer:
    name: str
    # Tied to the repository, so that a relative command cannot mean another one's script.
    config: McpServerConfig
    file: str


@record
class Offers:
    servers: tuple[OfferedServer, ...] = ()
    problems: tuple[str, ...] = ()


@record
class McpPrompt:
    server: str
    name: str
    description: str
    # Each one's name, and whether it is required.
    arguments: tuple[tuple[str, bool], ...]

    @property
    def hint(self) -> str:
        return " ".join(name if required else f"[{name}]" for name, required in self.arguments)
