"""Runs a command in the user's terminal, with only its output diverted to a file."""

import os
import re
import select
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from io import FileIO
from typing import BinaryIO

from muxdesk.cli.console import complain, killed_by
from muxdesk.shell.keeper.tree import descendants

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_POLL_SECS = 0.05
# The most that a pipe can hold.
_PIPE_BYTES = 1 << 20


def run_wrapped(words: Sequence[str], log: BinaryIO) -> int:
    """Returns the exit code that a shell would give."""
    if re.match(r"\w+=", words[0]):
        words = ["env", *words]
    # Not the file itself, which `echo x > /dev/stderr` would empty.
    reader, writer = os.pipe()
    with FileIO(reader) as pipe:
        # Whoever stops the command still wants to see how far it got.
        handlers = {each: signal.signal(each, _pass_on) for each in _STOPS}
        try:
            try:
                child = subprocess.Popen(words, stdout=writer, stderr=writer)
            except OSError as error:
                complain(f"Cannot run {words[0]}: {error.strerror}.")
                return 127 if isinstance(error, FileNotFoundError) else 126
            finally:
                os.close(writer)
            _copy(pipe, log, child)
            code = child.wait()
        finally:
            for each, handler in handlers.items():
                signal.signal(each, handler)
    return code if code >= 0 else killed_by(-code)


def _copy(pipe: FileIO, log: BinaryIO, child: "subprocess.Popen[bytes]") -> None:
    """Until the command ends, though a daemon that it leaves may hold the pipe open."""
    os.set_blocking(pipe.fileno(), False)
    has_ended = False
    while not has_ended:
        select.select([pipe], [], [], _POLL_SECS)
        has_ended = child.poll() is not None
        if (chunk := pipe.read(_PIPE_BYTES)) == b"":
            return
        log.write(chunk or b"")
    if pipe.read(1) != b"":
        # Without a reader, the daemon would die of its next line.
        os.set_blocking(pipe.fileno(), True)
        subprocess.run(
            ["sh", "-c", "exec 3<&0; cat <&3 >/dev/null 2>&1 &"], stdin=pipe, check=False
        )


def _pass_on(number: int, _frame: object) -> None:
    # The terminal sends its keys to all of them, and many take a second Ctrl+C as "skip clean-up".
    if number in (signal.SIGINT, signal.SIGQUIT) and _is_in_the_foreground():
        return
    for pid in descendants():
        with suppress(OSError):
            os.kill(pid, number)


def _is_in_the_foreground() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(2) == os.getpgrp()
    return False
