"""`muxdesk serve --linked`: the process on a host that outlives the connection.

The shared one serves windows. Any other runs one subcommand, whose output crosses the link.
"""

import argparse
import asyncio
import fcntl
import io
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn

from muxdesk.base import advice
from muxdesk.base.app_log import report_unexpected, start_app_log
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.cli import serving
from muxdesk.cli.console import complain, killed_by
from muxdesk.cli.dispatch import load_command
from muxdesk.cli.serve import STOP_SECS, run_until_signalled, silence
from muxdesk.protocol import hosts
from muxdesk.protocol.channel import Channel
from muxdesk.remote.door import Door
from muxdesk.remote.relay import SHARED, socket_path
from muxdesk.service.link_server import LinkServer, refuse_to_migrate_for_others
from muxdesk.service.visitor import Visitor

_CHECK_SECS = 0.1


def main(scope: str, build: str, listener: str, lock: str) -> int:
    for descriptor in (listener, lock):
        os.set_inheritable(int(descriptor), False)
    home = Home.from_environment()
    start_app_log(home)
    code = Path(__file__).parents[2]
    if code.with_name("muxdesk-python").is_symlink():
        # An upgrade then leaves this copy in place.
        with suppress(OSError):
            fcntl.flock(os.open(code, os.O_RDONLY), fcntl.LOCK_SH)
        try:
            refuse_to_migrate_for_others(home)
        except MuxdeskError as error:
            sys.exit(str(error))
    else:
        home.only_linked.unlink(missing_ok=True)
    path = socket_path(home, scope)
    door = Door(socket.socket(fileno=int(listener)), path, build)
    Visitor.current = visitor = Visitor(lambda: door.sessions)

    def takes(message: object) -> bool:
        if isinstance(message, hosts.Visit):
            advice.host = message.host
        return visitor.takes(message)

    door.takes = takes
    # Until here, what went wrong has reached the user through `ssh`.
    silence(2)
    if scope == SHARED:
        switch_threads_often()
        asyncio.run(_serve_windows(home, door, visitor))
    else:
        _run_subcommand(home, door, path, visitor)
    return 0


async def _serve_windows(home: Home, door: Door, visitor: Visitor) -> None:
    server = LinkServer(home, door, visitor, STOP_SECS)
    door.open()
    await run_until_signalled(server)


class _Output(io.TextIOBase):
    def __init__(self, channel: Channel, is_error: bool, is_terminal: bool = False) -> None:
        self._channel, self._is_error, self._is_terminal = channel, is_error, is_terminal

    def write(self, text: str) -> int:
        if text:
            self._channel.send(hosts.Printed(text, self._is_error))
        return len(text)

    def isatty(self) -> bool:
        return self._is_terminal


def _run_subcommand(home: Home, door: Door, path: Path, visitor: Visitor) -> NoReturn:
    orders: SimpleQueue[tuple[Channel, hosts.Subcommand]] = SimpleQueue()

    def leave() -> NoReturn:
        door.shut()
        for suffix in (".lock", ".agent"):
            path.with_suffix(suffix).unlink(missing_ok=True)
        os._exit(0)

    def on_message(channel: Channel, message: object) -> None:
        if isinstance(message, hosts.Subcommand):
            orders.put((channel, message))
        elif isinstance(message, hosts.Signalled):
            os.kill(os.getpid(), message.number)

    def finish(code: int) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: leave())
        for each in door.sessions:
            each.send(hosts.Exited(code))
        while not door.is_deserted:
            time.sleep(_CHECK_SECS)
        leave()

    for number in serving.STOP_SIGNALS:
        signal.signal(number, lambda number, _: finish(killed_by(number)))
    door.opened = lambda new: new.start(lambda message: on_message(new, message), lambda: None)
    door.open()
    while orders.empty():
        if door.is_deserted or door.is_shut:
            leave()
        time.sleep(0.01)
    channel, order = orders.get()
    sys.stdout = _Output(channel, False, order.prints_to_terminal)
    sys.stderr = _Output(channel, True)
    serving.exit_at_once = finish
    given = order.arguments
    folders = {key: visitor.folder_meant(given[key]) for key in ("cwd", "folder") if given.get(key)}
    args = argparse.Namespace(**{**given, **folders, "host": None})
    try:
        code = load_command(args.subcommand).run(args)
    except Exception as error:
        complain(str(error) if isinstance(error, MuxdeskError) else report_unexpected(home, error))
        code = 1
    finish(code)
