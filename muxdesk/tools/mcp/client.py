"""An open connection to a server, through the SDK. Importing that is slow, so use a thread."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from muxdesk import __version__
from muxdesk.protocol.mcp import McpPrompt
from muxdesk.tools.mcp.caller import Caller
from muxdesk.tools.mcp.elicitation import elicit
from muxdesk.tools.mcp.replies import (
    ConnectionLostError,
    McpReply,
    Offering,
    SignInNeededError,
    VisitNeededError,
)
from muxdesk.tools.mcp.results import as_json, blocks_reply, describe_resource, tool_reply
from muxdesk.tools.mcp.specs import RemoteTool, remote_tool

_MAX_PAGES = 100
_LISTEN_SECS = 5.0
_RELISTEN_SECS = 30.0
# Under this key, what the server really sent passes by the SDK's checks of a whole answer.
_AS_SENT = "app.muxdesk/as-sent"
_CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)
_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


class Link:
    def __init__(
        self,
        server: str,
        transport: Any,
        *,
        handshake: bool,
        changed: Callable[[], None],
        note: Callable[[str], None],
    ) -> None:
        """`handshake` skips the probe for the protocol of 2026, on which some servers exit."""
        self._server, self._changed, self._note = server, changed, note
        self._callers: list[Caller] = []
        self._client = Client(
            transport,
            mode="legacy" if handshake else "auto",
            client_info=types.Implementation(name="muxdesk", version=__version__),
            validate_tool_results=False,
            cache=None,
            middleware=[_forgive_oddities],
            message_handler=self._on_message,
            elicitation_callback=self._on_elicitation,
        )

    @property
    def is_modern(self) -> bool:
        return self._client.protocol_version in MODERN_PROTOCOL_VERSIONS

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with self._client:
            # A change between reading the lists and listening would be missed.
            listening = asyncio.Event()
            listener = asyncio.create_task(self._listen(listening))
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(listening.wait(), _LISTEN_SECS)
                yield
            finally:
                listener.cancel()

    async def offering(self) -> Offering:
        client, can = self._client, self._client.server_capabilities
        tools = await _pages(client.list_tools, "tools") if can.tools is not None else []
        prompts = await self._extras(client.list_prompts, "prompts") if can.prompts else []
        return Offering(
            self._tools(tools),
            tuple(map(self._prompt, prompts)),
            (client.instructions or "").strip(),
            can.resources is not None,
        )

    async def call(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> McpReply:
        async def call() -> McpReply:
            result = await self._client.call_tool(
                name, dict(arguments), progress_callback=caller.progress
            )
            return tool_reply((result.meta or {})[_AS_SENT])

        return await self._for(caller, call())

    async def read(self, uri: str, caller: Caller) -> McpReply:
        """Without a URI, the list of resources."""

        async def read() -> McpReply:
            client = self._client
            if uri:
                contents = map(_plain, (await client.read_resource(uri)).contents)
                return blocks_reply({"type": "resource", "resource": each} for each in contents)
            found = await _pages(client.list_resources, "resources")
            found += await self._extras(client.list_resource_templates, "resource_templates")
            return McpReply("\n".join(describe_resource(_plain(each)) for each in found))

        return await self._for(caller, read())

    async def prompt(self, name: str, arguments: Mapping[str, str], caller: Caller) -> McpReply:
        async def get() -> McpReply:
            messages = (await self._client.get_prompt(name, dict(arguments))).messages
            is_dialogue = any(each.role != "user" for each in messages)
            return blocks_reply(
                block
                for each in messages
                for block in (*[f"[{each.role}]"] * is_dialogue, _plain(each.content))
            )

        return await self._for(caller, get())

    async def _for(self, caller: Caller, request: Coroutine[Any, Any, McpReply]) -> McpReply:
        _caller.set(caller)
        self._callers.append(caller)
        try:
            return await request
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise ConnectionLostError from error
        except AuthorizationRequiredError as error:
            raise SignInNeededError(error.challenge) from error
        except OAuthError as error:
            return McpReply(f"The sign-in did not work: {error}", failed=True)
        except MCPError as error:
            data = error.error.data
            if error.code == types.URL_ELICITATION_REQUIRED and (pages := _pages_to_visit(data)):
                raise VisitNeededError(pages) from error
            return McpReply(error.message + (f"\n{as_json(data)}" if data else ""), failed=True)
        except (RuntimeError, ValueError) as error:
            return McpReply(f"The server's answer is not valid MCP: {error}", failed=True)
        finally:
            self._callers.remove(caller)

    def _tools(self, listed: list[types.Tool]) -> tuple[RemoteTool, ...]:
        as_sent = {tool.name: (tool.meta or {})[_AS_SENT] for tool in listed}
        tools = []
        for name, tool in sorted(as_sent.items()):
            about, schema = tool.get("description") or tool.get("title"), tool.get("inputSchema")
            about, schema = str(about or ""), schema if isinstance(schema, dict) else {}
            try:
                tools.append(remote_tool(self._server, name, about, schema))
            except RecursionError:
                self._note(f"The schema of {name} is nested too deeply, so it is offered without.")
                tools.append(remote_tool(self._server, name, about, {}))
        return tuple(tools)

    def _prompt(self, prompt: types.Prompt) -> McpPrompt:
        arguments = tuple((each.name, bool(each.required)) for each in prompt.arguments or ())
        return McpPrompt(
            self._server, prompt.name, prompt.description or prompt.title or "", arguments
        )

    async def _extras(self, fetch: Callable[..., Awaitable[Any]], key: str) -> list[Any]:
        """A list that the server is still of use without."""
        try:
            return await _pages(fetch, key)
        except (MCPError, ValueError) as error:
            self._note(f"Its {key} cannot be listed: {error}")
            return []

    async def _listen(self, listening: asyncio.Event) -> None:
        """Since 2026 a server announces changes only on request."""
        can = self._client.server_capabilities
        tools, prompts = (bool(each and each.list_changed) for each in (can.tools, can.prompts))
        while self.is_modern and (tools or prompts):
            # The stream can end in many ways, none of which need end the connection.
            with suppress(Exception):
                changes = self._client.listen(
                    tools_list_changed=tools, prompts_list_changed=prompts
                )
                async with changes as subscription:
                    if listening.is_set():
                        self._changed()
                    listening.set()
                    async for _ in subscription:
                        self._changed()
            listening.set()
            await asyncio.sleep(_RELISTEN_SECS)
        listening.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _CHANGES):
            self._changed()

    async def _on_elicitation(self, context: object, params: Any) -> types.ElicitResult:
        # An older server does not say which call it asks for. Among several, a guess could put
        # one chat's question to another, and use that answer.
        caller = _caller.get()
        if caller not in self._callers:
            caller = self._callers[0] if len(self._callers) == 1 else None
        if caller is None or not caller.can_ask:
            return types.ElicitResult(action="cancel")
        return types.ElicitResult(**await elicit(self._server, _plain(params), caller.ask))


def sign_in_needed(error: BaseException) -> SignInNeededError | None:
    is_needed = isinstance(error, AuthorizationRequiredError)
    return SignInNeededError(getattr(error, "challenge", None)) if is_needed else None


async def _forgive_oddities(message: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
    """The SDK would refuse every tool for one odd schema, and a whole result for one odd block."""
    result = await send(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        named = (
            t for t in result["tools"] if isinstance(t, dict) and isinstance(t.get("name"), str)
        )
        return {**result, "tools": list(map(_tidied, named))}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        kept = {key: result[key] for key in result.keys() & {"resultType"}}
        return {**kept, "content": [], "_meta": {_AS_SENT: result}}
    return result


def _tidied(tool: Mapping[str, Any]) -> dict[str, Any]:
    """The SDK needs the properties, since some of them may have to go into headers."""
    schema = tool.get("inputSchema")
    given = schema.get("properties") if isinstance(schema, dict) else None
    pairs = given.items() if isinstance(given, dict) else ()
    tidy = {"type": "object", "properties": {k: v for k, v in pairs if isinstance(v, dict)}}
    return {"name": tool["name"], "inputSchema": tidy, "_meta": {_AS_SENT: tool}}


async def _pages(fetch: Callable[..., Awaitable[Any]], key: str) -> list[Any]:
    """An empty cursor is a cursor, though some servers mean the end by it."""
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= _MAX_PAGES:
        try:
            page = await fetch(cursor=cursors[-1])
        except MCPError:
            if cursors[-1] == "":
                break
            raise
        batch = getattr(page, key)
        if not batch or batch != items[: len(batch)]:
            items += batch
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return items


def _pages_to_visit(data: object) -> tuple[tuple[str, str], ...]:
    listed = data.get("elicitations") if isinstance(data, dict) else None
    pages = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return tuple((str(each.get("url", "")), str(each.get("message", ""))) for each in pages)


def _plain(model: Any) -> dict[str, Any]:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))
