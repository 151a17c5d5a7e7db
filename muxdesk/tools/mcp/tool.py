"""One tool of an MCP server, with the approval, the log and the filter that commands get."""

import json
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.mcp.server import Server
from muxdesk.tools.mcp.specs import RemoteTool
from muxdesk.tools.needs import CallServer, Need
from muxdesk.tools.tool import CallContext, Tool


class McpTool(Tool):
    effect = "network"

    def __init__(self, server: Server, remote: RemoteTool) -> None:
        self._server = server
        self._remote = remote

    @property
    def spec(self) -> ToolSpec:
        return self._remote.spec

    async def needs(
        self, arguments: Mapping[str, Any], context: CallContext
    ) -> AsyncIterator[Need]:
        names = self._remote.parameter_names
        arguments = {names.get(key, key): value for key, value in arguments.items()}
        try:
            json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise MuxdeskError("The arguments hold a NaN or half of a surrogate pair.") from None
        yield CallServer(self._server.name, self._remote.name, arguments)

    async def run(self, arguments: Mapping[str, Any], context: CallContext) -> ToolResult:
        call, started = context.allowed(CallServer), time.time()
        context.emit(ToolProgress(context.session.id, context.call, started))
        reply = await self._server.call(call.tool, call.arguments)
        seconds = time.time() - started
        result = await context.deliver(reply.text, "error" if reply.failed else "ok")
        return replace(result, images=reply.images, seconds=seconds)
