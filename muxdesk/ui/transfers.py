"""Moves a file between this machine and the service, with progress and a way to cancel."""

import os
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import shiboken6
from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import replacing
from muxdesk.protocol.client import in_thread
from muxdesk.protocol.files import Sink, Source
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.toast import Toast, Toasts

T = TypeVar("T")
_QUIET_MS = 700


class Transfer(QObject):
    """For one file. If that takes a while, a toast shows how far it is."""

    def __init__(self, bridge: Bridge, parent: QWidget, path: str) -> None:
        super().__init__(parent.window())
        self._bridge, self._window, self._path = bridge, parent.window(), Path(path)
        self._title, self._progress, self._done = "", "", 0
        self._toast: Toast | None = None

    def save(
        self, call: Callable[[Sink], Awaitable[T]], then: Callable[[T], object], size: int = 0
    ) -> None:
        """A failure or a cancel leaves any file that was there as it was."""

        async def work() -> T:
            async def write(piece: bytes) -> None:
                self._advance(await in_thread(partial(file.write, piece)), size)

            try:
                with ExitStack() as unfinished:
                    file = unfinished.enter_context(replacing(self._path))
                    result = await call(write)
                    await in_thread(unfinished.pop_all().close)
            except OSError as error:
                problem = f"Cannot save {self._path}: {error.strerror}. Choose another place."
                raise MuxdeskError(problem) from error
            return result

        self.run("Saving", work(), then)

    def load(self, call: Callable[[Source], Awaitable[T]], then: Callable[[T], object]) -> None:
        async def work() -> T:
            async def read(count: int) -> bytes:
                piece = await in_thread(partial(file.read, count))
                self._advance(len(piece), os.fstat(file.fileno()).st_size)
                return piece

            try:
                with await in_thread(lambda: self._path.open("rb")) as file:
                    return await call(read)
            except OSError as error:
                raise MuxdeskError(f"Cannot read {self._path}: {error.strerror}.") from error

        self.run("Reading", work(), then)

    def run(self, verb: str, work: Coroutine[Any, Any, T], then: Callable[[T], object]) -> None:
        def show() -> None:
            if toasts := self._window.findChild(Toasts):
                self._toast = toasts.show(self._title, action=("Cancel", future.cancel))
                self.say(self._progress or self._title)

        def end(_: object) -> None:
            if self._toast and shiboken6.isValid(self._toast):
                self._toast.dismiss()
            timer.stop()
            self.deleteLater()

        self._title = f"{verb} {self._path.name}"
        timer = QTimer(self, singleShot=True)
        timer.timeout.connect(show)
        timer.start(_QUIET_MS)
        future = self._bridge.run(work, then, owner=self._window)
        future.add_done_callback(end)

    def _advance(self, count: int, size: int) -> None:
        """An export's size is not known until its end."""
        self._done += count
        total = f" of {format_bytes(size)}" if size >= self._done and size else ""
        self.say(f"{self._title}: {format_bytes(self._done)}{total}")

    def say(self, progress: str) -> None:
        self._progress = progress
        if self._toast and shiboken6.isValid(self._toast):
            self._toast.show_progress(progress)
