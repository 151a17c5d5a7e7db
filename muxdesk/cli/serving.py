"""Runs the service for one subcommand, and winds it down cleanly when told to stop."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from typing import Any

from muxdesk.base.home import Home
from muxdesk.base.interpreter import switch_threads_often
from muxdesk.cli.console import killed_by, tell
from muxdesk.cli.reporters import Reporter
from muxdesk.conversation.events import Event, SettingsChanged
from muxdesk.service.service import Service

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A normal exit would wait for threads, such as one that is importing an SDK.
exit_at_once: Callable[[int], int] = os._exit


def heard_signals() -> list[signal.Signals]:
    """Under nohup, and in a script's background, the caller has chosen not to hear some."""
    return [each for each in STOP_SIGNALS if signal.getsignal(each) is not signal.SIG_IGN]


def serve(work: Callable[[Service], Coroutine[Any, Any, int]], reporter: Reporter) -> int:
    switch_threads_often()
    return asyncio.run(_serve(work, reporter))


async def _serve(work: Callable[[Service], Coroutine[Any, Any, int]], reporter: Reporter) -> int:
    loop = asyncio.get_running_loop()
    # Becomes a signal's number, or the error that writing to standard output met.
    interruption: asyncio.Future[int | OSError] = loop.create_future()

    def interrupt(cause: int | OSError) -> None:
        if not interruption.done():
            interruption.set_result(cause)

    def report(event: Event) -> None:
        # On a host, the service begins by reading the shell's variables. That is no news.
        if service.core.visitor and isinstance(event, SettingsChanged):
            return
        try:
            reporter.report(event)
        except OSError as error:
            interrupt(error)

    for number in heard_signals():
        loop.add_signal_handler(number, interrupt, number)
    service = Service(Home.from_environment())
    try:
        service.events.subscribe(report)
        await service.start()
        working = asyncio.create_task(work(service))
        endings: list[asyncio.Future[Any]] = [working, interruption]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if not interruption.done():
            return working.result()
        working.cancel()
    finally:
        # This stops the turn, and stores what had arrived.
        await service.close()
    cause = interruption.result()
    if isinstance(cause, OSError):
        raise cause
    tell("Stopped.")
    return exit_at_once(killed_by(cause))
