"""Messages over a byte stream, and the socket of a service that works in the background."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from muxdesk.base import platform
from muxdesk.base.home import Home
from muxdesk.protocol import wire

# What macOS allows; Linux allows four bytes more.
MAX_SOCKET_PATH = 103
_log = logging.getLogger(__name__)


class Channel:
    """A thread reads and another writes, so that neither end ever waits for the other."""

    def __init__(
        self, reader: IO[bytes], writer: IO[bytes], hang_up: Callable[[], object] = lambda: None
    ) -> None:
        self._reader, self._writer, self._hang_up = reader, writer, hang_up
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        # Ends any unfinished line that a login script has left on the stream.
        self._outbox.put(b"\n")
        # Set once the other end has hung up, and once this end has.
        self.ended, self.closed = threading.Event(), threading.Event()

    @classmethod
    def over(cls, connection: socket.socket) -> "Channel":
        """Takes the socket over."""
        reader, writer = connection.makefile("rb"), connection.makefile("wb")

        def hang_up() -> None:
            with connection:
                connection.shutdown(socket.SHUT_WR)

        return cls(reader, writer, hang_up)

    def start(self, received: Callable[[object], object], ended: Callable[[], object]) -> None:
        """Both are called on the reading thread."""
        threading.Thread(target=self._write, name="wire out", daemon=True).start()
        reading = threading.Thread(target=self._read, args=(received, ended), name="wire in")
        reading.daemon = True
        reading.start()

    def send(self, message: object) -> None:
        """Any thread may call it. Raises TypeError for a value that cannot cross."""
        self._outbox.put(wire.encode(message))

    def close(self) -> None:
        """Hangs up once all that was sent is written. Reading goes on until the other end does."""
        self._outbox.put(b"")

    def _write(self) -> None:
        with suppress(OSError), self._writer:
            for line in iter(self._outbox.get, b""):
                self._writer.write(line)
                if self._outbox.empty():
                    self._writer.flush()
        with suppress(OSError):
            self._hang_up()
        self.closed.set()

    def _read(self, received: Callable[[object], object], ended: Callable[[], object]) -> None:
        try:
            with suppress(OSError), self._reader:
                for line in self._reader:
                    # Anything else is what ran before the service, or was cut short by its death.
                    if line.startswith(b'{"$":') and line.endswith(b"\n"):
                        received(wire.decode(line))
        except ValueError as error:
            _log.error("Hanging up on a message that cannot be read: %s", error)
        finally:
            ended()
            self.ended.set()


def attach(home: Home) -> socket.socket | None:
    """A connection to the service that works in the background for this home, if one does."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(home.service_socket) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        return None
    return connection


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """To bind or connect with, however long the path is."""
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        yield str(path)
    elif platform.IS_LINUX:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{folder}/{path.name}"
        finally:
            os.close(folder)
    else:
        from tempfile import TemporaryDirectory

        # $TMPDIR may itself be too long.
        with TemporaryDirectory(dir="/tmp") as short:
            os.symlink(path.parent, f"{short}/folder")
            yield f"{short}/folder/{path.name}"
