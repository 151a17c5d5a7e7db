"""How a line of a diff looks, in Changes, in an approval and under an edit alike."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, QRect, QRectF
from PySide6.QtGui import QColor, QPainter

from muxdesk.ui.markdown.styled import Span, Styled
from muxdesk.ui.markdown.words import Stretches
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.paint.look import current_look
from muxdesk.ui.transcript.paint.text_box import Lettering, TextBox
from muxdesk.ui.widgets.painting import draw_line, fill_rounded


class DiffLine(NamedTuple):
    shown: Styled
    mark: Literal["+", "−", ""]
    # None for the rest of a long line.
    number: int | None
    # The highest number in its file, which sets the gutter's width.
    last_number: int
    # Which words are the change. It is asked only once the line is painted.
    words: Callable[[], Stretches]
    lacks_newline: bool = False


class DiffCell:
    """A line's number, mark and text, from the top of `area`. Offsets count from `start`."""

    def __init__(
        self, line: DiffLine, colours: tuple[Span, ...], area: QRect, start: int = 0
    ) -> None:
        look, text = current_look(), line.shown.text
        self._line, self._start, self._look = line, start, look
        self._ink = "diff_added" if line.mark == "+" else "diff_removed"
        self._digit = look.metrics["mono"].horizontalAdvance("0")
        digits = max(len(str(line.last_number)), 3)
        self.text_left = area.left() + round((digits + 2) * self._digit) + look.px(12)
        # The box starts after the indentation, so that a wrapped line goes on at the same depth.
        depth = len(text) - len(text.lstrip(" \t"))
        room = area.left() + area.width() - self.text_left - look.px(Space.S)
        indent = min(len(text[:depth].expandtabs(4)) * self._digit, room * 0.6)
        spans = tuple(
            span._replace(start=max(span.start - depth, 0), end=span.end - depth)
            for span in line.shown.spans or colours
            if span.end > depth
        )
        box = QRectF(self.text_left + indent, area.top(), room - indent, 0)
        self.box = TextBox(look, Styled(text[depth:], spans), Lettering("mono"), box, start + depth)
        self._area = area

    def paint_wash(self, painter: QPainter, height: int) -> None:
        if self._line.mark:
            area = QRect(self._area.left(), self._area.top(), self._area.width(), height)
            painter.fillRect(area, self._look.colour(f"{self._ink}_background"))

    def paint_words(self, painter: QPainter) -> None:
        for rect in self.word_rects:
            fill_rounded(painter, rect, faded(self._look.colour(f"{self._ink}_background"), 2.1), 2)

    def paint_text(self, painter: QPainter) -> None:
        look, line = self._look, self._line
        if line.number is not None:
            baseline = round((look.line_heights["mono"] + look.metrics["mono"].capHeight()) / 2)
            left = self.text_left - (len(str(line.number)) + 2) * self._digit - look.px(5)
            painter.setFont(look.fonts["mono"])
            painter.setPen(look.colour(self._ink if line.mark else "text_faint"))
            painter.drawText(
                QPointF(left, self._area.top() + baseline), f"{line.number} {line.mark}"
            )
        self.box.paint(painter)
        if line.lacks_newline:
            *_, end_of_text = self.box.rects(self.box.end, self.box.end)
            after = end_of_text.toRect().adjusted(look.px(Space.S), 0, 0, 0)
            after.setRight(self._area.right())
            draw_line(painter, after, "no final line break", "caption", "text_faint")

    @cached_property
    def word_rects(self) -> list[QRectF]:
        # A character that is spelt out has moved the words after it.
        words = self._line.words() if self._line.mark and not self._line.shown.spans else []
        return [rect.adjusted(-0.5, 1, 0.5, -1) for each in words for rect in self.rects(*each)]

    def rects(self, start: int, end: int) -> list[QRectF]:
        """What covers that stretch of the line, its indentation included."""
        box, depth = self.box, self.box.start - self._start
        rects = list(box.rects(self._start + start, self._start + end))
        if start < depth:
            each = (box.rect.left() - self.text_left) / depth
            width, height = (min(end, depth) - start) * each, self._look.line_heights["mono"]
            rects.append(QRectF(self.text_left + start * each, box.rect.top(), width, height))
        return [rect for rect in rects if rect.width() > 0]


def faded(colour: QColor, share: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(min(colour.alphaF() * share, 1))
    return result
