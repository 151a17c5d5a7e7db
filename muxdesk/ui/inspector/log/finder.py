"""Finds and counts matches in a log without holding up the window."""

import time
from array import array
from bisect import bisect_left, bisect_right
from itertools import islice

from PySide6.QtCore import QObject, QTimer, Signal

from muxdesk.base.query import Query
from muxdesk.logs.reader import LogReader
from muxdesk.logs.search import Matcher, matching_rows, next_match
from muxdesk.ui.inspector.log.worker import Pause, Worker

# Counting stops here. Stepping from match to match does not.
MAX_COUNTED = 100_000
_PROGRESS_MS = 100
_WAIT_SECS = 0.01


class Finder(QObject):
    # The row of the next match, or None if the log has none.
    found = Signal(object)
    counted = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.query: Query | None = None
        self.rows = array("q")
        self._reader = LogReader.of_bytes(b"")
        self._searched = 0
        self._searched_size = 0
        self._counter = Worker(self)
        self._seeker = Worker(self)
        self._counter.failed.connect(self._on_failed)
        self._seeker.failed.connect(self._on_failed)
        self._progress = QTimer(self, interval=_PROGRESS_MS)
        self._progress.timeout.connect(self.counted)

    @property
    def counting(self) -> bool:
        return self._counter.busy

    def search(self, reader: LogReader, query: Query | None) -> None:
        self._counter.cancel()
        self._seeker.cancel()
        self._progress.stop()
        self._reader, self.query = reader, query
        self.rows = array("q")
        self._searched = self._searched_size = 0
        self.catch_up()
        self.counted.emit()

    def catch_up(self) -> None:
        """Count in what the log has gained."""
        reader, query, rows, extent = self._reader, self.query, self.rows, self._reader.extent
        if query is None or self.counting or len(rows) >= MAX_COUNTED:
            return
        if extent.size == self._searched_size:
            return
        # The last row may have been half written.
        wanted = range(max(self._searched - 1, 0), extent.rows)
        del rows[bisect_left(rows, wanted.start) :]
        self._searched, self._searched_size = extent.rows, extent.size
        seeker = self._seeker

        def count(pause: Pause) -> None:
            def give_way() -> None:
                """The user waits for the next match, and not for the count."""
                pause()
                while seeker.busy:
                    time.sleep(_WAIT_SECS)
                    pause()

            found = matching_rows(reader, query, wanted, give_way)
            for row in islice(found, MAX_COUNTED - len(rows)):
                rows.append(row)

        self._counter.start(count, self._on_counted)
        self._progress.start()

    def seek(self, start: int, step: int, matcher: Matcher | None = None) -> None:
        """Look from row `start` on for a match of the query, or of another matcher."""
        reader, wanted = self._reader, matcher or self.query
        if wanted is None:
            return
        if matcher is None and self._knows_all():
            self._seeker.cancel()
            rows = self.rows
            place = bisect_left(rows, start) if step > 0 else bisect_right(rows, start) - 1
            self.found.emit(rows[place % len(rows)] if rows else None)
        else:
            self._seeker.start(
                lambda pause: next_match(reader, wanted, start, step, pause), self.found.emit
            )

    def number_of(self, row: int) -> int | None:
        """Which match this row is, from 1."""
        place = bisect_left(self.rows, row)
        return place + 1 if place < len(self.rows) and self.rows[place] == row else None

    def _knows_all(self) -> bool:
        is_current = self._searched_size == self._reader.extent.size
        return is_current and not self.counting and len(self.rows) < MAX_COUNTED

    def _on_counted(self, _: None) -> None:
        self._progress.stop()
        self.catch_up()
        self.counted.emit()

    def _on_failed(self, problem: str) -> None:
        self.search(self._reader, None)
        self.failed.emit(problem)
