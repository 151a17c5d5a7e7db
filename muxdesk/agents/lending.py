"""The MCP server through which an agent calls muxdesk's tools.

Every agent can start a server on stdio. That program only relays to a socket in muxdesk's data
folder, which the sandbox hides.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from muxdesk import __version__
from muxdesk.agents.presets import MAX_RESULT_CHARS, SERVER
from muxdesk.base.home import Home
from muxdesk.base.ids import new_id
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.repair import well_formed
from muxdesk.conversation.requests import ToolSpec
from muxdesk.protocol.channel import socket_address
from muxdesk.shell.keeper.launch import relay_to

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_MAX_MESSAGE_BYTES = 64 << 20
# Many agents give a call up after a silent minute.
_PROGRESS_SECS = 20
_NO_SUCH_METHOD = -32601
_FOR_CLAUDE = {"anthropic/alwaysLoad": True, "anthropic/maxResultSizeChars": MAX_RESULT_CHARS}


class Lender:
    def __init__(
        self,
        home: Home,
        tools: Sequence[ToolSpec],
        run: Callable[[str, Any], Awaitable[ToolResult]],
    ) -> None:
        self._path = home.agents / new_id("tools")
        self._tools, self._run = tools, run
        self._server: asyncio.Server | None = None
        self.command = relay_to(self._path)

    async def start(self) -> None:
        with socket_address(self._path) as address:
            self._server = await asyncio.start_unix_server(
                self._serve, address, limit=_MAX_MESSAGE_BYTES
            )

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._path.unlink(missing_ok=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        calls: dict[str, asyncio.Task[None]] = {}

        def send(**message: Any) -> None:
            writer.write(json.dumps({"jsonrpc": "2.0", **message}, default=dict).encode() + b"\n")

        try:
            with suppress(ConnectionError, ValueError):
                async for line in reader:
                    match json.loads(line.strip() or "null"):
                        case {"method": "tools/call", "id": number, "params": dict(params)}:
                            calls = {key: call for key, call in calls.items() if not call.done()}
                            calls[repr(number)] = asyncio.create_task(
                                self._call(number, params, send)
                            )
                        case {"method": str(method), "id": number, **rest}:
                            send(id=number, **self._answer(method, rest.get("params") or {}))
                        case {"method": "notifications/cancelled", "params": {"requestId": number}}:
                            if call := calls.get(repr(number)):
                                call.cancel()
        finally:
            for call in calls.values():
                call.cancel()
            writer.close()

    def _answer(self, method: str, params: Any) -> dict[str, Any]:
        if method == "initialize":
            asked = params.get("protocolVersion")
            result: dict[str, Any] = {
                "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": __version__},
            }
            return {"result": result}
        if method == "tools/list":
            return {"result": {"tools": list(map(_listed, self._tools))}}
        if method == "ping":
            return {"result": {}}
        return {"error": {"code": _NO_SUCH_METHOD, "message": f"Method not found: {method}"}}

    async def _call(self, number: Any, params: dict[str, Any], send: Callable[..., None]) -> None:
        running = asyncio.ensure_future(
            self._run(str(params.get("name")), params.get("arguments") or {})
        )
        token, waited = (params.get("_meta") or {}).get("progressToken"), 0
        try:
            while not (await asyncio.wait([running], timeout=_PROGRESS_SECS))[0]:
                waited += _PROGRESS_SECS
                if token is not None:
                    progress = {"progressToken": token, "progress": waited}
                    send(method="notifications/progress", params=progress)
        finally:
            running.cancel()
        result = running.result()
        content = [{"type": "text", "text": well_formed(result.content) or "(no output)"}]
        content += [
            {"type": "image", "data": i.data, "mimeType": i.media_type} for i in result.images
        ]
        # Agents cut the text of an error short, and a failed command's output is no error.
        is_error = result.is_error and not result.log_id
        send(id=number, result={"content": content, "isError": is_error})


def _listed(tool: ToolSpec) -> dict[str, Any]:
    described = {"name": tool.name, "description": tool.description}
    return {**described, "inputSchema": tool.parameters, "_meta": _FOR_CLAUDE}
