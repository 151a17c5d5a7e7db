"""A process on a pseudo-terminal. A keeper ends it, as it ends any command."""

import asyncio
import contextlib
import os
import selectors
import termios
from collections.abc import Callable

from muxdesk.base.errors import MuxdeskError
from muxdesk.shell.keeper.protocol import CommandState, Order
from muxdesk.shell.process import Process

_TURN_BYTES = 64 * 1024
# More than a terminal holds. What a command left running may never stop writing.
_DRAIN_TURNS = 4
# So that Backspace erases a whole character. Python 3.11 lacks the name.
_IUTF8 = 0x4000


class Pty:
    """`on_change` follows each change of `report`, and comes after the output before it."""

    def __init__(
        self,
        order: Order,
        columns: int,
        rows: int,
        on_output: Callable[[bytes], None],
        on_change: Callable[[], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_output, self._on_change = on_output, on_change
        self._unsent = bytearray()
        self._is_open = True
        try:
            self._master, self._slave = os.openpty()
        except OSError as error:
            raise MuxdeskError(f"No terminal can be opened: {error.strerror}.") from error
        try:
            os.set_blocking(self._master, False)
            modes = termios.tcgetattr(self._slave)
            modes[0] |= _IUTF8
            termios.tcsetattr(self._slave, termios.TCSANOW, modes)
            self.device = os.ttyname(self._slave)
            self.resize(columns, rows)
            self._process = Process(order, self._slave, self._on_report)
        except BaseException:
            self._close()
            raise
        self.resume()

    @property
    def report(self) -> CommandState:
        return self._process.report

    @property
    def foreground(self) -> int | None:
        """The process group that gets the keys."""
        with contextlib.suppress(OSError):
            if self._is_open:
                return os.tcgetpgrp(self._master) or None
        return None

    @property
    def backlog(self) -> int:
        """The bytes that `write` still holds."""
        return len(self._unsent)

    @property
    def has_unread(self) -> bool:
        """Whether input is on its way to the program, or output on its way here."""
        if not self._is_open:
            return False
        # Not `poll`, which on macOS does not work on a terminal.
        with selectors.DefaultSelector() as both:
            for descriptor in (self._master, self._slave):
                both.register(descriptor, selectors.EVENT_READ)
            return bool(self._unsent or both.select(0))

    @property
    def modes(self) -> tuple[bool, bool]:
        """Whether the terminal gathers input into lines, and whether it echoes it."""
        flags = termios.tcgetattr(self._master)[3] if self._is_open else 0
        return bool(flags & termios.ICANON), bool(flags & termios.ECHO)

    def write(self, data: bytes) -> None:
        """Never blocks: what the program is not ready for is kept until it is."""
        if self._is_open:
            self._unsent += data
            self._send()

    def resize(self, columns: int, rows: int) -> None:
        if self._is_open:
            termios.tcsetwinsize(self._master, (rows, columns))

    def pause(self) -> None:
        """Until `resume`, the program blocks once it has filled the terminal."""
        if self._is_open:
            self._loop.remove_reader(self._master)

    def resume(self) -> None:
        if self._is_open:
            self._loop.add_reader(self._master, self._receive)

    def end(self) -> None:
        self._process.end()

    def _send(self) -> None:
        try:
            del self._unsent[: os.write(self._master, self._unsent[:_TURN_BYTES])]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if self._unsent:
            self._loop.add_writer(self._master, self._send)
        else:
            self._loop.remove_writer(self._master)

    def _receive(self) -> bool:
        """Whether more may be there."""
        data = bytearray()
        try:
            while len(data) < _TURN_BYTES:
                if not (piece := os.read(self._master, _TURN_BYTES - len(data))):
                    raise EOFError
                data += piece
        except BlockingIOError:
            pass
        except (OSError, EOFError):
            # macOS hangs a terminal up when its shell ends. It would be readable for ever.
            self.pause()
        if data:
            self._on_output(bytes(data))
        return len(data) >= _TURN_BYTES

    def _on_report(self) -> None:
        if self.report.gone or self.report.exit_code is not None:
            for _ in range(_DRAIN_TURNS):
                if not self._receive():
                    break
        if self.report.gone:
            self._close()
        self._on_change()

    def _close(self) -> None:
        self._is_open = False
        self._loop.remove_reader(self._master)
        self._loop.remove_writer(self._master)
        os.close(self._master)
        os.close(self._slave)
