"""One window for each home. A later launch hands its folder to the first through a named pipe."""

import json
import os
import time
from contextlib import suppress

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.protocol.locks import FileLock

# Covers a first window that is still starting, or is stopping its jobs on the way out.
_PATIENCE_SECS = 20


class SingleWindow:
    def __init__(self, home: Home) -> None:
        self._lock = FileLock(home, "window")
        self._pipe = self._lock.path.with_suffix(".pipe")
        self._unread = b""
        # Readable when another launch has called. None if the file system has no named pipes.
        self.descriptor: int | None = None

    def claim(self, folder: str | None) -> bool:
        """True if this process is to show the window; False once another has been asked to."""
        deadline = time.monotonic() + _PATIENCE_SECS
        while not self._lock.take():
            if self.hand_over(folder):
                return False
            if time.monotonic() > deadline:
                raise MuxdeskError(
                    "muxdesk is already open, but its window does not answer. Quit it, then retry."
                )
            time.sleep(0.05)
        with suppress(OSError):
            self._pipe.unlink(missing_ok=True)
            os.mkfifo(self._pipe, 0o600)
            # Holding the writing end too keeps the pipe from reading as closed between callers.
            self.descriptor = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
        return True

    def calls(self) -> list[str | None]:
        """The folder of each launch since the last look."""
        assert self.descriptor is not None
        with suppress(BlockingIOError):
            self._unread += os.read(self.descriptor, 65536)
        *lines, self._unread = self._unread.split(b"\n")
        return [json.loads(line) for line in lines]

    def stop_listening(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def release(self) -> None:
        self.stop_listening()
        self._lock.release()

    def hand_over(self, folder: str | None) -> bool:
        try:
            with open(os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
                pipe.write(json.dumps(folder).encode() + b"\n")
        except OSError:
            return False
        return True
