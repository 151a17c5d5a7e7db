"""A server's tools and resources, with the approval, the log and the filter that commands get."""

import asyncio
import json
import mimetypes
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.conversation.approvals import Question
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.storage.errors import explained
from muxdesk.tools.host import Host
from muxdesk.tools.mcp.caller import Caller
from muxdesk.tools.mcp.elicitation import offer_page
from muxdesk.tools.mcp.replies import Blob, McpReply, SignInNeededError, VisitNeededError
from muxdesk.tools.mcp.server import Request, Server
from muxdesk.tools.mcp.specs import RemoteTool, remote_tool
from muxdesk.tools.needs import CallServer, Need
from muxdesk.tools.tool import CallContext, Tool

SIGN_IN, DONE, CANCEL = "Sign in", "Done", "Cancel"
_PROGRESS_CHARS = 300
_READ_RESOURCE = "Read one of this server's resources by its URI. Without a URI, list them."


def tools_of(server: Server, host: Host) -> list[Tool]:
    if server.offering is None:
        return []
    tools: list[Tool] = [McpTool(server, each, host) for each in server.offering.tools]
    if server.offering.has_resources:
        name, taken = "read_resource", {each.name for each in server.offering.tools}
        while name in taken:
            name += "_"
        schema = {"properties": {"uri": {"type": "string"}}}
        reader = remote_tool(server.name, name, _READ_RESOURCE, schema)
        tools.append(_ResourceReader(server, reader, host))
    return tools


class McpTool(Tool):
    effect = "network"

    def __init__(self, server: Server, remote: RemoteTool, host: Host) -> None:
        self._server = server
        self._remote = remote
        self._host = host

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
        call, started, host = context.allowed(CallServer), time.time(), self._host

        def show(text: str) -> None:
            tail = " ".join(text[:_PROGRESS_CHARS].split())
            context.emit(ToolProgress(context.session.id, context.call, started, tail=tail))

        async def ask(text: str, choices: tuple[str, ...]) -> str | None:
            return await host.ask(Question(context.call.id, text, choices))

        show("")
        caller = Caller(show, ask if host.can_ask else None)
        try:
            reply = await self._send(self._request(call, caller), caller)
        finally:
            caller.close()
        seconds = time.time() - started
        result = await context.deliver(reply.text, "error" if reply.failed else "ok")
        if reply.blobs:
            folder = context.home.session_logs(context.session.id) / "mcp"
            saved = await asyncio.to_thread(_save, reply.blobs, folder)
            result = replace(result, content=f"{result.content}\n{saved}" if reply.text else saved)
        return replace(result, images=reply.images, seconds=seconds)

    def _request(self, call: CallServer, caller: Caller) -> Request:
        return lambda link: link.call(call.tool, call.arguments, caller)

    async def _send(self, request: Request, caller: Caller) -> McpReply:
        """Once more, if the server first wants the user in a browser and they go."""
        server = self._server
        try:
            return await server.send(request, caller)
        except SignInNeededError as error:
            question = f"The MCP server {server.name} needs you to sign in, in your browser."
            if await caller.ask(question, (SIGN_IN, CANCEL)) != SIGN_IN:
                raise MuxdeskError(f"The user has to sign in to {server.name} first.") from error
            caller.show("Waiting for you to sign in")
            await server.sign_in()
        except VisitNeededError as error:
            for url, reason in error.pages:
                if not await offer_page(server.name, url, reason, caller.ask):
                    raise
            if await caller.ask("Have you finished in the browser?", (DONE, CANCEL)) != DONE:
                raise
        return await server.send(request, caller)


class _ResourceReader(McpTool):
    def _request(self, call: CallServer, caller: Caller) -> Request:
        return lambda link: link.read(str(call.arguments.get("uri") or ""), caller)


def _save(blobs: Sequence[Blob], folder: Path) -> str:
    notes = []
    with explained(folder):
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        for blob in blobs:
            path = (
                folder / f"{new_id('file')}{mimetypes.guess_extension(blob.media_type) or '.bin'}"
            )
            path.write_bytes(blob.data)
            notes.append(f"[{blob.media_type[:100]}, {len(blob.data):,} bytes, saved as {path}]")
    return "\n".join(notes)
