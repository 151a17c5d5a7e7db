"""Starts the helper processes, from a checkout, a wheel or a bundle."""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from muxdesk.base import platform

# The package's folder goes last, so that nothing beside it can shadow the standard library.
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from muxdesk.shell.keeper.entry import main; sys.exit(main(sys.argv[2:]))"
)


def guarded(argv: Sequence[str]) -> list[str]:
    """What to run in place of `argv` so that it, and all that it starts, die with the app."""
    return [*_helper(), "guard", str(os.getpid()), *argv]


def relay_to(path: Path) -> list[str]:
    """A program that joins its input and output to the socket at this path."""
    return [*_helper(), "relay", str(path)]


def start_helper(*arguments: str) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    """With the app's end of its input. It exits when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        # In its own session, it survives a signal to the app's whole process group.
        process = subprocess.Popen(
            [*_helper(), *arguments],
            cwd="/",
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return process, ours


def _helper() -> list[str]:
    if platform.bundle_folder() is not None:
        return [sys.executable, "--keeper"]
    return [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, str(Path(__file__).parents[3])]


class Keeper:
    """The app's end of the socket to one keeper."""

    def __init__(self) -> None:
        self.socket, self.far_end = socket.socketpair()
        self.socket.setblocking(False)

    def close_far_end(self) -> None:
        """Until then, the keeper's death cannot be seen.

        Call it once the keeper has answered. macOS shuts a socket that only a message refers to.
        """
        self.far_end.close()

    def close(self) -> None:
        self.socket.close()
        self.far_end.close()


class _Keepers:
    """The helper that forks keepers starts with the first command, and again if it dies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._free: Keeper | None = None
        atexit.register(self._stop)

    def take(self, log: int) -> Keeper:
        """A keeper that has been given this log, and waits for an order."""
        with self._lock:
            free, self._free = self._free, None
            # It may have been killed while it waited.
            with contextlib.suppress(ConnectionError):
                if free is not None:
                    return _with_log(free, log)
            return _with_log(self._fork(), log)

    def give_back(self, keeper: Keeper) -> None:
        """For a keeper that has said that it is free. One is kept, and any other exits."""
        with self._lock:
            surplus, self._free = self._free, keeper
        if surplus is not None:
            surplus.close()

    def _fork(self) -> Keeper:
        keeper = Keeper()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(keeper.close)
            try:
                socket.send_fds(self._channel(), [b"."], [keeper.far_end.fileno()])
            except ConnectionError:
                self._stop()
                socket.send_fds(self._channel(), [b"."], [keeper.far_end.fileno()])
            on_failure.pop_all()
        return keeper

    def _channel(self) -> socket.socket:
        # The keeper that a dead forker left waiting would take one command, and no more.
        if self._running is not None and self._running[0].poll() is not None:
            self._stop()
        if self._running is None:
            self._running = start_helper()
        return self._running[1]

    def _stop(self) -> None:
        if self._free is not None:
            self._free.close()
            self._free = None
        if self._running is not None:
            (process, channel), self._running = self._running, None
            channel.close()
            process.kill()
            process.wait()


def _with_log(keeper: Keeper, log: int) -> Keeper:
    try:
        socket.send_fds(keeper.socket, [b"."], [log])
    except OSError:
        keeper.close()
        raise
    return keeper


keepers = _Keepers()
