"""A channel that outlives the connections which carry it.

Each end counts the lines that it has received, and keeps those that it has sent until the other
end reports that count. A new connection starts from the two counts.
"""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from muxdesk.protocol import wire
from muxdesk.protocol.channel import Channel

MAX_LINE_BYTES = 256 << 20
# What is kept for the other end while it is away. Past that, it has to start afresh.
MAX_KEPT_BYTES = 32 << 20
# A count goes out this often, and so shows that the connection is alive.
_PULSE_SECS = 1.0
_PULSE_BYTES = 1 << 20
_log = logging.getLogger(__name__)


class Pipe:
    """Lines over a socket. One thread may read, another write, and any close it."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.lines: deque[bytes] = deque()
        self._unfinished = bytearray()

    def fill(self) -> None:
        """Adds to `lines` what has arrived. Raises OSError once nothing more will."""
        if not (data := self.connection.recv(1 << 18)):
            raise ConnectionResetError
        whole, ending, rest = data.rpartition(b"\n")
        if ending:
            self.lines += b"".join((self._unfinished, whole)).split(b"\n")
            self._unfinished.clear()
        self._unfinished += rest
        if len(self._unfinished) > MAX_LINE_BYTES:
            raise ValueError(f"a message is over {MAX_LINE_BYTES >> 20} MiB")

    def read(self, silence_secs: float) -> bytes:
        """Raises TimeoutError if no byte comes for that long."""
        # By the wall clock, which also counts the time for which a laptop slept.
        heard_at = time.time()
        while not self.lines:
            if readable(self.connection):
                self.fill()
                heard_at = time.time()
            elif abs(time.time() - heard_at) > silence_secs:
                raise TimeoutError
        return self.lines.popleft()

    def send(self, message: object) -> None:
        self.connection.sendall(wire.encode(message))

    def hang_up(self) -> None:
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


def readable(*connections: socket.socket) -> list[socket.socket]:
    """Waits a moment at most."""
    poll = select.poll()
    for each in connections:
        poll.register(each, select.POLLIN)
    ready = dict(poll.poll(200))
    return [each for each in connections if each.fileno() in ready]


class LastingChannel(Channel):
    def __init__(
        self, takes: Callable[[object], bool], on_close: Callable[[], object] | None = None
    ) -> None:
        """`takes` sees each message first, and says whether it was for the link itself."""
        self.ended, self.closed = threading.Event(), threading.Event()
        self.received = 0
        self._takes, self._on_close = takes, on_close or self.end
        self._changed = threading.Condition()
        # Held while a line is counted and delivered, so that a new connection repeats none.
        self._delivering = threading.RLock()
        self._pipe: Pipe | None = None
        # The other end has the first `_confirmed` lines. Then come these.
        self._confirmed = 0
        self._written: deque[bytes] = deque()
        self._unwritten: deque[bytes] = deque()
        self._kept_bytes = self._unreported_bytes = 0
        self._is_over = False
        self._early: list[object] = []
        self._deliver: Callable[[object], object] = self._early.append
        self._on_ended: Callable[[], object] = lambda: None

    @property
    def is_carried(self) -> bool:
        return self._pipe is not None

    def start(self, received: Callable[[object], object], ended: Callable[[], object]) -> None:
        with self._delivering:
            self._deliver, self._on_ended = received, ended
            while self._early:
                received(self._early.pop(0))
            if self.ended.is_set():
                ended()

    def send(self, message: object) -> None:
        line = wire.encode(message)
        with self._changed:
            if self._is_over:
                return
            if self._kept_bytes > (MAX_LINE_BYTES if self._pipe else MAX_KEPT_BYTES):
                self._is_over = True
                # Not here: the sender does not expect to hear of the end from within this call.
                threading.Thread(target=self.end, daemon=True).start()
                return
            self._unwritten.append(line)
            self._kept_bytes += len(line)
            self._changed.notify()

    def close(self) -> None:
        self._on_close()

    def end(self) -> None:
        """For good. What has not been delivered never will be."""
        with self._delivering:
            self.detach()
            with self._changed:
                self._is_over = True
                self._written.clear()
                self._unwritten.clear()
            if not self.ended.is_set():
                self.closed.set()
                self.ended.set()
                self._on_ended()

    def detach(self, pipe: Pipe | None = None) -> None:
        """From this connection, or from any. `received` then stays as it is."""
        with self._delivering, self._changed:
            if self._pipe and pipe in (None, self._pipe):
                self._pipe.hang_up()
                self._pipe = None
                self._changed.notify_all()

    def attach(self, pipe: Pipe, confirmed: int, first: Callable[[], object] | None = None) -> None:
        """The other end has `confirmed` lines. `first` makes a message that goes before all."""
        with self._delivering, self._changed:
            self.detach()
            if self._is_over:
                raise ConnectionAbortedError
            self._confirm(confirmed)
            self._unwritten.extendleft(reversed(self._written))
            self._written.clear()
            self._pipe = pipe
            opening = wire.encode(first()) if first else b""
        threading.Thread(target=self._write_to, args=(pipe, opening), daemon=True).start()

    def listen(self, pipe: Pipe, silence_secs: float) -> None:
        """Delivers what comes. Raises OSError when the connection ends, or ValueError."""
        try:
            while True:
                line = pipe.read(silence_secs)
                with self._delivering:
                    if self._pipe is not pipe:
                        raise ConnectionAbortedError
                    self._take(line)
        except ValueError as error:
            _log.error("Hanging up on a message that cannot be read: %s", error)
            self.end()
            raise
        finally:
            self.detach(pipe)

    def _take(self, line: bytes) -> None:
        if line.startswith(b"#") and line[1:].isdigit():
            with self._changed:
                self._confirm(int(line[1:]))
        # Anything else is from a program that a login script has left running.
        elif (start := line.find(b'{"$":')) >= 0:
            message = wire.decode(line[start:])
            self.received += 1
            self._unreported_bytes += len(line)
            if self._unreported_bytes > _PULSE_BYTES:
                with self._changed:
                    self._changed.notify()
            if not self._takes(message):
                self._deliver(message)

    def _confirm(self, count: int) -> None:
        if not 0 <= count - self._confirmed <= len(self._written):
            raise ValueError("it counts messages that were not sent")
        for _ in range(count - self._confirmed):
            self._kept_bytes -= len(self._written.popleft())
        self._confirmed = count

    def _write_to(self, pipe: Pipe, data: bytes) -> None:
        pulse_at = 0.0

        def has_news() -> bool:
            is_due = self._unreported_bytes > _PULSE_BYTES
            return self._pipe is not pipe or bool(self._unwritten) or is_due

        with suppress(OSError):
            while True:
                pipe.connection.sendall(data)
                with self._changed:
                    self._changed.wait_for(has_news, pulse_at - time.monotonic())
                    if self._pipe is not pipe:
                        return
                    data = b"".join(self._unwritten)
                    self._written += self._unwritten
                    self._unwritten.clear()
                    if time.monotonic() >= pulse_at or self._unreported_bytes > _PULSE_BYTES:
                        pulse_at, self._unreported_bytes = time.monotonic() + _PULSE_SECS, 0
                        data += b"#%d\n" % self.received
