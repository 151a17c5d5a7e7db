"""The MCP servers that this process runs, shared by the sessions that use them."""

import asyncio
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.conversation.events import Alert, Event, McpChanged
from muxdesk.conversation.repair import clip_middle
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.mcp import ServerStatus
from muxdesk.storage.keys import KeyStore
from muxdesk.storage.settings import Settings
from muxdesk.tools.host import Host
from muxdesk.tools.mcp.memory import Memory
from muxdesk.tools.mcp.server import Server
from muxdesk.tools.mcp.tool import tools_of
from muxdesk.tools.mcp.variables import in_folder, names_the_project
from muxdesk.tools.provider_keys import provider_key_names
from muxdesk.tools.tool import Tool
from muxdesk.workplace.workplace import Workplace

# OpenAI takes 128 tools, and the built-in ones need room.
MAX_TOOLS = 112
_MAX_INSTRUCTIONS = 16_000


class McpHub:
    """A stdio server runs once for each folder that uses it."""

    def __init__(
        self, home: Home, emit: Callable[[Event], None], keys: KeyStore | None = None
    ) -> None:
        # Where servers run that have no session folder to run in.
        self._scratch = home.data / "mcp"
        self._home = home
        self._memory = Memory(home, keys or KeyStore())
        self._emit = emit
        # Each server, least recently used first, with the ids of the sessions that use it.
        self._users: dict[Server, set[str]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._warned: set[tuple[str, str]] = set()

    async def tools(self, session: Session, settings: Settings, host: Host) -> list[Tool]:
        """Starts the session's servers. One that cannot start is announced and offers nothing."""
        for name in sorted(set(session.mcp_servers) - settings.mcp.keys()):
            self._warn(session.id, f"There is no MCP server {name} in the settings any more.")
        for server in await self.use(session, settings):
            if server.offering is None and server.problem:
                self._warn(session.id, _why_missing(server))
        return await self.current_tools(session.id, host)

    async def use(self, session: Session, settings: Settings) -> list[Server]:
        """The session's servers, once each has started or failed. It lets go of any others."""
        names = sorted(settings.mcp.keys() & set(session.mcp_servers))
        servers = [self._server(name, settings, session) for name in names]
        self.leave(session.id, keeping=servers)
        for server in servers:
            self._users[server].add(session.id)
            await server.follow_environment()
            # One that has failed waits for the user, or it could hold up every turn.
            if server.offering is None and server.state == "stopped":
                server.start()
        for server in servers:
            if server.offering is None:
                await server.settle()
        return servers

    async def current_tools(self, session_id: str, host: Host) -> list[Tool]:
        """As the servers that the session already uses list them now."""
        tools: list[Tool] = []
        for server in self._used_by(session_id):
            await server.catch_up()
            tools += tools_of(server, host)
        if len(tools) > MAX_TOOLS:
            self._warn(
                session_id,
                f"This session's MCP servers have {len(tools)} tools, and only the first "
                f"{MAX_TOOLS} are offered. Turn a server off.",
            )
        return tools[:MAX_TOOLS]

    def instructions(self, session_id: str) -> dict[str, str]:
        """What each of the session's servers wants the model to know."""
        offered = {server.name: server.offering for server in self._used_by(session_id)}
        return {
            name: clip_middle(offering.instructions, _MAX_INSTRUCTIONS)
            for name, offering in offered.items()
            if offering and offering.instructions
        }

    def status(self, name: str) -> ServerStatus:
        if not self._named(name):
            return ServerStatus()
        server = self._named(name)[-1]
        offered = server.offering.tools if server.offering else ()
        tools = tuple((tool.name, tool.spec.description) for tool in offered)
        signs = server.sign_in_needed is not None, server.signed_in
        return ServerStatus(server.state, server.problem, tools, server.stderr, *signs)

    async def restart(self, name: str, settings: Settings) -> None:
        for server in self._current(name, settings):
            await server.restart()

    async def sign_in(self, name: str, settings: Settings) -> None:
        await self._current(name, settings)[-1].sign_in()
        if self._memory.tokens.last_only_for_this_run:
            text = "No system keyring can protect this sign-in, so it lasts until muxdesk quits."
            self._emit(Alert("warning", text))
        await self.restart(name, settings)

    async def sign_out(self, name: str, settings: Settings) -> None:
        for server in self._current(name, settings):
            await server.sign_out()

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

    def _used_by(self, session_id: str) -> list[Server]:
        used = (server for server, users in self._users.items() if session_id in users)
        return sorted(used, key=lambda server: server.name)

    def _current(self, name: str, settings: Settings) -> list[Server]:
        current = [server for server in self._named(name) if server.source == settings.mcp[name]]
        return current or [self._server(name, settings, None)]

    def _server(self, name: str, settings: Settings, session: Session | None) -> Server:
        for server in self._named(name):
            if server.source != settings.mcp[name]:
                self._retire(server)
        source, folder = settings.mcp[name], session.folder if session else None
        # A remote server is the same from every folder, so all sessions share one connection.
        if folder is None or (source.url and not names_the_project(source)):
            with suppress(OSError):
                self._scratch.mkdir(mode=0o700, exist_ok=True)
            folder = str(self._scratch)
        config = in_folder(source, folder)
        if session and session.project and not source.url:
            # A server that is tied to the project must work on the worktree's files.
            place, cwd = Workplace.of(session, self._home), Path(config.cwd)
            if cwd.is_relative_to(place.project) and not cwd.is_relative_to(place.root):
                config = replace(config, cwd=str(place.root / cwd.relative_to(place.project)))
        server = next(
            (each for each in self._named(name) if each.config == config), None
        ) or Server(
            name,
            source,
            config,
            provider_key_names(settings),
            self._memory,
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

    def _warn(self, session_id: str, text: str) -> None:
        if (session_id, text) not in self._warned:
            self._warned.add((session_id, text))
            self._emit(Alert("warning", text))


def _why_missing(server: Server) -> str:
    if server.sign_in_needed:
        return f"Sign in to {server.name} in Settings, under MCP, to get its tools."
    lines = [
        f"The MCP server {server.name} did not start. {server.problem}",
        *(line[:200] for line in server.stderr.splitlines()[-1:]),
        "Its tools are missing until you restart it in Settings.",
    ]
    return "\n".join(lines)
