"""A child and everything that it starts."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterable
from typing import Any

from muxdesk.base import platform

GRACE_SECS = 1.0
# Another user's process, such as one that sudo started, cannot be killed.
_GIVE_UP_SECS = 5.0
_ENDING_POLL_SECS = 0.05
# Above the descriptors that scripts choose for themselves.
_LIFELINE_DESCRIPTOR = 210
_END_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Tree:
    """One at a time in a process: it takes over the signal handlers and reaps every child.

    The process must have called `platform.adopt_orphans`.
    """

    def __init__(self, argv: list[str], *, on_terminal: bool = False, **options: Any) -> None:
        # An interactive shell ignores SIGTERM. On SIGHUP it saves its history and exits.
        self._first_signals = (signal.SIGHUP, signal.SIGTERM) if on_terminal else (signal.SIGTERM,)
        self._reaping = os.WNOHANG | (os.WUNTRACED if on_terminal else 0)
        self._signals, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_END_SIGNALS):
            signal.signal(number, lambda *_: None)
        self.root, self._lifeline = _start_on_lifeline(argv, options)
        self._group = self.root.pid if _has_own_group(options) else None
        self._ending_since: float | None = None
        self.alive = True

    @property
    def exit_code(self) -> int | None:
        """The first child's, as a shell would give it."""
        code = self.root.returncode
        return code if code is None or code >= 0 else 128 - code

    @property
    def ending(self) -> bool:
        return self._ending_since is not None

    def end(self) -> None:
        """SIGTERM now. `wait` follows up with SIGKILL."""
        if not self.ending:
            self._ending_since = time.monotonic()
            self._send(*self._first_signals, signal.SIGCONT)

    def wait(
        self, seconds: float, readable: Iterable[int] = (), writable: Iterable[int] = ()
    ) -> list[int]:
        """Sleep until a process ends or one of these descriptors is ready, and return those."""
        seconds = max(0, min(seconds, _ENDING_POLL_SECS) if self.ending else seconds)
        can_read, can_write, _ = select.select([self._signals, *readable], [*writable], [], seconds)
        if self._signals in can_read and set(os.read(self._signals, 4096)) & set(_END_SIGNALS):
            self.end()
        has_children = self._reap()
        self.alive = self._signal_group(0) or has_children
        if self.alive and self._ending_since is not None:
            waited = time.monotonic() - self._ending_since
            if waited > GRACE_SECS:
                self._send(signal.SIGKILL)
            self.alive = waited < _GIVE_UP_SECS
        return can_read + can_write

    def close(self) -> None:
        """Gives the signals back. Call it when nothing is alive."""
        for number in (signal.SIGCHLD, *_END_SIGNALS):
            signal.signal(number, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        for descriptor in (self._signals, self._wake, self._lifeline):
            os.close(descriptor)

    def _reap(self) -> bool:
        """Whether any child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, self._reaping)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if os.WIFSTOPPED(status):
                # No shell is there to resume it after Ctrl-Z.
                if pid == self.root.pid and os.WSTOPSIG(status) == signal.SIGTSTP:
                    self._signal_group(signal.SIGCONT)
            elif pid == self.root.pid and self.root.returncode is None:
                self.root.returncode = os.waitstatus_to_exitcode(status)

    def _send(self, *numbers: int) -> None:
        # Listed first: where orphans are not adopted, a parent's death would hide its children.
        pids = descendants()
        for number in numbers:
            self._signal_group(number)
            for pid in pids:
                with contextlib.suppress(OSError):
                    if os.getpgid(pid) != self._group:
                        os.kill(pid, number)

    def _signal_group(self, number: int) -> bool:
        if self._group is not None:
            try:
                os.killpg(self._group, number)
            except OSError:
                # Its number may go to a stranger next.
                self._group = None
        return self._group is not None


def _has_own_group(options: dict[str, Any]) -> bool:
    return "start_new_session" in options or "process_group" in options


def _start_on_lifeline(
    argv: list[str], options: dict[str, Any]
) -> "tuple[subprocess.Popen[bytes], int]":
    """`pkill -9 -f muxdesk` kills this process too. The kernel then kills the child's group."""
    # The writing end stays open, unused, for as long as the tree is kept.
    reader, writer = os.pipe()
    lifeline = fcntl.fcntl(reader, fcntl.F_DUPFD, _LIFELINE_DESCRIPTOR)
    os.close(reader)
    passed = [lifeline, *options.pop("pass_fds", ())]
    child = subprocess.Popen(argv, pass_fds=passed, **options)
    group = child.pid if _has_own_group(options) else os.getpgrp()
    platform.kill_on_hangup(lifeline, -group if group in (child.pid, os.getpid()) else child.pid)
    os.close(lifeline)
    return child, writer


def descendants(of: int | None = None) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in platform.process_parents().items():
        children.setdefault(parent, []).append(pid)
    found = children.pop(of or os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found
