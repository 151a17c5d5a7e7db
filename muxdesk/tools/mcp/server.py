"""One MCP server: starts it, watches it, and starts it again after it has hung or died."""

import asyncio
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TextIO

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.terminal import render_line
from muxdesk.providers.loading import load
from muxdesk.shell.environment import command_environment, user_start_up
from muxdesk.storage.settings import McpServerConfig
from muxdesk.tools.mcp.config import checked
from muxdesk.tools.mcp.replies import ConnectionLostError, McpReply
from muxdesk.tools.mcp.specs import RemoteTool
from muxdesk.tools.mcp.variables import expand, in_folder

if TYPE_CHECKING:
    from muxdesk.tools.mcp.client import Link

ServerState = Literal["stopped", "starting", "running", "failed"]

# `npx` and `uvx` download the server on its first start.
START_SECS = 60.0
_STDERR_BYTES = 32 * 1024
_ANNOUNCE_STDERR_SECS = 0.5


class Server:
    def __init__(
        self,
        name: str,
        source: McpServerConfig,
        folder: str,
        secrets: Collection[str],
        changed: Callable[[], None],
    ) -> None:
        self.name = name
        self.source = source
        self.config = in_folder(source, folder)
        self.state: ServerState = "stopped"
        self.problem: str | None = None
        # From its first start. A list that changed in mid-chat would void the prompt cache.
        self.tools: tuple[RemoteTool, ...] | None = None
        self._secrets = secrets
        self._changed = changed
        self._stderr = bytearray()
        self._announcing: asyncio.TimerHandle | None = None
        self._link: Link | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()
        self._ending = asyncio.Event()
        self._closed = False

    @property
    def stderr(self) -> str:
        return "\n".join(
            map(render_line, self._stderr.decode(errors="replace").split("\n"))
        ).strip()

    def start(self) -> None:
        if not self._closed and (self._task is None or self._task.done()):
            self._settled, self._ending = asyncio.Event(), asyncio.Event()
            self._set_state("starting")
            # The SDK's task groups must be left by the task that entered them.
            self._task = asyncio.create_task(self._live())

    async def settle(self) -> None:
        """Wait until the start has worked or failed."""
        if self._task is not None:
            await self._settled.wait()

    async def stop(self) -> None:
        if self._task is not None and not self._task.done():
            self._end(None)
            await asyncio.wait([self._task])

    async def close(self) -> None:
        """For good: a turn that still holds its tools cannot start it again."""
        self._closed = True
        await self.stop()

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> McpReply:
        if self._ending.is_set():
            await self.stop()
        self.start()
        await self.settle()
        link, life = self._link, self._task
        if link is not None and life is not None:
            call = asyncio.create_task(link.call(tool, arguments))
            try:
                seconds = self.config.timeout_secs
                done, _ = await asyncio.wait(
                    [call, life], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
                )
                if call in done:
                    with suppress(ConnectionLostError):
                        return call.result()
            finally:
                call.cancel()
            if not life.done():
                self._end(self._gone if done else f"It did not answer within {seconds:g} s.")
                await asyncio.wait([life])
        if self._closed:
            raise MuxdeskError(f"The user has removed or changed the MCP server {self.name}.")
        raise MuxdeskError(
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

    async def _live(self) -> None:
        loop = asyncio.get_running_loop()
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        loop.add_reader(reader, self._pump, reader)
        try:
            with open(writer, "w") as stderr:
                await self._serve(stderr)
        except Exception as error:
            self._end(self._explain(error))
        finally:
            self._link = None
            self._pump(reader)
            loop.remove_reader(reader)
            os.close(reader)
            self._set_state("failed" if self.problem else "stopped", self.problem)
            self._settled.set()

    async def _serve(self, stderr: TextIO) -> None:
        # A `${VARIABLE}` may be one that only the user's shell exports.
        await user_start_up()
        config = checked(expand(self.config))
        await load("muxdesk.tools.mcp.client")
        import anyio

        from muxdesk.tools.mcp.client import connect

        environment = {} if config.url else await command_environment(self._secrets)
        late = f"It did not start within {START_SECS:g} s."
        deadline = asyncio.get_running_loop().call_later(START_SECS, self._end, late)

        async def run() -> None:
            async with connect(config, environment, stderr, self._note) as link:
                tools = await link.list_tools(self.name)
                deadline.cancel()
                self._link, self.tools = link, tools if self.tools is None else self.tools
                self._set_state("running")
                self._settled.set()
                await anyio.sleep_forever()

        # The SDK shields its shutdown from anyio's cancellation, but not from asyncio's.
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(run)
                await self._ending.wait()
                self._link = None
                group.cancel_scope.cancel()
        finally:
            deadline.cancel()

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MuxdeskError):
            return str(error)
        if self.config.url and self.stderr.rpartition("\n")[2].startswith(("HTTP 401", "HTTP 403")):
            return "It refused the credentials. Give it a valid Authorization header."
        if type(error).__name__ == "ConnectionClosedError":
            return self._gone
        return f"{str(error).rstrip('.') or type(error).__name__}."

    def _pump(self, reader: int) -> None:
        with suppress(BlockingIOError):
            if data := os.read(reader, 1 << 16):
                self._note(data)
            else:
                asyncio.get_running_loop().remove_reader(reader)
                self._end(self._gone)

    def _note(self, data: bytes) -> None:
        self._stderr += data
        del self._stderr[:-_STDERR_BYTES]
        if self._announcing is None:
            loop = asyncio.get_running_loop()
            self._announcing = loop.call_later(_ANNOUNCE_STDERR_SECS, self._announce)

    def _set_state(self, state: ServerState, problem: str | None = None) -> None:
        self.state, self.problem = state, problem
        self._announce()

    def _announce(self) -> None:
        if self._announcing is not None:
            self._announcing.cancel()
        self._announcing = None
        self._changed()
