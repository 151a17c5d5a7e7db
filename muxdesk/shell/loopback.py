"""A network of one loopback device, which the sandboxed commands of a session share."""

import contextlib
import os
import socket
import subprocess
import threading

from muxdesk.shell.keeper.launch import start_helper


class Loopback:
    """A network namespace. An open descriptor keeps it alive, so no process has to."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._descriptor: int | None = None
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def path(self, bubblewrap: str) -> str | None:
        """Where a keeper finds it, or None if it cannot be made. The first call blocks."""
        with self._lock:
            if self._descriptor is None:
                with contextlib.suppress(OSError, ValueError):
                    self._descriptor = _new_namespace(bubblewrap)
            return None if self._descriptor is None else self._path

    def new_socket(self, family: int) -> socket.socket:
        """An unconnected one inside it. This blocks."""
        with self._lock:
            if self._helper is None or self._helper[0].poll() is not None:
                self._end_helper()
                self._helper = start_helper("sockets", self._path)
            self._helper[1].sendall(bytes([family]))
            if not (descriptors := socket.recv_fds(self._helper[1], 1, 1)[1]):
                raise OSError("the sandbox's network cannot be joined")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    @property
    def _path(self) -> str:
        return f"/proc/{os.getpid()}/fd/{self._descriptor}"

    def _end_helper(self) -> None:
        if self._helper is not None:
            (process, channel), self._helper = self._helper, None
            channel.close()
            process.kill()
            process.wait()

    def close(self) -> None:
        with self._lock:
            self._end_helper()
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
