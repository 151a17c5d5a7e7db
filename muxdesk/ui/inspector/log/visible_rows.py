"""Which rows of a document are on screen.

Only those rows are ever measured, so the top is a row and a wrapped part of it, never a pixel.
"""

from collections.abc import Iterator
from typing import NamedTuple

from muxdesk.ui.inspector.log.document import Gap, LogDocument
from muxdesk.ui.inspector.log.row_layout import RowLayout, RowLayouts


class Position(NamedTuple):
    row: int = 0
    part: int = 0


class ScreenRow(NamedTuple):
    row: int
    # The line of the screen at which it starts.
    line: int
    content: RowLayout | Gap


class VisibleRows:
    def __init__(self, document: LogDocument) -> None:
        self.document = document
        self.layouts = RowLayouts(document.source, None)
        self.top = Position()
        # Whole lines of text that fit.
        self.lines = 1

    def height(self, row: int) -> int:
        if self.layouts.wrap_width is None or self.document.gap_at(row):
            return 1
        return self.layouts[row].height if self.document.source.row(row) else 1

    def rows(self, top: Position | None = None) -> Iterator[tuple[int, int]]:
        """Each row in view, with the line of the screen at which it starts."""
        top = top or self.top
        line = -top.part
        for ordinal in range(self.document.ordinal(top.row), self.document.count):
            if line > self.lines:
                return
            row = self.document.row_at(ordinal)
            yield row, line
            line += self.height(row)

    def screen(self, top: Position | None = None) -> list[ScreenRow] | None:
        """None until all of its rows have arrived."""
        document, found = self.document, []
        for row, line in self.rows(top):
            gap = document.gap_at(row)
            if not gap and not document.source.row(row):
                return None
            found.append(ScreenRow(row, line, gap or self.layouts[row]))
        return found

    def end(self) -> Position:
        """The top that puts the last line at the bottom."""
        last = self.document.row_at(self.document.count)
        return self.moved(Position(last, self.height(last) - 1), 1 - self.lines)

    def moved(self, position: Position, lines: int) -> Position:
        document = self.document
        if self.layouts.wrap_width is None:
            return Position(document.step(position.row, lines))
        row, part = position.row, position.part + lines
        while part < 0 and row > 0:
            row = document.step(row, -1)
            part += self.height(row)
        while part >= self.height(row) and (following := document.step(row, 1)) != row:
            part -= self.height(row)
            row = following
        return Position(row, max(min(part, self.height(row) - 1), 0))

    def scroll_to(self, position: Position) -> None:
        row = self.document.step(position.row, 0)
        self.top = min(Position(row, min(position.part, self.height(row) - 1)), self.end())

    def reveal(self, position: Position, *, centre: bool) -> None:
        if self.top <= position <= self.moved(self.top, self.lines - 1):
            return
        above = self.lines // 3 if centre else 0 if position < self.top else self.lines - 1
        self.scroll_to(self.moved(position, -above))
