"""Locks between processes. They are flocks, so the kernel frees them however a process ends."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.protocol.errors import file_error


class FileLock:
    def __init__(self, home: Home, name: str) -> None:
        self.path = home.data / "locks" / f"{name}.lock"
        self._descriptor: int | None = None

    def take(self, *, shared: bool = False, wait: bool = False) -> bool:
        """False if someone else has it. Taking it again changes the kind of lock that is held."""
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            if self._descriptor is None:
                self.path.parent.mkdir(mode=0o700, exist_ok=True)
                self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._descriptor, kind if wait else kind | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            return False
        except OSError as error:
            raise file_error(self.path.parent.parent, error) from error
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            # A child between fork and exec shares the descriptor, so closing may not be enough.
            with suppress(OSError):
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
            self._descriptor = None


@contextmanager
def one_at_a_time(home: Home, name: str) -> Iterator[None]:
    lock = FileLock(home, name)
    try:
        lock.take(wait=True)
        yield
    finally:
        lock.release()


class SharedClaim:
    """Any number of processes may hold it, until they release it or end. Any thread may ask."""

    def __init__(self, home: Home, name: str) -> None:
        self._lock, self._turn = FileLock(home, name), threading.Lock()
        self._is_held = False

    def hold(self) -> None:
        with self._turn:
            self._is_held = self._lock.take(shared=True, wait=True)

    def release(self) -> None:
        with self._turn:
            self._is_held = False
            self._lock.release()

    def is_held_by_others(self) -> bool:
        with self._turn:
            is_alone = self._lock.take()
            self._lock.release()
            if self._is_held:
                self._lock.take(shared=True, wait=True)
            return not is_alone


class SessionLock(FileLock):
    """Held by the one process that drives a session."""

    def __init__(self, home: Home, session_id: str) -> None:
        super().__init__(home, f"session-{session_id}")

    def acquire(self) -> None:
        if not self.take():
            raise MuxdeskError(
                "Another muxdesk process is working in this session. "
                "Wait for it to finish, or stop it there."
            )
