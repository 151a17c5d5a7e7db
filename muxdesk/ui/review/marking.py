"""What is selected in a diff: whole lines or a stretch of text, in one file and on one side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from muxdesk.protocol.comments import QUOTED_CHARS, Comment
from muxdesk.ui.review.section import Line, Row, Section, Side, shown_text

WHOLE_LINE = (0, 1 << 30)


class Spot(NamedTuple):
    row: int
    offset: int = 0


@dataclass
class Marking:
    section: Section
    anchor: Spot
    caret: Spot
    side: Side = "new"
    by_line: bool = True

    @classmethod
    def of_row(cls, section: Section, row: int, side: Side = "new") -> "Marking":
        return cls(section, Spot(row), Spot(row), side)

    @property
    def row(self) -> Row:
        return self.section.rows[self.caret.row]

    def stretch(self, row: int) -> tuple[int, int] | None:
        first, last = sorted((self.anchor, self.caret))
        if not first.row <= row <= last.row:
            return None
        start = first.offset if row == first.row else 0
        end = last.offset if row == last.row else WHOLE_LINE[1]
        return WHOLE_LINE if self.by_line else (start, end)

    def lines(self) -> Iterator[tuple[int, Line, Side]]:
        """Side by side, the other side's lines are not part of it."""
        first, last = sorted((self.anchor.row, self.caret.row))
        for row in range(first, last + 1):
            if isinstance(line := self.section.rows[row], Line):
                if not self.section.is_split(line):
                    yield row, line, line.nearest("new")
                elif first == last or line.on(self.side) is not None:
                    yield row, line, line.nearest(self.side)

    def text(self) -> str:
        """With nothing selected, the caret's line."""
        texts = []
        for row, line, side in self.lines():
            text, stretch = self.section.text(line, side), self.stretch(row) or WHOLE_LINE
            is_whole = stretch == WHOLE_LINE or self.anchor == self.caret
            texts.append(text if is_whole else shown_text(text).text[slice(*stretch)])
        return "\n".join(texts)

    def take_word(self) -> None:
        (row, start), text = self.caret, shown_text(self.text()).text
        end = start
        while start and f"_{text[start - 1]}".isidentifier():
            start -= 1
        while end < len(text) and f"_{text[end]}".isidentifier():
            end += 1
        self.anchor, self.caret = Spot(row, start), Spot(row, end)

    def new_comment(self) -> Comment | None:
        if not (lines := [(line, side) for _, line, side in self.lines()]):
            return None
        kept = [line.new or 0 for line, side in lines if side == "new" or not line.block]
        numbers = kept or [line.old or 0 for line, _ in lines]
        quote = "\n".join(self.section.marked(line, side)[:QUOTED_CHARS] for line, side in lines)
        entry, first, last = self.section.entry, numbers[0] + 1, numbers[-1] + 1
        return Comment(entry.path, first, last, not kept, quote, is_private=entry.ignored)

    def follow(self, moved: Callable[[int], int]) -> None:
        """After the section's rows were made again."""
        self.anchor = self.anchor._replace(row=moved(self.anchor.row))
        self.caret = self.caret._replace(row=moved(self.caret.row))
