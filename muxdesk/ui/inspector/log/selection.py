"""A selection in a log."""

from typing import NamedTuple

from muxdesk.protocol.logs import Excerpt
from muxdesk.ui.inspector.log.document import LogDocument

# A column past the end of any row.
ROW_END = 1_000_000


class TextPosition(NamedTuple):
    row: int = 0
    column: int = 0


class Selection(NamedTuple):
    anchor: TextPosition = TextPosition()
    caret: TextPosition = TextPosition()

    @property
    def start(self) -> TextPosition:
        return min(self)

    @property
    def end(self) -> TextPosition:
        return max(self)

    @property
    def is_empty(self) -> bool:
        return self.anchor == self.caret

    @property
    def last_row(self) -> int:
        """A selection that ends where a row begins holds none of that row."""
        return self.end.row - (self.end.column == 0 and self.end.row > self.start.row)

    def columns(self, row: int) -> tuple[int, int] | None:
        if self.is_empty or not self.start.row <= row <= self.last_row:
            return None
        first = self.start.column if row == self.start.row else 0
        return first, self.end.column if row == self.end.row else ROW_END

    def excerpt(self, document: LogDocument) -> Excerpt:
        shown = document.shown_between(self.start.row, self.last_row)
        return Excerpt(
            tuple((rows.start, rows.stop) for rows in shown), (*self.start,), (*self.end,)
        )
