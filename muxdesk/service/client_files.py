"""A file of the client's, as a stream that a thread of the service reads or writes."""

import asyncio
import io
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from muxdesk.protocol.files import PIECE_BYTES

T = TypeVar("T")


class ClientFile(io.RawIOBase):
    """`exchange` is a `Sink` or a `Source`. One piece is under way at a time."""

    def __init__(self, exchange: Callable[[Any], Awaitable[Any]]) -> None:
        self._exchange, self._loop = exchange, asyncio.get_running_loop()
        self._pending: asyncio.Future[Any] | None = None
        self._received = io.BytesIO()

    async def used_by(self, work: Callable[[], T]) -> T:
        """Runs `work` in a thread. If this is cancelled, its next read or write raises."""
        with self.in_use():
            return await asyncio.to_thread(work)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.close()
            if self._pending:
                self._pending.cancel()

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # A text reader asks for 8 KiB at a time, and each request is a round trip.
        if not (count := self._received.readinto(buffer)):
            self._received = io.BytesIO(self._wait_for(PIECE_BYTES))
            count = self._received.readinto(buffer)
        return count

    def write(self, data: Any) -> int:
        self._wait_for(piece := bytes(data[:PIECE_BYTES]))
        return len(piece)

    def _wait_for(self, argument: object) -> Any:
        async def exchange() -> object:
            if self.closed:
                raise asyncio.CancelledError
            self._pending = asyncio.current_task()
            return await self._exchange(argument)

        return asyncio.run_coroutine_threadsafe(exchange(), self._loop).result()
