"""What a log view shows: a log's rows, with some stretches folded into gaps.

Places are always rows of the whole log, so they stay valid when it grows or a gap opens. A gap
takes the place of its first row. An *ordinal* counts only what is shown.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from muxdesk.conversation.outputs import LineRange
from muxdesk.logs.reader import LogReader
from muxdesk.ui.inspector.log.line_set import LineSet

GAP_STEP_LINES = 20


class Gap(NamedTuple):
    rows: range
    first_line: int
    last_line: int

    @property
    def lines(self) -> int:
        return self.last_line - self.first_line + 1

    @property
    def opens_at_once(self) -> bool:
        return self.lines <= 3 * GAP_STEP_LINES


class LogDocument:
    def __init__(self, reader: LogReader) -> None:
        self.reader = reader
        # The lines that the model saw.
        self.kept = LineSet()
        self.folded = False
        self._opened: list[LineRange] = []
        self._first_rows: dict[int, int] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been indexed since, and any change to `kept` or `folded`."""
        self.extent = self.reader.extent
        shown = LineSet([*self.kept.ranges, *self._opened])
        self._gaps = [
            Gap(range(self.row_of_line(first), self.row_of_line(last + 1)), first, last)
            for first, last in (shown.missing(self.extent.lines) if self.folded else ())
        ]
        self._starts = [gap.rows.start for gap in self._gaps]
        self._hidden = list(accumulate((len(gap.rows) - 1 for gap in self._gaps), initial=0))
        self._ordinals = [a - b for a, b in zip(self._starts, self._hidden, strict=False)]
        self.count = self.extent.rows - self._hidden[-1]

    def fold(self, folded: bool) -> None:
        self.folded = folded
        self._opened.clear()
        self.refresh()

    def open_gap(self, gap: Gap, *, whole: bool = False) -> None:
        """Show the gap's lines, or of a long one those next to what is already shown."""
        first, last = gap.first_line, gap.last_line
        if whole or gap.opens_at_once:
            self._opened.append((first, last))
        else:
            self._opened += [(first, first + GAP_STEP_LINES - 1), (last - GAP_STEP_LINES + 1, last)]
        self.refresh()

    def uncover(self, row: int) -> None:
        if self.gap_at(row):
            line = self.reader.row(row).line
            self._opened.append((max(line - 2, 1), line + 2))
            self.refresh()

    def row_of_line(self, line: int) -> int:
        if line > self.extent.lines:
            return self.extent.rows
        if line not in self._first_rows:
            self._first_rows[line] = self.reader.row_of_line(line)
        return self._first_rows[line]

    def gap_at(self, row: int) -> Gap | None:
        place = bisect_right(self._starts, row) - 1
        return self._gaps[place] if place >= 0 and row in self._gaps[place].rows else None

    def ordinal(self, row: int) -> int:
        passed = bisect_right(self._starts, row)
        return self._ordinals[passed - 1] if self.gap_at(row) else row - self._hidden[passed]

    def row_at(self, ordinal: int) -> int:
        """Clamped to what there is."""
        ordinal = max(min(ordinal, self.count - 1), 0)
        return ordinal + self._hidden[bisect_right(self._ordinals, ordinal - 1)]

    def step(self, row: int, by: int) -> int:
        return self.row_at(self.ordinal(row) + by)

    def shown_between(self, first: int, last: int) -> Iterator[range]:
        """The unfolded stretches of rows, from one row to another inclusive."""
        for gap in self._gaps:
            if gap.rows.stop > first and gap.rows.start <= last:
                if first < gap.rows.start:
                    yield range(first, gap.rows.start)
                first = gap.rows.stop
        if first <= last:
            yield range(first, last + 1)
