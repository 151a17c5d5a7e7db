"""`muxdesk serve --link`, which `ssh` runs on the host: it joins that connection to the service.

It starts the service if none is running, and ends with the connection. The service does not.
"""

import fcntl
import json
import os
import socket
import subprocess
import sys
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

from muxdesk.base import platform
from muxdesk.base.children import own_command
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.ids import is_id
from muxdesk.protocol.channel import MAX_SOCKET_PATH, socket_address

# The scope of the service that windows share. Each `muxdesk run` has one of its own.
SHARED = "shared"
_WAIT_SECS = 30


def socket_path(home: Home, scope: str) -> Path:
    # The machines of a cluster share a home folder, but not its sockets. A Mac's name changes
    # with its network, and its service must still be found.
    machine = 0 if platform.IS_MAC else zlib.crc32(os.fsencode(socket.gethostname()))
    return home.service_socket.with_name(f"{scope}-{machine:08x}")


def main(scope: str = "") -> int:
    try:
        if not is_id(scope):
            raise MuxdeskError("`serve --link` is for muxdesk itself. Use `muxdesk --host HOST`.")
        # Ends any unfinished line that a login script has left on the stream.
        os.write(1, b"\n")
        for knock in sys.stdin.buffer:
            connection, answer = _knock(Home.from_environment(), scope, knock)
            os.write(1, answer)
            if b"Admitted" in answer:
                threading.Thread(target=_copy, args=(0, connection.fileno())).start()
                _copy(connection.fileno(), 1)
            connection.close()
    except (MuxdeskError, OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _knock(home: Home, scope: str, knock: bytes) -> tuple[socket.socket, bytes]:
    """A service that is leaving hangs up without a word. Then the next one is asked."""
    path, deadline = socket_path(home, scope), time.monotonic() + _WAIT_SECS
    home.create()
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.parent.chmod(0o700)
    _follow_agent(path.with_suffix(".agent"))
    while time.monotonic() < deadline:
        is_new = _start_unless_running(path, scope, json.loads(knock)["build"])
        connection = socket.socket(socket.AF_UNIX)
        with suppress(OSError), socket_address(path) as address:
            connection.connect(address)
            connection.sendall(knock)
            with connection.makefile("rb", buffering=0) as lines:
                if answer := lines.readline():
                    return connection, answer
        connection.close()
        if is_new:
            raise MuxdeskError("Its service ended as it started.")
        time.sleep(0.05)
    raise MuxdeskError("Its last service does not stop. End the process with `serve --linked`.")


def _follow_agent(link: Path) -> None:
    """If the user's config forwards an agent, its socket is another after each reconnection."""
    if (agent := os.environ.get("SSH_AUTH_SOCK")) and len(os.fsencode(link)) <= MAX_SOCKET_PATH:
        with suppress(OSError):
            if agent != str(link):
                link.unlink(missing_ok=True)
                link.symlink_to(agent)
            os.environ["SSH_AUTH_SOCK"] = str(link)


def _start_unless_running(path: Path, scope: str, build: str) -> bool:
    with open(path.with_suffix(".lock"), "ab") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            # The service inherits the lock, so it is free again however that ends.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        path.unlink(missing_ok=True)
        with socket_address(path) as address:
            listener.bind(address)
        listener.listen()
        kept = listener.fileno(), lock.fileno()
        subprocess.Popen(
            own_command("serve", "--linked", scope, build, *map(str, kept)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=kept,
            # A login script may have gone elsewhere.
            cwd=Path.home(),
            start_new_session=True,
        )
        return True


def _copy(source: int, target: int) -> None:
    """Ends the process when either side hangs up."""
    with suppress(OSError), open(target, "wb", closefd=False) as sink:
        while data := os.read(source, 1 << 16):
            sink.write(data)
            sink.flush()
    os._exit(0)
