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


def _helper() -> list[str]:
    if platform.bundle_folder() is not None:
        return [sys.executable, "--keeper"]
    return [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, str(Path(__file__).parents[3])]


class _Forker:
    """The helper that forks keepers. It starts with the first command, and again if it dies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)

    def new_keeper(self, log: int) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours)
            try:
                socket.send_fds(self._channel(), [b"."], [theirs.fileno(), log])
            except ConnectionError:
                self._stop()
                socket.send_fds(self._channel(), [b"."], [theirs.fileno(), log])
            on_failure.pop_all()
        return ours

    def _channel(self) -> socket.socket:
        # The keeper that a dead forker left waiting would take one command, and no more.
        if self._running is not None and self._running[0].poll() is not None:
            self._stop()
        if self._running is None:
            ours, theirs = socket.socketpair()
            with theirs:
                # In its own session, it survives a signal to the app's whole process group.
                process = subprocess.Popen(
                    _helper(),
                    cwd="/",
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            self._running = process, ours
        return self._running[1]

    def _stop(self) -> None:
        if self._running is not None:
            (process, channel), self._running = self._running, None
            channel.close()
            process.kill()
            process.wait()


new_keeper = _Forker().new_keeper
