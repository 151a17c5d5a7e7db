"""`Service.workspace`, for programs written when changes and MCP servers were one part."""

from muxdesk.service.api.changes import Changes
from muxdesk.service.api.mcp_servers import McpServers
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes


class Workspace(Changes, McpServers):
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        Changes.__init__(self, core, runtimes)
        McpServers.__init__(self, core)
