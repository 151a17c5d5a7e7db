"""Where the helper processes start."""

import contextlib
import os
import select
import signal
import socket
import sys

from muxdesk.base import platform
from muxdesk.shell.keeper.command import keep_commands
from muxdesk.shell.keeper.tree import Tree

_APP_POLL_SECS = 0.25


def main(arguments: list[str]) -> int:
    # Also loads ctypes, once for all keepers.
    platform.adopt_orphans()
    if arguments[:1] == ["guard"]:
        return _guard(int(arguments[1]), arguments[2:])
    if arguments[:1] == ["relay"]:
        return _relay(arguments[1])
    app = socket.socket(fileno=sys.stdin.fileno())
    if arguments[:1] == ["sockets"]:
        _make_sockets(app, arguments[1])
    else:
        _fork_keepers(app)
    return 0


def _make_sockets(app: socket.socket, network: str) -> None:
    """A socket stays in the network that it was made in. The app has threads, so cannot join."""
    platform.join_network(network)
    while family := app.recv(1):
        with socket.socket(family[0]) as made:
            socket.send_fds(app, [family], [made.fileno()])


def _fork_keepers(app: socket.socket) -> None:
    """Fork a keeper for each socket that the app sends: far cheaper than a new Python."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        # The next keeper is forked before it is needed, and says when it has been taken.
        taken, tell = os.pipe()
        if os.fork() == 0:
            try:
                os.close(taken)
                _wait_for_a_command(app, tell)
            finally:
                os._exit(0)
        os.close(tell)
        with open(taken, "rb", buffering=0) as news:
            if not news.read(1):
                return


def _wait_for_a_command(app: socket.socket, tell: int) -> None:
    # A fork does not inherit this.
    platform.adopt_orphans()
    message, descriptors, _, _ = socket.recv_fds(app, 1, 1)
    app.close()
    if message:
        with contextlib.suppress(OSError), open(tell, "wb", buffering=0) as forker:
            forker.write(b".")
        keep_commands(socket.socket(fileno=descriptors[0]))


def _guard(app_pid: int, argv: list[str]) -> int:
    """Run a program on this process's own streams, for no longer than the app lives."""
    parent = os.getppid()
    try:
        tree = Tree(argv, env=platform.without_bundle(os.environ))
    except OSError as error:
        print(f"Cannot run {argv[0]}: {error.strerror}.", file=sys.stderr)
        return 127
    # Each side must see the end of the other's stream, so no copy may stay open here.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    while tree.alive:
        if tree.exit_code is not None or os.getppid() != parent or not _exists(app_pid):
            tree.end()
        tree.wait(_APP_POLL_SECS)
    return 1 if tree.exit_code is None else tree.exit_code


def _relay(path: str) -> int:
    # The whole path may be too long for a socket's address.
    os.chdir(os.path.dirname(path))
    with socket.socket(socket.AF_UNIX) as app, contextlib.suppress(ConnectionError):
        app.connect(os.path.basename(path))
        while data := os.read(source := select.select([0, app.fileno()], [], [])[0][0], 65536):
            while data:
                data = data[os.write(1 if source else app.fileno(), data) :]
    return 0


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
