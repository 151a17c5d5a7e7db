"""Where a view gets its rows: from a text that the window holds, or from the service."""

from collections.abc import Iterable
from itertools import chain, groupby, islice
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.client import ServiceStoppedError
from muxdesk.protocol.log_rows import Extent, LogReader, ShownRow, shown_rows
from muxdesk.protocol.logs import LogPart, RowRange, StoredLog
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.latest_call import LatestCall

_BUSY_MS = 50
_QUIET_MS = 250
# All that is likely to happen to the log of a command that has ended is its deletion.
_ENDED_MS = 1000
_CACHED_ROWS = 4000


class TextRows:
    """It may be made on any thread."""

    is_open = True

    def __init__(self, text: str) -> None:
        self.subject = text.encode(errors="replace")
        self._reader = LogReader.of_bytes(self.subject)
        self.extent = self._reader.extent
        self._rows: dict[int, ShownRow] = {}

    def row(self, index: int) -> ShownRow | None:
        if index not in self._rows:
            self._rows.update(shown_rows(self._reader, index, index + 1))
        return self._rows.get(index)

    def row_of_line(self, line: int) -> int:
        return self._reader.row_of_line(line)

    def look_at(self, needed: list[range], ahead: list[range]) -> None:
        """All of it is here already."""


class LogRows(QObject):
    """A cache of a log's rows. It never waits: what it lacks is None until `arrived`.

    One read is under way at a time, so a view that moves fast skips what it has passed.
    """

    asking = Signal()
    arrived = Signal()
    # The index that the rows came from no longer describes the file.
    cut_short = Signal()
    # With a MuxdeskError if the file cannot be read, or None if it is gone.
    lost = Signal(object)

    def __init__(
        self, bridge: Bridge, log_id: str, parent: QObject, *, is_file: bool = False
    ) -> None:
        super().__init__(parent)
        self._bridge, self._log_id, self._is_file = bridge, log_id, is_file
        self.extent = Extent()
        self.path: Path | None = None
        self.indexed_share = 0.0
        self.is_running = False
        # Least recently used first.
        self._rows: dict[int, ShownRow] = {}
        self._first_rows: dict[int, int] = {}
        self._needed: list[range] = []
        self._ahead: list[range] = []
        self._wanted_lines: set[int] = set()
        self._is_due = False
        self._call = LatestCall(bridge, self, self._on_failed)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._ask)
        self._poll = QTimer(self, interval=_QUIET_MS)
        self._poll.timeout.connect(self.catch_up)
        self.catch_up()

    @property
    def is_open(self) -> bool:
        return self.path is not None

    @property
    def subject(self) -> StoredLog:
        return StoredLog(self._log_id, self.extent, self._is_file)

    def row(self, index: int) -> ShownRow | None:
        if found := self._rows.pop(index, None):
            self._rows[index] = found
        return found

    def row_of_line(self, line: int) -> int | None:
        """The line's first row, or the number of rows if the log is not that long."""
        if line > self.extent.lines:
            return self.extent.rows
        if line <= 1 or self.extent.rows == self.extent.lines:
            return max(line - 1, 0)
        if line not in self._first_rows:
            self._wanted_lines.add(line)
            self._soon.start()
        return self._first_rows.get(line)

    def look_at(self, needed: list[range], ahead: list[range]) -> None:
        """Once a row of `needed` is missing, those of `ahead` are fetched with it."""
        self._needed, self._ahead = needed, ahead
        self._soon.start()

    def watch(self, watching: bool) -> None:
        if watching:
            self._poll.start()
            self.catch_up()
        else:
            self._poll.stop()

    def catch_up(self) -> None:
        """Ask for new output now, rather than at the next look."""
        self._is_due = True
        self._soon.start()

    def close(self) -> None:
        self._poll.stop()
        self._soon.timeout.disconnect()
        self._call.cancel()
        self.deleteLater()

    def _ask(self) -> None:
        count = self.extent.rows
        lacks_rows = any(row < count and row not in self._rows for row in chain(*self._needed))
        if self._call.busy or not (self._is_due or lacks_rows or self._wanted_lines):
            return
        self._is_due = False
        # The last row may have been half written.
        wanted = chain(*self._needed, *self._ahead)
        rows = _ranges({row for row in wanted if row >= count - 1 or not self.row(row)})
        # A view at the end moves on with it, and should not need a second round trip.
        is_at_end = any(count - 1 in each for each in self._needed)
        tail = sum(map(len, self._needed)) if is_at_end else 0
        lines = tuple(sorted(self._wanted_lines))
        work = self._bridge.service.logs.read(self.subject, rows, lines, tail)
        self._call.start(work, self._take)
        self.asking.emit()

    def _on_failed(self, error: MuxdeskError) -> None:
        if isinstance(error, ServiceStoppedError):
            # The call waits for the next service.
            self.catch_up()
        else:
            self.lost.emit(error)

    def _take(self, part: LogPart | None) -> None:
        if part is None:
            self.lost.emit(None)
            return
        if part.extent.size < self.extent.size:
            self.cut_short.emit()
            return
        grew = part.extent != self.extent
        has_more = part.first_row_of_line or not part.rows.keys() <= self._rows.keys()
        is_news = grew or has_more or not self.is_open
        if grew:
            self._rows.pop(self.extent.rows - 1, None)
        self.path, self.extent = part.path, part.extent
        self.indexed_share = min(part.extent.size / part.file_size, 1) if part.file_size else 1
        self._rows |= part.rows
        for row in list(islice(self._rows, max(len(self._rows) - _CACHED_ROWS, 0))):
            del self._rows[row]
        self._first_rows |= part.first_row_of_line
        self._wanted_lines.difference_update(part.first_row_of_line)
        self._poll.setInterval(_BUSY_MS if grew else _QUIET_MS if self.is_running else _ENDED_MS)
        if is_news:
            self.arrived.emit()
        self._ask()


RowSource = TextRows | LogRows


def _ranges(rows: Iterable[int]) -> tuple[RowRange, ...]:
    runs = groupby(enumerate(sorted(rows)), lambda each: each[1] - each[0])
    return tuple((run[0][1], run[-1][1] + 1) for run in (list(group) for _, group in runs))
