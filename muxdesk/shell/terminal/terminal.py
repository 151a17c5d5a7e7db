"""A process and its screen, which a client can watch and type into."""

import asyncio
import importlib
import time
from collections.abc import Callable
from dataclasses import replace

from muxdesk.protocol.terminals import (
    Focus,
    Found,
    Frame,
    Input,
    Key,
    Mouse,
    Pasted,
    Row,
    Scroll,
    Select,
    Typed,
    Wheel,
)
from muxdesk.shell.keeper.protocol import Order
from muxdesk.shell.terminal.pty import Pty

# What programs are told that they run on. Every system has this description.
VARIABLES = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
# Frames that a client may have yet to show. With more than one, an echo need not wait for a
# round trip, and with few, a flood queues nothing.
_FRAMES_AHEAD = 3
_FLOOD_BYTES = 2048
_FLOOD_PAUSE_SECS, _LONGEST_PAUSE_SECS = 1 / 40, 0.08
# How long a program may keep the screen from being shown while it draws.
_MID_UPDATE_SECS = 0.2
_LARGEST = 1000
_BACKLOG_BYTES = 64 * 1024


async def load_emulator() -> None:
    """Spares the loop the import that the first `Terminal` would make."""
    await asyncio.to_thread(importlib.import_module, "muxdesk.shell.terminal.screen")


def _ignore(*_: object) -> None:
    pass


class Terminal:
    """Raises `MuxdeskError` where terminals are unavailable.

    `on_output` follows the screen's taking in of that output. `on_user_input` comes before a
    client's keys or paste are written. `on_change` follows each change of `pty.report`.
    """

    def __init__(
        self,
        order: Order,
        columns: int,
        rows: int,
        on_output: Callable[[bytes], None] = _ignore,
        on_user_input: Callable[[bytes], None] = _ignore,
        on_change: Callable[[], None] = _ignore,
    ) -> None:
        from muxdesk.shell.terminal.screen import Screen

        self._on_output, self._on_user_input = on_output, on_user_input
        self._watching: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._unshown = self._unreported_bytes = 0
        self.screen = Screen(*_within_limits(columns, rows), self._reply)
        self.pty = Pty(order, *self.screen.size, self._receive, on_change)

    def resize(self, columns: int, rows: int) -> None:
        if (size := _within_limits(columns, rows)) != self.screen.size:
            self.screen.resize(*size)
            self.pty.resize(*size)
            self._changed.set()

    def take(self, given: Input) -> None:
        """Does what a client's key or pointer asks."""
        screen = self.screen
        match given:
            case Key():
                self._type(screen.encode_key(given))
            case Typed(text):
                self._type(text.encode(errors="replace"))
            case Pasted(text):
                self._type(screen.encode_paste(text))
            case Mouse():
                self.pty.write(screen.encode_mouse(given))
            case Wheel():
                self.pty.write(screen.turn_wheel(given))
            case Focus(gained):
                self.pty.write(screen.encode_focus(gained))
            case Scroll(top):
                screen.scroll_to(top)
            case Select():
                screen.select(given)
        self._changed.set()

    def find(self, needle: str, older: bool) -> Found:
        self._changed.set()
        return self.screen.find(needle, older)

    def watch(self, on_frame: Callable[[Frame], None]) -> None:
        """Reports the view, and then its changes. It takes the place of any earlier watcher."""
        self.unwatch()
        self._unshown = 0
        self._watching = asyncio.create_task(self._report_frames(on_frame))

    def unwatch(self) -> None:
        if self._watching is not None:
            self._watching.cancel()
            self._watching = None

    def acknowledge(self) -> None:
        """The watcher has taken in one more frame."""
        if self._unshown == _FRAMES_AHEAD:
            self._changed.set()
        self._unshown = max(self._unshown - 1, 0)

    async def _report_frames(self, on_frame: Callable[[Frame], None]) -> None:
        shown: dict[int, Row] = {}
        last = None
        while True:
            self._changed.clear()
            self._unreported_bytes, started = 0, time.thread_time()
            if self._unshown < _FRAMES_AHEAD and (frame := self.screen.frame(shown)) != last:
                self._unshown += 1
                last = replace(frame, changed=())
                on_frame(frame)
            cost = time.thread_time() - started
            await self._changed.wait()
            if self._unreported_bytes > _FLOOD_BYTES:
                # A frame of many colours costs the window as much again.
                await asyncio.sleep(min(max(_FLOOD_PAUSE_SECS, 2 * cost), _LONGEST_PAUSE_SECS))
            deadline = time.monotonic() + _MID_UPDATE_SECS
            while self.screen.is_mid_update and time.monotonic() < deadline:
                await asyncio.sleep(0.005)

    def _type(self, data: bytes) -> None:
        if data:
            self.screen.clear_selection()
            self.screen.scroll_to(None)
            self._on_user_input(data)
            self.pty.write(data)

    def _reply(self, data: bytes) -> None:
        # A program may ask for ever, and never read.
        if self.pty.backlog < _BACKLOG_BYTES:
            self.pty.write(data)

    def _receive(self, output: bytes) -> None:
        self.screen.feed(output)
        self._unreported_bytes += len(output)
        self._changed.set()
        self._on_output(output)


def _within_limits(columns: int, rows: int) -> tuple[int, int]:
    return max(2, min(columns, _LARGEST)), max(1, min(rows, _LARGEST))
