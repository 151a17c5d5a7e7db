"""The keeper of one command at a time: starts it, pumps its output into the log, and ends it."""

import contextlib
import fcntl
import json
import os
import signal
import socket
import termios
import time
from typing import Any

from muxdesk.base import platform
from muxdesk.shell.keeper.protocol import (
    REPORT_INTERVAL_SECS,
    SCRIPT_DESCRIPTOR,
    CommandState,
    Order,
    encode,
)
from muxdesk.shell.keeper.tree import Tree

_PIPE_BYTES = 256 * 1024
# Helpers such as `> >(tee x)` end just after their shell. What is left then is a server.
_SETTLE_SECS = 0.25
_IDLE_SECS = 1.0
# A command that ends within this time has its output and its end in one report.
_FIRST_OUTPUT_SECS = 0.01


def keep_commands(app: socket.socket) -> None:
    """Staying for the next command saves a fork, and copying the pages that a fork then writes."""
    while _keep_command(app):
        pass


def _keep_command(app: socket.socket) -> bool:
    _, logs, _, _ = socket.recv_fds(app, 1, 1)
    with app.makefile("rb") as lines:
        line = lines.readline()
    if not line.endswith(b"\n"):
        return False
    try:
        keeper = _Keeper(app, logs[0], Order(*json.loads(line)))
    except (OSError, ValueError) as error:
        app.sendall(encode(CommandState(gone=True, problem=f"It could not start: {error}.")))
        return False
    return keeper.run()


def append_to_log(log: int, data: bytes, state: CommandState, cap: int) -> CommandState:
    """The command must be ended once the state is `capped` or has a `problem`."""
    if state.capped or state.problem:
        return state
    room = cap - state.size
    is_capped, data = len(data) > room, data[:room]
    try:
        while data:
            written = os.write(log, data)
            last_feed = data.rfind(b"\n", 0, written)
            state = state._replace(
                size=state.size + written,
                feeds=state.feeds + data.count(b"\n", 0, written),
                fed_size=state.fed_size if last_feed < 0 else state.size + last_feed + 1,
            )
            data = data[written:]
    except OSError as error:
        problem = (
            f"It was stopped because its log could not be written: {error.strerror}. "
            "Free some disk space and run it again."
        )
        state = state._replace(problem=problem)
    return state._replace(capped=True) if is_capped else state


def _on_terminal(terminal: int, order: Order, script: int) -> dict[str, Any]:
    """How to start a command there. The keeper may become the terminal's session leader.

    When a leader ends, the programs in the foreground are hung up on. That is right for the user's
    shell, but would end the `server &` of a script. In a sandbox, the leader has to be inside.
    """
    keeper_leads = bool(order.stdin) and not order.sandboxed
    if keeper_leads:
        os.setsid()
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

    def in_the_child() -> None:
        if keeper_leads:
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(terminal, os.getpid())
        elif not order.sandboxed:
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        # Whoever started the app in the background may have had these ignored.
        for number in (signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(number, signal.SIG_DFL)

    return {
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        **({"process_group": 0} if keeper_leads else {"start_new_session": True}),
        "preexec_fn": in_the_child,
        "pass_fds": [os.dup2(script, SCRIPT_DESCRIPTOR)] if order.stdin else [],
    }


class _Keeper:
    def __init__(self, app: socket.socket, log: int, order: Order) -> None:
        self._app, self._log, self._log_cap = app, log, order.log_cap
        self._unsent_input = memoryview(order.stdin.encode())
        stdin, self._input = os.pipe()
        # A pipe and not the log itself: `echo x > /dev/stderr` would truncate a file.
        self._output, stdout = os.pipe()
        platform.widen_pipe(stdout, _PIPE_BYTES)
        os.set_blocking(self._input, False)
        os.set_blocking(self._output, False)
        # Joining a network, closing sockets and leading a session cannot be taken back.
        self._is_changed = order.sandboxed or order.loopback is not None or order.on_terminal
        if order.loopback is not None:
            platform.join_network(order.loopback)
        if order.sandboxed:
            platform.close_abstract_sockets()
        options: dict[str, Any] = (
            _on_terminal(log, order, stdin)
            if order.on_terminal
            else {"stdin": stdin, "stdout": stdout, "stderr": stdout, "start_new_session": True}
        )
        self._tree = Tree(
            order.argv,
            on_terminal=order.on_terminal,
            cwd=order.folder,
            env=order.environment,
            **options,
        )
        for descriptor in options.get("pass_fds", ()):
            os.close(descriptor)
        os.close(stdin)
        os.close(stdout)
        self._readable = {app.fileno(), self._output}
        self._writable = {self._input}
        self._state = CommandState(pid=self._tree.root.pid, keeper_pid=os.getpid())
        self._reported = CommandState()
        self._next_report = 0.0
        self._settled_at: float | None = None

    def run(self) -> bool:
        """Whether this process is as it was before, and so can keep another command."""
        self._report()
        self._next_report = time.monotonic() + _FIRST_OUTPUT_SECS
        while self._tree.alive:
            self._step()
        self._pump()
        # Ending may have given up on a process, or have been meant for the keeper too.
        is_free = not (self._is_changed or self._tree.ending)
        exit_code = self._tree.exit_code
        self._state = self._state._replace(exit_code=exit_code, gone=True, is_free=is_free)
        for descriptor in (self._log, self._output, *self._writable):
            os.close(descriptor)
        self._tree.close()
        self._report()
        return is_free

    def _step(self) -> None:
        pause = REPORT_INTERVAL_SECS / 2 if self._is_settling() else _IDLE_SECS
        if self._state != self._reported:
            pause = min(pause, self._next_report - time.monotonic())
        ready = self._tree.wait(pause, self._readable, self._writable)
        if self._input in ready:
            self._feed()
        if self._output in ready:
            self._pump()
        if self._app.fileno() in ready:
            self._readable.remove(self._app.fileno())
            self._report()
            self._tree.end()
        if not self._tree.alive:
            return
        now = time.monotonic()
        if self._is_settling():
            self._settled_at = self._settled_at or now + _SETTLE_SECS
            if now >= self._settled_at:
                self._state = self._state._replace(exit_code=self._tree.exit_code)
        if now >= self._next_report:
            self._report()

    def _is_settling(self) -> bool:
        unreported = self._tree.exit_code is not None and self._state.exit_code is None
        return unreported and not self._tree.ending

    def _feed(self) -> None:
        try:
            self._unsent_input = self._unsent_input[os.write(self._input, self._unsent_input) :]
        except BrokenPipeError:
            self._unsent_input = memoryview(b"")
        if not self._unsent_input:
            self._writable.clear()
            os.close(self._input)

    def _pump(self) -> None:
        """Move all that the pipe holds into the log."""
        try:
            data = os.read(self._output, 4 * _PIPE_BYTES)
        except BlockingIOError:
            return
        if not data:
            self._readable.discard(self._output)
        self._state = append_to_log(self._log, data, self._state, self._log_cap)
        if self._state.capped or self._state.problem:
            self._tree.end()

    def _report(self) -> None:
        if self._state != self._reported:
            self._reported = self._state
            self._next_report = time.monotonic() + REPORT_INTERVAL_SECS
            # If the app is dead, its socket is readable too, and that ends the command.
            with contextlib.suppress(OSError):
                self._app.sendall(encode(self._state))
