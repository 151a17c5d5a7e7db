"""Has the service find and count the matches in a log, and remembers where they are."""

from array import array
from bisect import bisect_left, bisect_right

from PySide6.QtCore import QObject, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.logs import ErrorSearch, LogSearch
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.latest_call import LatestCall
from muxdesk.ui.inspector.log.sources import RowSource, TextRows

# Counting stops here. Stepping from match to match does not.
MAX_COUNTED = 100_000


class Finder(QObject):
    # The row of the next match, or None if the log has none.
    found = Signal(object)
    counted = Signal()
    failed = Signal(str)

    def __init__(self, bridge: Bridge, parent: QObject) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self._counter = LatestCall(bridge, self, self._on_failed)
        self._seeker = LatestCall(bridge, self, self._on_failed)
        self.search(TextRows(""), None)

    @property
    def seeking(self) -> bool:
        return self._seeker.busy

    def search(self, source: RowSource, query: LogSearch | None) -> None:
        self._counter.cancel()
        self._seeker.cancel()
        self._source, self.query = source, query
        self.rows = array("q")
        # It stays False while a count merely keeps up with new output.
        self.counting = query is not None
        self._searched, self._searched_size = 0, -1
        self.catch_up()
        self.counted.emit()

    def catch_up(self) -> None:
        """Count on, into what the log has gained. The next match comes first: the user waits."""
        query, rows, extent = self.query, self.rows, self._source.extent
        if query is None or self._counter.busy or self.seeking or len(rows) >= MAX_COUNTED:
            return
        if extent.size == self._searched_size:
            return
        # The last row may have been half written.
        first = max(self._searched - 1, 0)
        settled = bisect_left(rows, first)

        def take(answer: tuple[list[int], int]) -> None:
            found, self._searched = answer
            rows[settled:] = array("q", found)
            if self._searched == extent.rows:
                self._searched_size = extent.size
            self.counting = self._searched < extent.rows and len(rows) < MAX_COUNTED
            self.catch_up()
            self.counted.emit()

        logs, most = self._bridge.service.logs, MAX_COUNTED - settled
        self._counter.start(
            logs.count(self._source.subject, query, (first, extent.rows), most), take
        )

    def seek(self, start: int, step: int, other: ErrorSearch | None = None) -> None:
        """Look from row `start` on for a match of the query, or of another search."""
        wanted, rows = other or self.query, self.rows
        if wanted is None:
            return
        if other is None and self._knows_all():
            self._seeker.cancel()
            place = bisect_left(rows, start) if step > 0 else bisect_right(rows, start) - 1
            self.found.emit(rows[place % len(rows)] if rows else None)
        else:
            work = self._bridge.service.logs.next_match(self._source.subject, wanted, start, step)
            self._seeker.start(work, self._on_found)

    def number_of(self, row: int) -> int | None:
        """Which match this row is, from 1."""
        place = bisect_left(self.rows, row)
        return place + 1 if place < len(self.rows) and self.rows[place] == row else None

    def _knows_all(self) -> bool:
        is_current = self._source.is_open and self._searched_size == self._source.extent.size
        return is_current and len(self.rows) < MAX_COUNTED

    def _on_found(self, row: int | None) -> None:
        self.catch_up()
        self.found.emit(row)

    def _on_failed(self, error: MuxdeskError) -> None:
        self.search(self._source, None)
        self.failed.emit(str(error))
