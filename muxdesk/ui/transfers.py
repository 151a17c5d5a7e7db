"""Moves a file between this machine and the service, with progress and a way to cancel."""

import os
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QProgressDialog, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import replacing
from muxdesk.protocol.client import in_thread
from muxdesk.protocol.files import Sink, Source
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import Label

T = TypeVar("T")
_QUIET_MS = 700


class Transfer(QProgressDialog):
    """For one file. It shows only if that takes a while, and the window stays usable."""

    def __init__(self, bridge: Bridge, parent: QWidget, path: str) -> None:
        super().__init__(parent.window(), autoReset=False)
        self.setMinimumWidth(360)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        # Or Qt would show it by its own clock.
        self.reset()
        self._bridge, self._path, self._done = bridge, Path(path), 0
        self.setLabel(Label(self._path.name, wrap=True))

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

        self._run("Saving", work(), then)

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

        self._run("Reading", work(), then)

    def _run(self, title: str, work: Coroutine[Any, Any, T], then: Callable[[T], object]) -> None:
        self.setWindowTitle(title)
        self.setRange(0, 0)
        QTimer.singleShot(_QUIET_MS, self, self.show)
        future = self._bridge.run(work, then, owner=self.parent())
        future.add_done_callback(lambda _: self.deleteLater())
        self.canceled.connect(future.cancel)

    def _advance(self, count: int, size: int) -> None:
        """Without a size, the bar only shows that something is happening."""
        self._done += count
        if size and not self.wasCanceled():
            self.setMaximum(100)
            self.setValue(min(100, 100 * self._done // size))
        self.setLabelText(f"{self._path.name}: {format_bytes(self._done)}")
