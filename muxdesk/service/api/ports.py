"""Connections to the ports of jobs. The client listens, and the bytes cross the protocol."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.ports import Listener
from muxdesk.service.runtime import Runtimes
from muxdesk.shell.ports import ports_of_this_machine

_PIECE_BYTES = 256 * 1024


@dataclass
class _Connection:
    writer: asyncio.StreamWriter | None = None
    # Also set if it could not be opened.
    opened: asyncio.Event = field(default_factory=asyncio.Event)
    all_sent: asyncio.Event = field(default_factory=asyncio.Event)


class Ports:
    """In both directions, an empty piece ends the stream."""

    def __init__(self, runtimes: Runtimes) -> None:
        self._runtimes = runtimes
        self._connections: dict[str, _Connection] = {}

    async def find(self, session_id: str, port: int) -> Listener | None:
        """The chat's job that listens there now."""
        if not session_id or not (runtime := self._runtimes[session_id]).has_tools:
            return None
        for task in runtime.toolbox.kit.tasks:
            if address := (await task.look_for_ports()).get(port):
                return Listener(session_id, task.job.process_id, port, address, task.is_cut_off)
        return None

    async def is_in_use(self, port: int) -> bool:
        """By any program outside the sandboxes."""
        return port in await asyncio.to_thread(ports_of_this_machine)

    async def connect(
        self, to: Listener, connection_id: str, sink: Callable[[bytes], Awaitable[None]]
    ) -> None:
        """Lasts as long as the connection. The client names it, so it can `send` at once."""
        connection = self._connections[connection_id] = _Connection()
        try:
            reader, connection.writer = await self._open(to)
            # So that nothing is left unsent when the connection ends.
            connection.writer.transport.set_write_buffer_limits(0)
            connection.opened.set()
            while piece := await reader.read(_PIECE_BYTES):
                await sink(piece)
            await sink(b"")
            await connection.all_sent.wait()
        except OSError as error:
            raise MuxdeskError(f"The connection to port {to.port} failed: {error}.") from error
        finally:
            del self._connections[connection_id]
            connection.opened.set()
            if connection.writer:
                connection.writer.transport.abort()

    async def send(self, connection_id: str, piece: bytes) -> bool:
        """Returns once the job has room for more. False if it takes no more."""
        if (connection := self._connections.get(connection_id)) is None:
            return False
        await connection.opened.wait()
        with suppress(OSError):
            if (writer := connection.writer) and not writer.is_closing():
                if piece:
                    writer.write(piece)
                    await writer.drain()
                    return True
                writer.write_eof()
        connection.all_sent.set()
        return False

    async def _open(self, to: Listener) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not to.process_id:
            return await asyncio.open_connection("localhost", to.port, limit=_PIECE_BYTES)
        kit = self._runtimes[to.session_id].toolbox.kit
        task = kit.tasks.find(to.process_id)
        if not task.running or (address := task.addresses.get(to.port)) is None:
            raise MuxdeskError(f"The job does not listen on port {to.port}.")
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        make = kit.sandbox.loopback.new_socket if task.is_cut_off else socket.socket
        with await asyncio.to_thread(make, family) as inside:
            inside.setblocking(False)
            inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(inside, (address, to.port))
            return await asyncio.open_connection(sock=inside.dup(), limit=_PIECE_BYTES)
