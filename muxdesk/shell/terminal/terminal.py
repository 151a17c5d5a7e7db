"""A process and its screen, which clients can watch and type into."""

import asyncio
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
_FLOOD_PAUSE_S = 1 / 40
# How long a program may keep the screen from being shown while it draws.
_MID_UPDATE_S = 0.2
_LARGEST = 1000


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
        self._watchers: dict[str, tuple[asyncio.Event, asyncio.Semaphore]] = {}
        self._received = 0
        self.screen = Screen(*_within_limits(columns, rows), self._reply)
        self.pty = Pty(order, *self.screen.size, self._receive, on_change)

    def resize(self, columns: int, rows: int) -> None:
        if (size := _within_limits(columns, rows)) != self.screen.size:
            self.screen.resize(*size)
            self.pty.resize(*size)
            self._wake()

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
        self._wake()

    def find(self, needle: str, older: bool) -> Found:
        self._wake()
        return self.screen.find(needle, older)

    async def watch(self, watcher: str, on_frame: Callable[[Frame], None]) -> None:
        """Reports the view, and then its changes, until cancelled. Each needs an `acknowledge`."""
        changed, credit = asyncio.Event(), asyncio.Semaphore(_FRAMES_AHEAD)
        self._watchers[watcher] = changed, credit
        shown: dict[int, Row] = {}
        last = None
        try:
            while True:
                await credit.acquire()
                changed.clear()
                received = self._received
                frame = self.screen.frame(shown)
                if frame == last:
                    credit.release()
                else:
                    on_frame(frame)
                last = replace(frame, changed=())
                await changed.wait()
                if self._received - received > _FLOOD_BYTES:
                    await asyncio.sleep(_FLOOD_PAUSE_S)
                for _ in range(20):
                    if self.screen.is_mid_update:
                        await asyncio.sleep(_MID_UPDATE_S / 20)
        finally:
            del self._watchers[watcher]

    def acknowledge(self, watcher: str) -> None:
        if watcher in self._watchers:
            self._watchers[watcher][1].release()

    def _type(self, data: bytes) -> None:
        if data:
            self.screen.clear_selection()
            self.screen.scroll_to(None)
            self._on_user_input(data)
            self.pty.write(data)

    def _reply(self, data: bytes) -> None:
        self.pty.write(data)

    def _receive(self, output: bytes) -> None:
        self.screen.feed(output)
        self._received += len(output)
        self._wake()
        self._on_output(output)

    def _wake(self) -> None:
        for changed, _ in self._watchers.values():
            changed.set()


def _within_limits(columns: int, rows: int) -> tuple[int, int]:
    return max(2, min(columns, _LARGEST)), max(1, min(rows, _LARGEST))
