"""Wrapped, selectable text at a place on a sheet."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QPainter, QTextCharFormat, QTextLayout, QTextLine, QTextOption

from muxdesk.base.records import record
from muxdesk.ui.markdown.styled import RIGHT_TO_LEFT, Span, Styled, runs_right_to_left
from muxdesk.ui.transcript.paint.look import Face, Look

if TYPE_CHECKING:
    from muxdesk.ui.markdown.typesetter import Typesetting
    from muxdesk.ui.transcript.paint.formula import Formula

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# Code and maths read from the left, whatever the sentence around them does.
_ISOLATED = ("code", "formula")
_ISOLATE, _END_ISOLATE, _JOINER = "\u2066", "\u2069", "\u2060"
# An invisible letter that is spaced out to a formula's width.
_ROOM = "i"
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")
_ALIGNMENTS = {
    "left": Qt.AlignmentFlag.AlignLeft,
    "center": Qt.AlignmentFlag.AlignHCenter,
    "right": Qt.AlignmentFlag.AlignRight,
}


@record
class Lettering:
    face: Face = "prose"
    colour: str = "text"
    align: str = ""


def printable(text: str) -> str:
    """One character for one, so that offsets hold."""
    return _UNPRINTABLE.sub(_stand_in, text)


def _stand_in(match: re.Match[str]) -> str:
    code = ord(match.group())
    return {10: "\u2028", 13: " "}.get(code) or (chr(0x2400 + code) if code < 32 else "\ufffd")


class _Picture(NamedTuple):
    """A formula in place of its source, and its size in pixels."""

    span: Span
    formula: "Formula"
    width: float
    height: float
    ascent: float


class TextBox:
    """Offsets in and out count code points from `start`; Qt's own count UTF-16 units."""

    def __init__(
        self, look: Look, styled: Styled, lettering: Lettering, box: QRectF, start: int = 0
    ) -> None:
        self.start = start
        self.end = start + len(styled.text)
        self.spans = styled.spans
        self._colour = look.colour(lettering.colour)
        self._origin = box.topLeft()
        # The characters that take one more unit each in the layout, sorted.
        self._longer = [match.start() for match in _ASTRAL.finditer(styled.text)]
        self._bidi = RIGHT_TO_LEFT.search(styled.text) is not None
        self.typesettings: list[Typesetting] = []
        # Those of them that were not ready, and so are shown as source.
        self.awaited: list[Typesetting] = []
        self._pictures = list(self._typeset(look, styled, lettering, box.width()))
        self._layout = QTextLayout(self._for_layout(styled), look.fonts[lettering.face])
        self._layout.setCacheEnabled(True)
        mirrored = self._bidi and lettering.face != "mono" and bool(runs_right_to_left(styled))
        self._layout.setTextOption(_option(look, lettering.align, mirrored))
        if styled.spans:
            self._layout.setFormats(list(self._formats(look, styled, lettering.face)))
        self._lines: list[QTextLine] = []
        # Where each line starts, and where the last one ends.
        self._tops = [0]
        # How far a tall formula has pushed the first line's words down.
        self.first_line_drop = 0
        self._break_lines(look, lettering.face, box.width())
        self.rect = QRectF(box.x(), box.y(), box.width(), self._tops[-1])
        self._placed = [(each.formula, self._place(each)) for each in self._pictures]

    @property
    def natural_width(self) -> float:
        return max(line.naturalTextWidth() for line in self._lines)

    def paint(self, painter: QPainter) -> None:
        painter.setPen(self._colour)
        self._layout.draw(painter, self._origin)
        for formula, rect in self._placed:
            formula.paint(painter, rect)

    def offset_at(self, point: QPointF) -> int:
        row = bisect_right(self._tops, point.y() - self.rect.y()) - 1
        if not 0 <= row < len(self._lines):
            return self.start if row < 0 else self.end
        offset = self._from_units(self._lines[row].xToCursor(point.x() - self.rect.x()))
        return self._outside_formulas(offset, forward=True)

    def step(self, offset: int, forward: bool, by_word: bool) -> int:
        """The next place for a caret: never inside an emoji or an accented letter."""
        modes = QTextLayout.CursorMode
        move = self._layout.nextCursorPosition if forward else self._layout.previousCursorPosition
        mode = modes.SkipWords if by_word else modes.SkipCharacters
        units, moved = self._units(offset - self.start), offset
        # A step over a direction mark alone would seem to do nothing.
        while moved == offset and (further := move(units, mode)) != units:
            units, moved = further, self._from_units(further)
        return self._outside_formulas(moved, forward=forward)

    def span_at(self, point: QPointF) -> Span | None:
        """The link or footnote mark there."""
        for span in self.spans:
            leads_on = span.target or span.tip
            if leads_on and any(rect.contains(point) for rect in self.span_rects(span)):
                return span
        return None

    def span_rects(self, span: Span) -> Iterator[QRectF]:
        return self.rects(self.start + span.start, self.start + span.end)

    def rects(self, start: int, end: int) -> Iterator[QRectF]:
        """What covers that stretch. An empty stretch gives the caret's place."""
        if start > self.end or end < self.start:
            return
        if start < end:
            start = self._outside_formulas(start, forward=False)
        first = self._units(max(start, self.start) - self.start)
        last = self._units(min(end, self.end) - self.start)
        top_row = max(0, self._layout.lineForTextPosition(first).lineNumber())
        for row in range(top_row, len(self._lines)):
            line = self._lines[row]
            line_start = line.textStart()
            if row > top_row and line_start >= last:
                return
            stretch = max(first, line_start), min(last, line_start + line.textLength())
            for left, width in self._extents(line, *stretch):
                top, bottom = self._tops[row : row + 2]
                yield QRectF(self.rect.x() + left, self.rect.y() + top, width, bottom - top)

    def _extents(self, line: QTextLine, first: int, last: int) -> list[tuple[float, float]]:
        if self._bidi and last > first:
            bounds = [run.boundingRect() for run in line.glyphRuns(first, last - first)]
            bounds += [
                self._place(each).translated(-self._origin)
                for each in self._pictures
                if first <= self._room_of(each) < last
            ]
            return [(each.x(), each.width()) for each in bounds]
        left, right = _x_of(line, first), _x_of(line, last)
        return [(left, right - left)]

    def _typeset(
        self, look: Look, styled: Styled, lettering: Lettering, room: float
    ) -> Iterator[_Picture]:
        for span in styled.spans:
            if span.style == "formula":
                from muxdesk.ui.markdown.typesetter import typeset
                from muxdesk.ui.transcript.paint.formula import formula_of

                self.typesettings.append(svg := typeset(styled.text[span.start : span.end]))
                if not svg.done():
                    self.awaited.append(svg)
                elif formula := formula_of(svg.result(), self._colour.name()):
                    size = min(look.fonts[lettering.face].pixelSize(), (room - 2) / formula.width)
                    lengths = (formula.width, formula.height, formula.ascent)
                    yield _Picture(span, formula, *(each * size for each in lengths))

    def _for_layout(self, styled: Styled) -> str:
        """A formula's source keeps its length, so that it is selected, found and copied as text."""
        text = printable(styled.text)
        for span, *_ in self._pictures:
            hidden = _ROOM + _JOINER * (span.end - span.start - 1)
            text = text[: span.start] + hidden + text[span.end :]
            self._longer = [at for at in self._longer if not span.start <= at < span.end]
        for span in reversed(styled.spans) if self._bidi else ():
            if span.style in _ISOLATED and span.start < span.end:
                before, inside, after = (
                    text[: span.start],
                    text[span.start : span.end],
                    text[span.end :],
                )
                text = f"{before}{_ISOLATE}{inside}{_END_ISOLATE}{after}"
                self._longer = sorted([*self._longer, span.start, span.end - 1])
        return text

    def _formats(self, look: Look, styled: Styled, face: Face) -> Iterator[QTextLayout.FormatRange]:
        for span in (*styled.spans, *_spaces_beside_code(styled)):
            first, last = self._units(span.start), self._units(span.end)
            yield _range(first, last - first, look.char_format(span.style, face))
        for picture in self._pictures:
            room = QTextCharFormat()
            room.setFont(look.fonts[face])
            room.setForeground(Qt.GlobalColor.transparent)
            room.setFontLetterSpacingType(QFont.SpacingType.AbsoluteSpacing)
            room.setFontLetterSpacing(picture.width - look.metrics[face].horizontalAdvance(_ROOM))
            yield _range(self._room_of(picture), 1, room)

    def _room_of(self, picture: _Picture) -> int:
        return self._units(picture.span.start) + self._bidi

    def _break_lines(self, look: Look, face: Face, width: float) -> None:
        # Baselines keep one pitch, whatever fallback font a line needs for emoji or CJK.
        pitch = look.line_heights[face]
        baseline = round((pitch + look.metrics[face].capHeight()) / 2)
        self._layout.beginLayout()
        while (line := self._layout.createLine()).isValid():
            line.setLineWidth(max(width, 1))
            above, below = baseline, pitch - baseline
            for each in self._pictures:
                if 0 <= self._room_of(each) - line.textStart() < line.textLength():
                    above = max(above, ceil(each.ascent) + 1)
                    below = max(below, ceil(each.height - each.ascent) + 1)
            line.setPosition(QPointF(0, self._tops[-1] + above - line.ascent()))
            if not self._lines:
                self.first_line_drop = above - baseline
            self._lines.append(line)
            self._tops.append(self._tops[-1] + above + below)
        self._layout.endLayout()

    def _place(self, picture: _Picture) -> QRectF:
        at = self._room_of(picture)
        line = self._layout.lineForTextPosition(at)
        # A caret's place is ambiguous where the direction changes, and a glyph's is not.
        runs = line.glyphRuns(at, 1) if self._bidi else []
        left = runs[0].positions()[0].x() if runs else _x_of(line, at)
        corner = QPointF(left, line.y() + line.ascent() - picture.ascent) + self._origin
        return QRectF(corner.x(), corner.y(), picture.width, picture.height)

    def _outside_formulas(self, offset: int, *, forward: bool) -> int:
        for span, *_ in self._pictures:
            if span.start < offset - self.start < span.end:
                return self.start + (span.end if forward else span.start)
        return offset

    def _units(self, offset: int) -> int:
        return offset + bisect_left(self._longer, offset)

    def _from_units(self, units: int) -> int:
        extra = sum(index + offset < units for index, offset in enumerate(self._longer))
        return self.start + units - extra


def _range(start: int, length: int, style: QTextCharFormat) -> QTextLayout.FormatRange:
    result = QTextLayout.FormatRange()
    result.start, result.length, result.format = start, length, style
    return result


@lru_cache(maxsize=8)
def _option(look: Look, align: str, mirrored: bool) -> QTextOption:
    side = _ALIGNMENTS[align or ("right" if mirrored else "left")]
    option = QTextOption(side | Qt.AlignmentFlag.AlignAbsolute)
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setTabStopDistance(4 * look.metrics["mono"].horizontalAdvance(" "))
    directions = Qt.LayoutDirection
    option.setTextDirection(directions.RightToLeft if mirrored else directions.LeftToRight)
    return option


def _spaces_beside_code(styled: Styled) -> Iterator[Span]:
    """Inline code's background reaches into them."""
    for span in styled.spans:
        for at in (span.start - 1, span.end) if span.style == "code" else ():
            if styled.text[at : at + 1] == " ":
                yield Span(at, at + 1, "wide_space")


def _x_of(line: QTextLine, position: int) -> float:
    x: float = line.cursorToX(position)[0]  # type: ignore[index]
    return x
