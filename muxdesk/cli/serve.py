"""`muxdesk serve`: the service as a process of its own, for the window or another client."""

import argparse
import asyncio
import os
import signal
from typing import TYPE_CHECKING

from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.protocol.channel import Channel

if TYPE_CHECKING:
    from muxdesk.service.server import Server

# Stopping takes a moment. After this long the process is killed, and its commands with it.
STOP_SECS = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdio",
        action="store_true",
        required=True,
        help="speak the protocol on standard input and output, until input ends",
    )


def run(args: argparse.Namespace) -> int:
    switch_threads_often()
    asyncio.run(_serve(_take_standard_streams()))
    return 0


def _take_standard_streams() -> Channel:
    """From here on a print goes to standard error, and a child process inherits neither stream."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    silence(0)
    os.dup2(2, 1)
    return channel


def silence(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nothing:
        for each in descriptors:
            os.dup2(nothing.fileno(), each)


async def _serve(channel: Channel) -> None:
    from muxdesk.service.server import Server

    server = Server(
        Home.from_environment(),
        on_ending=lambda: signal.alarm(STOP_SECS),
        # The terminal or pipe that started the window must not wait for work in the background.
        on_left_alone=lambda: silence(1, 2),
    )
    await run_until_signalled(server, channel)


async def run_until_signalled(server: "Server", *channels: Channel) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, server.end)
    await server.run(*channels)
    # All is stored. A normal exit would wait for threads, such as one that is importing an SDK.
    os._exit(0)
