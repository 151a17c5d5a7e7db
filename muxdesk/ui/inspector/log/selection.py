"""A selection in a log, and its text for the clipboard or the chat."""

from collections.abc import Iterator
from typing import NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Attachment
from muxdesk.logs.reader import Row
from muxdesk.logs.search import row_text
from muxdesk.ui.inspector.log.document import LogDocument

MAX_COPY_BYTES = 16 * 1024 * 1024
MAX_SEND_BYTES = 256 * 1024
# A column past the end of any row.
ROW_END = 1_000_000


class Place(NamedTuple):
    row: int = 0
    column: int = 0


class Selection(NamedTuple):
    anchor: Place = Place()
    caret: Place = Place()

    @property
    def start(self) -> Place:
        return min(self)

    @property
    def end(self) -> Place:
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


class Excerpt:
    """The selected rows that are not folded away. Once made, it may be read on any thread."""

    def __init__(self, document: LogDocument, selection: Selection) -> None:
        self._reader = document.reader
        self._selection = selection
        self._stretches = list(document.shown_between(selection.start.row, selection.last_row))
        offset = self._reader.offset_of_row
        self.size = sum(offset(rows.stop) - offset(rows.start) for rows in self._stretches)

    def plain_pieces(self) -> Iterator[str]:
        if self.size > MAX_COPY_BYTES:
            raise MuxdeskError("That is more than 16 MiB. Select less, or save the log to a file.")
        for index, row in self._rows():
            first, last = self._selection.columns(index) or (0, ROW_END)
            fed = row.ends_line and index < self._selection.end.row
            yield row_text(row)[first:last] + "\n" * fed

    def attachment(self, log_id: str) -> Attachment:
        """Whole lines with their numbers, so that the model can ask for their neighbours."""
        if self.size > MAX_SEND_BYTES:
            raise MuxdeskError("That is more than 256 KiB, too much for a message. Select less.")
        lines: dict[int, str] = {}
        for _, row in self._rows():
            before = lines.get(row.line, "" if row.starts_line else "…")
            lines[row.line] = before + row_text(row)
        if not lines:
            raise MuxdeskError("Select some lines first. Open a gap to select the lines in it.")
        first, last = min(lines), max(lines)
        where = f"Line {first}" if first == last else f"Lines {first}–{last}"
        text = "\n".join(f"{number}| {text}" for number, text in lines.items())
        return Attachment(f"{where} of {log_id}", text)

    def _rows(self) -> Iterator[tuple[int, Row]]:
        for rows in self._stretches:
            yield from zip(rows, self._reader.rows(rows.start, rows.stop), strict=False)
