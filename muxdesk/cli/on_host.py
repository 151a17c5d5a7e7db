"""`--host`: the subcommand runs there, and its output, its questions and Ctrl-C cross the link."""

import argparse
import asyncio
import getpass
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.ids import new_id
from muxdesk.cli.console import complain, inert, killed_by, tell
from muxdesk.cli.serving import heard_signals
from muxdesk.protocol import hosts
from muxdesk.protocol.channel import Channel
from muxdesk.remote.link import HostLink
from muxdesk.service.service import Service


def run_on_host(args: argparse.Namespace) -> int:
    with asyncio.Runner() as runner, closing(_Caller(args, runner)) as caller:
        return caller.run()


class _Caller:
    """All but the link itself happens on the main thread, in the order in which it was posted."""

    def __init__(self, args: argparse.Namespace, runner: asyncio.Runner) -> None:
        self._args, self._runner = args, runner
        self._posted: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._channel: Channel | None = None
        self._code: int | None = None
        self._signal: int | None = None
        self._broken_output: OSError | None = None
        self._is_asking = self._was_asked = self._was_offline = False
        home = Home.from_environment()
        self._service = Service(home)
        self._link = HostLink(
            args.host,
            home,
            local=partial(self._wait_for, lambda work: runner.run(work(self._service))),
            ask=partial(self._wait_for, self._ask),
            changed=partial(self._post, self._on_state),
            opened=partial(self._post, self._on_opened),
            scope=new_id("run"),
        )
        self._handlers = {each: signal.signal(each, self._on_signal) for each in heard_signals()}

    def run(self) -> int:
        self._link.connect()
        while self._code is None:
            self._posted.get()()
        if self._broken_output:
            raise self._broken_output
        return self._code

    def close(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self._link.close()
        self._runner.run(self._service.close())

    def _post(self, function: Callable[..., object], *arguments: object) -> None:
        self._posted.put(partial(function, *arguments))

    def _wait_for(self, function: Callable[[Any], object], argument: object) -> Any:
        outcome: Future[object] = Future()

        def run() -> None:
            try:
                outcome.set_result(function(argument))
            except Exception as error:
                outcome.set_exception(error)

        self._post(run)
        return outcome.result()

    def _on_opened(self, channel: Channel) -> None:
        if self._channel is not None:
            host = self._link.name
            raise MuxdeskError(
                f"The rest of the output is gone: {host} restarted, or was out of reach for too "
                f"long. What was done is in the session there, which `muxdesk --host {host}` shows."
            )
        self._channel = channel
        channel.start(partial(self._post, self._on_message), lambda: None)
        channel.send(hosts.Subcommand(vars(self._args), sys.stdout.isatty()))

    def _on_message(self, message: object) -> None:
        match message:
            case hosts.Printed(text=str(text), is_error=True):
                tell(text, end="")
            case hosts.Printed(text=str(text)) if not self._broken_output:
                try:
                    print(inert(text) if sys.stdout.isatty() else text, end="", flush=True)
                except OSError as error:
                    self._broken_output = error
                    self._interrupt(signal.SIGTERM)
            case hosts.Exited(code=int(code)):
                self._code = code

    def _on_state(self, state: hosts.HostState) -> None:
        match state.status:
            case "needs_you" if self._channel and self._signal is None and not self._was_asked:
                self._was_asked = True
                self._link.connect()
            case "needs_you" | "failed":
                goes_on = "\nThe work may still be going on there." * bool(self._channel)
                raise MuxdeskError(state.text + goes_on)
            case "offline" if not self._was_offline:
                self._was_offline = True
                complain(f"{state.text} The work goes on there. Reconnecting…")
            case "online" if self._was_offline:
                self._was_offline = self._was_asked = False
                tell(f"Connected to {state.host} again.")
            case "installing" | "connecting" if state.text:
                tell(f"{state.host}: {state.text}")

    def _on_signal(self, number: int, frame: object) -> None:
        self._post(self._interrupt, number)
        if self._is_asking:
            raise EOFError

    def _interrupt(self, number: int) -> None:
        if self._channel is None:
            self._code = killed_by(number)
        elif self._signal is None:
            self._signal = number
            self._channel.send(hosts.Signalled(int(number)))
            if self._link.state.status != "online":
                complain(f"It stops once {self._link.name} is back. Press Ctrl-C again to leave.")
        else:
            complain(f"Leaving. It may still be running on {self._link.name}.")
            self._code = killed_by(number)

    def _ask(self, question: hosts.HostQuestion) -> str | None:
        """On the terminal, as `ssh` does: standard input may hold the prompt."""
        try:
            descriptor = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            way_out = f"Run `muxdesk doctor --host {question.host}` in one, or use the window."
            if question.kind == "lend":
                way_out = f"To lend keys: muxdesk config 'hosts.\"{question.host}\".lend_keys' true"
            complain(f"There is no terminal to ask on. {way_out}")
            return None
        with open(descriptor, "r+b", buffering=0) as terminal:
            try:
                self._is_asking = True
                if question.kind == "secret":
                    return getpass.getpass(f"{inert(question.text)} ")
                terminal.write(f"{inert(question.text)} [y/n] ".encode(errors="replace"))
                answers = {b"y": "yes", b"yes": "yes", b"n": "no", b"no": "no"}
                return answers.get(terminal.readline().strip().lower())
            except EOFError:
                return None
            finally:
                self._is_asking = False
