"""One running command, as the app sees it."""

import asyncio
import contextlib
import json
import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.shell.keeper.launch import Keeper, keepers
from muxdesk.shell.keeper.protocol import CommandState, Order, encode

# Longer than a keeper takes to give up. One that is suspended, or stuck on a disk, never answers.
PATIENCE_SECS = 8.0
# A new keeper that has not answered by then may be dead.
_FIRST_REPORT_SECS = 3.0


class Process:
    """Starts the command. `on_report` follows each change of `report`.

    `output` is the log to create, or the descriptor of the terminal to run on.
    """

    def __init__(self, order: Order, output: Path | int, on_report: Callable[[], None]) -> None:
        self.report = CommandState()
        self._on_report = on_report
        self._keeper = _start_keeper(output)
        self._was_ended = False
        # At once, so that the shell starts while the app stores and announces the command.
        unsent = encode(order)
        with contextlib.suppress(OSError):
            unsent = unsent[self._keeper.socket.send(unsent) :]
        self._listener = asyncio.create_task(self._listen(unsent))

    def end(self) -> None:
        """Have the command and all that it started ended. Reports go on until they are gone."""
        if not self.report.gone:
            self._was_ended = True
            self._hang_up(socket.SHUT_WR)
            asyncio.get_running_loop().call_later(PATIENCE_SECS, self._hang_up, socket.SHUT_RD)

    def _hang_up(self, direction: int) -> None:
        with contextlib.suppress(OSError):
            self._keeper.socket.shutdown(direction)

    async def _listen(self, unsent: bytes) -> None:
        loop = asyncio.get_running_loop()
        keeper, unread = self._keeper, b""
        silence = loop.call_later(_FIRST_REPORT_SECS, keeper.close_far_end)
        try:
            if unsent:
                await loop.sock_sendall(keeper.socket, unsent)
            while not self.report.gone and (data := await loop.sock_recv(keeper.socket, 65536)):
                keeper.close_far_end()
                *lines, unread = (unread + data).split(b"\n")
                if lines:
                    self._update(CommandState(*json.loads(lines[-1])))
        except OSError:
            pass
        finally:
            silence.cancel()
            if self.report.is_free and not self._was_ended:
                keepers.give_back(keeper)
            else:
                keeper.close()
        if not self.report.gone:
            self._lose_keeper()

    def _lose_keeper(self) -> None:
        problem = "It did not start."
        if self.report.pid is not None:
            problem = "It was stopped because the process that wrote its log was killed or hung."
        if self.report.pid is not None and self.report.exit_code is None:
            with contextlib.suppress(OSError):
                os.killpg(self.report.pid, signal.SIGKILL)
        self._update(self.report._replace(gone=True, problem=problem))

    def _update(self, report: CommandState) -> None:
        self.report = report
        self._on_report()


def create_log(log: Path) -> int:
    try:
        log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return os.open(log, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
    except OSError as error:
        raise MuxdeskError(
            f"The command was not run, because its log cannot be created in {log.parent}: "
            f"{error.strerror}. Free some disk space or fix the folder's permissions."
        ) from error


def _start_keeper(output: Path | int) -> Keeper:
    descriptor = create_log(output) if isinstance(output, Path) else os.dup(output)
    try:
        return keepers.take(descriptor)
    except OSError as error:
        if isinstance(output, Path):
            output.unlink()
        raise MuxdeskError(f"The command could not be started: {error}.") from error
    finally:
        os.close(descriptor)
