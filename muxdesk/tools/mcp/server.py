"""One MCP server: starts it, watches it, and starts it again after it has died."""

import asyncio
import os
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.terminal import render_line
from muxdesk.protocol.mcp import ServerState
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.providers.loading import load
from muxdesk.shell.environment import user_start_up
from muxdesk.shell.project_environment import ProjectEnvironment, project_environment
from muxdesk.shell.start_up import forget_if_changed
from muxdesk.tools.mcp.caller import Caller
from muxdesk.tools.mcp.config import checked
from muxdesk.tools.mcp.env_file import read_env_file
from muxdesk.tools.mcp.memory import Greeting, Memory
from muxdesk.tools.mcp.replies import ConnectionLostError, McpReply, Offering, SignInNeededError
from muxdesk.tools.mcp.variables import expand

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

    from muxdesk.tools.mcp.client import Link

Request = Callable[["Link"], Coroutine[Any, Any, McpReply]]

# `npx` and `uvx` download the server on its first start.
START_SECS = 60.0
# How long a request to the model waits for a list that is known to have changed.
_RELIST_SECS = 5.0
_STDERR_BYTES = 32 * 1024
_ANNOUNCE_STDERR_SECS = 0.5


class Server:
    def __init__(
        self,
        name: str,
        source: McpServerConfig,
        config: McpServerConfig,
        secrets: Collection[str],
        memory: Memory,
        changed: Callable[[], None],
    ) -> None:
        """`source` is what the settings hold, and `config` the same with its folder filled in."""
        self.name = name
        self.source = source
        self.config = config
        self.state: ServerState = "stopped"
        self.problem: str | None = None
        # It stays while the server is down, so that a chat's tools do too.
        self.offering: Offering | None = None
        self.sign_in_needed: SignInNeededError | None = None
        self.signed_in = False
        self._secrets = secrets
        self._memory = memory
        self._changed = changed
        self._stderr = bytearray()
        self._announcing: asyncio.TimerHandle | None = None
        self._link: Link | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled, self._ending = asyncio.Event(), asyncio.Event()
        self._outdated, self._listed = asyncio.Event(), asyncio.Event()
        # Whether another greeting could get further than the one that is being tried.
        self._worth_retrying = False
        self._closed = False
        # What a local server was started with.
        self._project: ProjectEnvironment | None = None

    @property
    def stderr(self) -> str:
        return "\n".join(
            map(render_line, self._stderr.decode(errors="replace").split("\n"))
        ).strip()

    def start(self) -> None:
        if not self._closed and (self._task is None or self._task.done()):
            self._settled, self._ending = asyncio.Event(), asyncio.Event()
            self._worth_retrying = True
            self._set_state("starting")
            # The SDK's task groups must be left by the task that entered them.
            self._task = asyncio.create_task(self._live())

    async def settle(self) -> None:
        """Wait until the start has worked or failed."""
        if self._task is not None:
            await self._settled.wait()

    async def catch_up(self) -> None:
        """Wait a little for the lists, if the server has said that they changed."""
        if self._link is not None and not self._listed.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._listed.wait(), _RELIST_SECS)

    async def stop(self) -> None:
        if self._task is not None and not self._task.done():
            self._give_up(None)
            await asyncio.wait([self._task])

    async def restart(self) -> None:
        await self.stop()
        forget_if_changed()
        self.offering = None
        self.start()
        await self.settle()

    async def follow_environment(self) -> None:
        """Starts it again if its folder's environment has changed, or is no longer safe."""
        known = self._project
        if known is not None and self.state in ("running", "failed"):
            is_changed = await self._project_now() != known
            # Another call may have seen to it meanwhile.
            if is_changed and self._project is known:
                self._project = None
                self._note_line("Its folder's environment has changed, so it is started again.")
                await self.stop()
                self.start()

    async def close(self) -> None:
        """For good: a turn that still holds its tools cannot start it again."""
        self._closed = True
        await self.stop()

    async def sign_in(self) -> None:
        """In the user's browser. A connection that is open takes up the new token by itself."""
        auth = await self._required_auth()
        from muxdesk.tools.mcp.oauth import sign_in

        await sign_in(auth, self.sign_in_needed and self.sign_in_needed.challenge)
        self.sign_in_needed, self.signed_in = None, True
        self._announce()

    async def sign_out(self) -> None:
        await self.stop()
        auth = await self._required_auth()
        from muxdesk.tools.mcp.oauth import sign_out

        await sign_out(auth)
        self.signed_in = False
        self._announce()

    async def send(self, request: Request, caller: Caller) -> McpReply:
        """A time-out cancels the request. The server runs on, with all that it holds."""
        await self.follow_environment()
        if self._ending.is_set() and self.state != "starting":
            await self.stop()
        self.start()
        await self.settle()
        link, life, limit = self._link, self._task, self.config.timeout_secs
        if link is not None and life is not None:
            caller.restart_clock()
            call = asyncio.create_task(request(link))
            try:
                while not (call.done() or life.done()):
                    if (left := caller.seconds_left(limit)) <= 0:
                        raise MuxdeskError(
                            f"The MCP server {self.name} did not answer within {limit:g} s, so the "
                            "call was cancelled. It may have taken effect. The server still runs; "
                            "the user can restart it, or raise its timeout_secs."
                        )
                    await asyncio.wait([call, life], timeout=left, return_when="FIRST_COMPLETED")
                if call.done():
                    with suppress(ConnectionLostError):
                        return call.result()
            except SignInNeededError as error:
                self.sign_in_needed = error
                self._announce()
                raise
            finally:
                call.cancel()
            if not life.done():
                self._end(self._gone)
                await asyncio.wait([life])
        if self._closed:
            raise MuxdeskError(f"The user has removed or changed the MCP server {self.name}.")
        raise self.sign_in_needed or MuxdeskError(
            f"The MCP server {self.name} failed. {self.problem or 'It was stopped.'} The next "
            f"call starts it again.\n{self.stderr[-1500:]}".strip()
        )

    @property
    def _gone(self) -> str:
        return "The connection was lost." if self.config.url else "It exited."

    def _end(self, problem: str | None) -> None:
        if not self._ending.is_set():
            self.problem = problem
            self._ending.set()

    def _give_up(self, problem: str | None) -> None:
        self._worth_retrying = False
        self._end(problem)

    async def _live(self) -> None:
        late = f"It did not start within {START_SECS:g} s."
        deadline = asyncio.get_running_loop().call_later(START_SECS, self._give_up, late)
        self.sign_in_needed = None
        failures: list[str | None] = []
        try:
            for greeting in self._memory.greetings(self.source):
                if failures:
                    self._ending = asyncio.Event()
                await self._attempt(greeting, deadline)
                if not self._worth_retrying:
                    return
                failures.append(self.problem)
            self.problem = failures[0]
        finally:
            deadline.cancel()
            self._set_state("failed" if self.problem else "stopped", self.problem)
            self._settled.set()

    async def _attempt(self, greeting: Greeting, deadline: asyncio.TimerHandle) -> None:
        loop = asyncio.get_running_loop()
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        loop.add_reader(reader, self._pump, reader)
        try:
            with open(writer, "w") as stderr:
                await self._serve(greeting, stderr, deadline)
        except Exception as error:
            self._fail(error)
        finally:
            self._link = None
            self._pump(reader)
            loop.remove_reader(reader)
            os.close(reader)

    async def _serve(
        self, greeting: Greeting, stderr: TextIO, deadline: asyncio.TimerHandle
    ) -> None:
        project = None if self.config.url else await self._project_now()
        self._project = project
        config, auth = await self._prepare()
        import anyio

        from muxdesk.tools.mcp.client import Link
        from muxdesk.tools.mcp.transports import over_http, over_stdio

        if project is None:
            transport = over_http(config, auth, self._note_line, sse=greeting == "sse")
        else:
            transport = over_stdio(config, project.variables, stderr)
        link = Link(
            self.name,
            transport,
            handshake=greeting != "probe",
            changed=self._on_lists_changed,
            note=self._note_line,
        )

        async def run() -> None:
            async with link.connected():
                if not config.url:
                    # The server has it now, so its end shows the server's end.
                    stderr.close()
                self._worth_retrying = False
                is_older = greeting == "probe" and not link.is_modern
                self._memory.remember(self.source, "handshake" if is_older else greeting)
                self._outdated.clear()
                self.offering = await link.offering()
                self.signed_in = auth is not None and await auth.get_tokens() is not None
                deadline.cancel()
                self._link = link
                self._set_state("running")
                self._settled.set()
                await self._keep_lists_current(link)

        # The SDK shields its shutdown from anyio's cancellation, but not from asyncio's.
        async with anyio.create_task_group() as group:
            group.start_soon(run)
            await self._ending.wait()
            self._link = None
            group.cancel_scope.cancel()

    async def _prepare(self) -> "tuple[McpServerConfig, UserAuth | None]":
        # A `${VARIABLE}` may be one that only the user's shell exports.
        await user_start_up()
        own, from_file = self._project.own if self._project else {}, {}
        if self.config.env_file:
            name = expand(McpServerConfig(cwd=self.config.cwd, env_file=self.config.env_file), own)
            from_file = await asyncio.to_thread(read_env_file, Path(name.cwd, name.env_file))
        config = checked(expand(self.config, {**own, **from_file}))
        config = replace(config, env={**from_file, **config.env})
        for module in ("client", "oauth"):
            await load(f"muxdesk.tools.mcp.{module}")
        from muxdesk.tools.mcp.oauth import auth_for

        return config, auth_for(config, self._memory.tokens) if config.url else None

    async def _project_now(self) -> ProjectEnvironment:
        return await project_environment(Path(self.config.cwd), self._secrets, "server")

    async def _required_auth(self) -> "UserAuth":
        if (auth := (await self._prepare())[1]) is None:
            raise MuxdeskError(f"{self.name} has no sign-in: it is local, or has its own header.")
        return auth

    def _on_lists_changed(self) -> None:
        self._listed.clear()
        self._outdated.set()

    async def _keep_lists_current(self, link: "Link") -> None:
        while True:
            if not self._outdated.is_set():
                self._listed.set()
            await self._outdated.wait()
            self._outdated.clear()
            try:
                self.offering = await link.offering()
            except Exception as error:
                self._note_line(f"Its changed tools cannot be listed: {error}")
            self._announce_soon()

    def _fail(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if not isinstance(error, MuxdeskError):
            from muxdesk.tools.mcp.client import sign_in_needed

            self.sign_in_needed = sign_in_needed(error)
        refused = self.stderr.rpartition("\n")[2].startswith(("HTTP 401", "HTTP 403"))
        if self.sign_in_needed or isinstance(error, MuxdeskError):
            self._give_up(str(self.sign_in_needed or error))
        elif self.config.url and refused:
            self._give_up("It refused the credentials. Give it a valid Authorization header.")
        elif type(error).__name__ == "ConnectionClosedError":
            self._end(self._gone)
        else:
            self._end(f"{str(error).rstrip('.') or type(error).__name__}.")

    def _pump(self, reader: int) -> None:
        with suppress(BlockingIOError):
            if data := os.read(reader, 1 << 16):
                self._note(data)
            else:
                asyncio.get_running_loop().remove_reader(reader)
                self._end(self._gone)

    def _note_line(self, line: str) -> None:
        self._note(f"{line}\n".encode(errors="replace"))

    def _note(self, data: bytes) -> None:
        self._stderr += data
        del self._stderr[:-_STDERR_BYTES]
        self._announce_soon()

    def _set_state(self, state: ServerState, problem: str | None = None) -> None:
        self.state, self.problem = state, problem
        self._announce()

    def _announce_soon(self) -> None:
        if self._announcing is None:
            loop = asyncio.get_running_loop()
            self._announcing = loop.call_later(_ANNOUNCE_STDERR_SECS, self._announce)

    def _announce(self) -> None:
        if self._announcing is not None:
            self._announcing.cancel()
        self._announcing = None
        self._changed()
