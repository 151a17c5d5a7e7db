"""A network of one loopback device, which the sandboxed commands of a session share."""

import contextlib
import os
import subprocess
import threading


class Loopback:
    """A network namespace. An open descriptor keeps it alive, so no process has to."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._descriptor: int | None = None

    def path(self, bubblewrap: str) -> str | None:
        """Where a keeper finds it, or None if it cannot be made. The first call blocks."""
        with self._lock:
            if self._descriptor is None:
                with contextlib.suppress(OSError, ValueError):
                    self._descriptor = _new_namespace(bubblewrap)
            if self._descriptor is None:
                return None
            return f"/proc/{os.getpid()}/fd/{self._descriptor}"

    def close(self) -> None:
        with self._lock:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None


def _new_namespace(bubblewrap: str) -> int:
    # Under AppArmor, bubblewrap may be the only program that is allowed to make one.
    isolate = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/")
    with subprocess.Popen(
        [bubblewrap, *isolate, "--", "/bin/sh", "-c", "echo $$; read -r _"],
        cwd="/",
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as maker:
        assert maker.stdout is not None
        return os.open(f"/proc/{int(maker.stdout.readline())}/ns/net", os.O_RDONLY)
