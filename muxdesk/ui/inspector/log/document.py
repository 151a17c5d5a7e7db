"""What a log view shows: a log's rows, with some stretches folded into gaps.

Places are always rows of the whole log, so they stay valid when it grows or a gap opens. A gap
takes the place of its first row. An *ordinal* counts only what is shown.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from muxdesk.conversation.outputs import LineRange
from muxdesk.ui.inspector.log.line_set import LineSet
from muxdesk.ui.inspector.log.sources import RowSource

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
    def __init__(self, source: RowSource) -> None:
        self.source = source
        # The lines that the model saw.
        self.kept = LineSet()
        self.folded = False
        self._opened: list[LineRange] = []
        self.refresh()

    def refresh(self) -> None:
        """Take in what has arrived since, and any change to `kept` or `folded`.

        It stays as it was, and is not `is_current`, until it is known where each gap lies.
        """
        source, shown = self.source, LineSet([*self.kept.ranges, *self._opened])
        missing = shown.missing(source.extent.lines) if self.folded else []
        gaps = []
        for first, last in missing:
            start, stop = source.row_of_line(first), source.row_of_line(last + 1)
            if start is not None and stop is not None:
                gaps.append(Gap(range(start, stop), first, last))
        self.is_current = len(gaps) == len(missing)
        if not self.is_current:
            return
        self.extent, self._gaps = source.extent, gaps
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

    def uncover(self, row: int) -> bool:
        """False until enough has arrived for the row to be shown."""
        found = self.source.row(row)
        if found and self.is_current and self.gap_at(row):
            self._opened.append((max(found.line - 2, 1), found.line + 2))
            self.refresh()
        return found is not None and self.is_current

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

    def around(self, row: int, before: int, after: int) -> list[range]:
        """So many shown rows on each side of one, also past the end, where the log may grow."""
        beyond = range(self.extent.rows, self.extent.rows + self.ordinal(row) + after - self.count)
        last = min(self.step(row, after), self.extent.rows - 1)
        return [*self.shown_between(self.step(row, -before), last), beyond]
