"""Tables, one block a row. Columns are sized by their content, and a wide table scrolls."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QRectF

from muxdesk.ui.markdown.styled import EAST_ASIAN, PIECE_CHARS, Styled
from muxdesk.ui.transcript.blocks.block import Block, Frames
from muxdesk.ui.transcript.paint.look import Face, Look
from muxdesk.ui.transcript.paint.sheet import Sheet
from muxdesk.ui.transcript.paint.sideways import Sideways
from muxdesk.ui.transcript.paint.text_box import Lettering, TextBox

if TYPE_CHECKING:
    from muxdesk.ui.markdown.typesetter import Typesetting

Cells = tuple[str, ...]
# Below these rows, a cell is measured only if it has more characters than those above it.
MEASURED_ROWS = 30
# Past this many, the remaining cells share the last column.
MAX_COLUMNS = 64
_PADDING = 10
# Text wraps no narrower than the first. Only a word wider than the second is ever broken.
_LEAST_WRAPPED, _WIDEST_WORD = 130, 520
_MEASURED_CHARS = 300
_WORD = re.compile(f"(?:(?!{EAST_ASIAN})\\S)+")
_LINK_TARGET = re.compile(r"\]\([^\s)]*\)?")


class _Measure(NamedTuple):
    widest_word: float
    widest_line: float
    # As in a TextBox.
    typesettings: "list[Typesetting]"
    awaited: "list[Typesetting]"


class Columns:
    """What a table's rows share. It takes more rows as they stream in."""

    def __init__(self, alignments: Cells, parse: Callable[[str], Styled]) -> None:
        self.alignments, self.parse = alignments[:MAX_COLUMNS], parse
        self.sideways = Sideways()
        self._rows: Sequence[Cells] = ()
        self._rows_seen = 0
        # For each column: the cells worth measuring, and the most characters in a cell and a word.
        self._samples: list[set[tuple[str, Face]]] = [set() for _ in self.alignments]
        self._longest = [(0, 0) for _ in self.alignments]
        self._needs: tuple[tuple[int, ...], ...] = ()
        self._measured_for: Look | None = None
        # Held, so that their formulas are not forgotten while others are awaited.
        self._measures: list[list[_Measure]] = []
        self.awaited: list[Typesetting] = []

    def show(self, rows: Sequence[Cells]) -> None:
        self._rows, self._measured_for = rows, None

    def needs(self, look: Look) -> tuple[tuple[int, ...], ...]:
        """The least width of each column, and the width at which each would not wrap."""
        if self._measured_for is not look or _have_arrived(self.awaited):
            self._sample()
            # The last row may be half written, so it leaves no trace among the samples.
            face = _face(len(self._rows) == 1)
            last = [(_measurable(cell), face) for cell in _capped(self._rows[-1])]
            self._measures = [
                [_measure(look, self.parse, *each) for each in (*samples, cell)]
                for samples, cell in zip(self._samples, last, strict=True)
            ]
            self.awaited = [a for column in self._measures for m in column for a in m.awaited]
            needs = [self._need(look, column) for column in self._measures]
            self._needs, self._measured_for = tuple(zip(*needs, strict=True)), look
        return self._needs

    def _sample(self) -> None:
        for index in range(self._rows_seen, len(self._rows) - 1):
            for column, cell in enumerate(map(_measurable, _capped(self._rows[index]))):
                size, word = len(cell), max(map(len, cell.split()), default=0)
                most_size, most_word = self._longest[column]
                if index < MEASURED_ROWS or size > most_size or word > most_word:
                    self._longest[column] = (max(size, most_size), max(word, most_word))
                    self._samples[column].add((cell, _face(index == 0)))
        self._rows_seen = len(self._rows) - 1

    def _need(self, look: Look, measures: Sequence[_Measure]) -> tuple[int, int]:
        words, lines, *_ = zip(*measures, strict=True)
        # A cell that was not measured may have wider letters.
        slack = 1.1 if len(self._rows) > MEASURED_ROWS else 1
        word, line = min(max(words) * slack, look.px(_WIDEST_WORD)), max(lines) * slack
        around = 2 * look.px(_PADDING) + 2
        return int(max(word, min(line, look.px(_LEAST_WRAPPED)))) + around, int(line) + around


def share_out(least: Sequence[int], wanted: Sequence[int], room: int) -> list[int]:
    """Narrow columns get what they want, and the wide ones split the rest evenly."""

    def up_to(level: int) -> list[int]:
        return [max(low, min(high, level)) for low, high in zip(least, wanted, strict=True)]

    if sum(least) > room:
        # It scrolls anyway, so its text may as well have room.
        return up_to(room // 3)
    return up_to(bisect_right(range(room + 1), room, key=lambda level: sum(up_to(level))) - 1)


def _have_arrived(awaited: "list[Typesetting]") -> bool:
    return bool(awaited) and all(each.done() for each in awaited)


def _measure(look: Look, parse: Callable[[str], Styled], cell: str, face: Face) -> _Measure:
    first = _attempt(1, look, parse, cell, face)
    return _attempt(2, look, parse, cell, face) if _have_arrived(first.awaited) else first


@lru_cache(maxsize=2048)
def _attempt(
    _number: int, look: Look, parse: Callable[[str], Styled], cell: str, face: Face
) -> _Measure:
    styled = parse(cell)
    box = TextBox(look, styled, Lettering(face, align="left"), QRectF(0, 0, 100_000, 0))
    words = [each.span() for each in _WORD.finditer(styled.text)]
    words = sorted(words, key=lambda each: each[0] - each[1])[:3]
    words += [(each.start, each.end) for each in styled.spans if each.style == "formula"]
    widths = (sum(rect.width() for rect in box.rects(*each)) for each in words)
    return _Measure(max(widths, default=0), box.natural_width, box.typesettings, box.awaited)


def _measurable(cell: str) -> str:
    """A link's address takes no room."""
    return (_LINK_TARGET.sub("]()", cell) if "](" in cell else cell)[:_MEASURED_CHARS]


def _face(header: bool) -> Face:
    return "header" if header else "cell"


def _capped(cells: Cells) -> Cells:
    if len(cells) <= MAX_COLUMNS:
        return cells
    return (*cells[: MAX_COLUMNS - 1], " | ".join(cells[MAX_COLUMNS - 1 :]))


class _TableBlock(Block):
    sideways: Sideways

    def __init__(self, frames: Frames, columns: Columns, height: int) -> None:
        super().__init__(frames, height)
        self._columns, self.sideways = columns, columns.sideways

    def layout_key(self, look: Look) -> object:
        return self._columns.needs(look), super().layout_key(look)

    def _enter(self, sheet: Sheet, area: QRectF) -> tuple[list[int], float]:
        """The columns' widths, and where the first starts."""
        least, wanted = self._columns.needs(sheet.look)
        sheet.awaited += self._columns.awaited[-1:]
        widths = share_out(least, wanted, int(area.width()))
        return widths, self.sideways.enter(sheet, area, sum(widths)).x()


class TableRow(_TableBlock):
    selectable = True

    def __init__(self, frames: Frames, columns: Columns, cells: Cells, *, header: bool) -> None:
        super().__init__(frames, columns, 33)
        self.cells, self._header = cells, header
        self.lead = "\n\n" if header else "\n"

    @cached_property
    def _styled(self) -> list[Styled]:
        parse = self._columns.parse
        return [
            parse(cell) if len(cell) <= PIECE_CHARS else Styled(cell)
            for cell in _capped(self.cells)
        ]

    @property
    def text(self) -> str:
        return "\t".join(cell.text for cell in self._styled)

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        widths, left = self._enter(sheet, area)
        top, padding, start, tallest = sheet.px(6), sheet.px(_PADDING), 0, 0
        for cell, width, align in zip(self._styled, widths, self._columns.alignments, strict=True):
            box = QRectF(left + padding, top, width - 2 * padding, 0)
            lettering = Lettering(_face(self._header), align=align)
            tallest = max(tallest, sheet.text(cell, lettering, box, start))
            left += width
            start += len(cell.text) + 1
        height = tallest + 2 * top
        rule = QRectF(area.x(), height, min(sum(widths), area.width()), 1)
        sheet.fill(rule, "border_strong" if self._header else "border")
        self.sideways.shade_edges(sheet, area, height)
        return height + 1


class TableBar(_TableBlock):
    """The scroll bar under a table, which has no height while the table fits."""

    def __init__(self, frames: Frames, columns: Columns) -> None:
        super().__init__(frames, columns, 0)

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        self._enter(sheet, area)
        return self.sideways.draw_bar(sheet, area)
