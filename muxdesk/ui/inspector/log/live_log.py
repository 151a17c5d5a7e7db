"""Keeps the index of a log file up to date while someone looks at it."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.logs.reader import LogReader
from muxdesk.ui.inspector.log.worker import Pause, Worker

_BUSY_MS = 50
_QUIET_MS = 250
# Indexed on the UI thread, so that the next paint has a screenful.
_BLOCKS_AT_ONCE = 8


class LiveLog(QObject):
    grew = Signal()
    # The file was deleted or cut short, so the index no longer describes it.
    lost = Signal()

    def __init__(self, path: Path, parent: QObject) -> None:
        self.reader = LogReader.open(path)
        _index_a_little(self.reader)
        super().__init__(parent)
        self.path = path
        self._announced = self.reader.extent
        self._indexer = Worker(self)
        self._indexer.failed.connect(self.lost)
        self._timer = QTimer(self, interval=_BUSY_MS)
        self._timer.timeout.connect(self._look)

    @property
    def indexed_share(self) -> float:
        size = self.reader.current_size()
        return min(self._announced.size / size, 1.0) if size else 1.0

    def watch(self, watching: bool) -> None:
        if watching:
            self._timer.start(0)
        else:
            self._timer.stop()

    def catch_up(self) -> None:
        """Take in new output now, rather than at the next look."""
        if not self._indexer.busy:
            # The next look reports a file that cannot be read.
            with suppress(MuxdeskError):
                _index_a_little(self.reader)
        self._announce()

    def close(self) -> None:
        self._timer.stop()
        self._indexer.cancel()
        self.deleteLater()

    def _look(self) -> None:
        reader, extent = self.reader, self.reader.extent
        size = reader.current_size()
        if size < extent.size or not self.path.exists():
            self._timer.stop()
            self.lost.emit()
            return
        if size > extent.size and not self._indexer.busy:
            self._indexer.start(lambda pause: _index(reader, pause))
        self._timer.setInterval(_BUSY_MS if size > self._announced.size else _QUIET_MS)
        self._announce()

    def _announce(self) -> None:
        if (extent := self.reader.extent) != self._announced:
            self._announced = extent
            self.grew.emit()


def _index_a_little(reader: LogReader) -> None:
    for _ in range(_BLOCKS_AT_ONCE):
        reader.index_more()


def _index(reader: LogReader, pause: Pause) -> None:
    while reader.index_more():
        pause()
