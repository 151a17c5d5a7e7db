"""The MCP servers that this process runs, shared by the sessions that use them."""

import asyncio
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import partial

from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.conversation.events import Alert, Event, McpChanged
from muxdesk.conversation.sessions import Session
from muxdesk.storage.settings import Settings
from muxdesk.tools.mcp.server import Server, ServerState
from muxdesk.tools.mcp.tool import McpTool
from muxdesk.tools.mcp.variables import in_folder
from muxdesk.tools.provider_keys import provider_key_names
from muxdesk.tools.tool import Tool

# OpenAI takes 128 tools, and the built-in ones need room.
MAX_TOOLS = 112


@record
class ServerStatus:
    state: ServerState = "stopped"
    problem: str | None = None
    # Each tool's name and description.
    tools: tuple[tuple[str, str], ...] = ()
    stderr: str = ""


class McpHub:
    """A stdio server runs once for each folder that uses it."""

    def __init__(self, home: Home, emit: Callable[[Event], None]) -> None:
        # Where servers run that have no session folder to run in.
        self._scratch = home.data / "mcp"
        self._emit = emit
        # Each server, least recently used first, with the ids of the sessions that use it.
        self._users: dict[Server, set[str]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._warned: set[tuple[str, str]] = set()

    async def tools(self, session: Session, settings: Settings) -> list[Tool]:
        """Starts the session's servers. One that cannot start is announced and offers nothing."""
        names = sorted(set(session.mcp_servers))
        for name in names:
            if name not in settings.mcp:
                self._warn(session, f"There is no MCP server {name} in the settings any more.")
        servers = [
            self._server(name, settings, session.folder) for name in names if name in settings.mcp
        ]
        self.leave(session.id, keeping=servers)
        for server in servers:
            self._users[server].add(session.id)
            # One that has failed waits for the user, or it could hold up every turn.
            if server.tools is None and server.state == "stopped":
                server.start()
        for server in servers:
            if server.tools is None:
                await server.settle()
        tools: list[Tool] = []
        for server in servers:
            if server.tools is None and server.problem:
                last_words = server.stderr.splitlines()[-1:]
                lines = [
                    f"The MCP server {server.name} did not start. {server.problem}",
                    *(line[:200] for line in last_words),
                    "Its tools are missing until you restart it in Settings.",
                ]
                self._warn(session, "\n".join(lines))
            tools += [McpTool(server, tool) for tool in server.tools or ()]
        if len(tools) > MAX_TOOLS:
            self._warn(
                session,
                f"This session's MCP servers have {len(tools)} tools, and only the first "
                f"{MAX_TOOLS} are offered. Turn a server off.",
            )
        return tools[:MAX_TOOLS]

    def status(self, name: str) -> ServerStatus:
        if not self._named(name):
            return ServerStatus()
        server = self._named(name)[-1]
        tools = tuple((tool.name, tool.spec.description) for tool in server.tools or ())
        return ServerStatus(server.state, server.problem, tools, server.stderr)

    async def restart(self, name: str, settings: Settings) -> None:
        """Also reads its tools afresh."""
        current = [s for s in self._named(name) if s.source == settings.mcp[name]]
        for server in current or [self._server(name, settings, None)]:
            await server.stop()
            server.tools = None
            server.start()
            await server.settle()

    async def remove(self, name: str) -> None:
        await self._wait_for_stops(self._named(name))

    def leave(self, session_id: str, keeping: Container[Server] = ()) -> None:
        """Begins to stop the servers that only this session used."""
        for server, users in list(self._users.items()):
            if session_id in users and server not in keeping:
                users.remove(session_id)
                if not users:
                    self._retire(server)

    async def release(self, session_id: str) -> None:
        self.leave(session_id)
        await self._wait_for_stops([])

    async def close(self) -> None:
        await self._wait_for_stops(list(self._users))

    def _named(self, name: str) -> list[Server]:
        return [server for server in self._users if server.name == name]

    def _server(self, name: str, settings: Settings, folder: str | None) -> Server:
        for server in self._named(name):
            if server.source != settings.mcp[name]:
                self._retire(server)
        source = settings.mcp[name]
        # A remote server is the same from every folder, so all sessions share one connection.
        if folder is None or (source.url and "${workspaceFolder}" not in repr(source)):
            with suppress(OSError):
                self._scratch.mkdir(mode=0o700, exist_ok=True)
            folder = str(self._scratch)
        config = in_folder(source, folder)
        server = next(
            (each for each in self._named(name) if each.config == config), None
        ) or Server(
            name,
            source,
            folder,
            provider_key_names(settings),
            partial(self._emit, McpChanged(name)),
        )
        self._users[server] = self._users.pop(server, set())
        return server

    def _retire(self, server: Server) -> None:
        del self._users[server]
        task = asyncio.create_task(server.close())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)

    async def _wait_for_stops(self, servers: Iterable[Server]) -> None:
        for server in servers:
            self._retire(server)
        if self._stopping:
            await asyncio.wait(self._stopping)

    def _warn(self, session: Session, text: str) -> None:
        if (session.id, text) not in self._warned:
            self._warned.add((session.id, text))
            self._emit(Alert("warning", text))
