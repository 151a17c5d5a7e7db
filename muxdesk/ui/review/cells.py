"""A line of a diff, laid out and ready to draw: one cell, or two side by side."""

from PySide6.QtCore import QPointF, QRect, QRectF
from PySide6.QtGui import QColor, QPainter

from muxdesk.ui.markdown.styled import Span, Styled
from muxdesk.ui.review.section import Line, Section, Side, shown_text
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.transcript.paint.look import current_look
from muxdesk.ui.transcript.paint.text_box import Lettering, TextBox
from muxdesk.ui.widgets.painting import draw_line, fill_rounded


class Cell:
    """Its number, mark and text, with its top at zero. `box` is None where the side has no line."""

    def __init__(self, section: Section, line: Line, side: Side, left: int, right: int) -> None:
        self._section, self._line = section, line
        self.side, self.left, self.right = side, left, right
        look, part = current_look(), section.part(line.part)
        self._digit = look.metrics["mono"].horizontalAdvance("0")
        digits = max(len(str(max(len(part.old), len(part.new)))), 3)
        self.text_left = left + round((digits + 2) * self._digit) + look.px(12)
        self._ink = "diff_added" if side == "new" else "diff_removed"
        self._wash = look.colour(f"{self._ink}_background")
        self._words: list[QRectF] | None = None
        # Colours that are ready save laying the text out twice.
        self._colours = None if line.on(side) is None else section.colours(line, side, 0)
        self.box = None if line.on(side) is None else self._lay_out(self._colours or ())

    def colour(self, deadline: float) -> bool:
        """False if the lexer has not got this far by then."""
        if self.box is not None and self._colours is None:
            self._colours = self._section.colours(self._line, self.side, deadline)
            self.box = self._lay_out(self._colours) if self._colours else self.box
            return self._colours is not None
        return True

    def paint(
        self, painter: QPainter, height: int, selected: tuple[int, int] | None, *, whole: bool
    ) -> None:
        """`selected` is a stretch of the text, or with `whole` stands for the line itself."""
        colours, line = current_theme().colours, self._line
        area = QRect(self.left, 0, self.right - self.left, height)
        if self.left:
            painter.fillRect(self.left - 1, 0, 1, height, colours.border)
        if line.block:
            painter.fillRect(area, self._wash if self.box else faded(colours.hover, 0.4))
        if selected and whole:
            painter.fillRect(area, colours.accent_soft)
            painter.fillRect(self.left, 0, 2, height, colours.accent)
        if self.box is None:
            return
        self._paint_gutter(painter)
        for rect in self._word_rects(self.box):
            fill_rounded(painter, rect, faded(self._wash, 2.1), 2)
        for rect in self._rects(self.box, *selected) if selected and not whole else ():
            painter.fillRect(rect, colours.selection)
        self.box.paint(painter)
        if self._section.lacks_newline(line, self.side):
            *_, end_of_text = self.box.rects(self.box.end, self.box.end)
            after = end_of_text.toRect().adjusted(current_theme().px(Space.S), 0, 0, 0)
            after.setRight(self.right)
            draw_line(painter, after, "no final line break", "caption", "text_faint")

    def _lay_out(self, colours: tuple[Span, ...]) -> TextBox:
        """It starts after the indentation, so that a wrapped line goes on at the same depth."""
        look, shown = current_look(), shown_text(self._section.text(self._line, self.side))
        depth = len(shown.text) - len(shown.text.lstrip(" \t"))
        room = self.right - self.text_left - look.px(Space.S)
        indent = min(len(shown.text[:depth].expandtabs(4)) * self._digit, room * 0.6)
        spans = tuple(
            span._replace(start=max(span.start - depth, 0), end=span.end - depth)
            for span in shown.spans or colours
            if span.end > depth
        )
        box = QRectF(self.text_left + indent, 0, room - indent, 0)
        return TextBox(look, Styled(shown.text[depth:], spans), Lettering("mono"), box, depth)

    def _paint_gutter(self, painter: QPainter) -> None:
        look, line = current_look(), self._line
        number = str((line.on(self.side) or 0) + 1)
        baseline = round((look.line_heights["mono"] + look.metrics["mono"].capHeight()) / 2)
        mark = (" +" if self.side == "new" else " −") if line.block else ""
        left = self.text_left - (len(number) + 2) * self._digit - look.px(5)
        painter.setFont(look.fonts["mono"])
        painter.setPen(look.colour(self._ink if line.block else "text_faint"))
        painter.drawText(QPointF(left, baseline), number + mark)

    def _word_rects(self, box: TextBox) -> list[QRectF]:
        if self._words is None:
            # A character that is spelt out has moved the words after it.
            is_shifted = any(span.style == "revealed" for span in box.spans)
            words = [] if is_shifted else self._section.words(self._line, self.side)
            rects = (rect for stretch in words for rect in self._rects(box, *stretch))
            self._words = [rect.adjusted(-0.5, 1, 0.5, -1) for rect in rects]
        return self._words

    def _rects(self, box: TextBox, start: int, end: int) -> list[QRectF]:
        rects = list(box.rects(start, end))
        if start < box.start:
            each = (box.rect.left() - self.text_left) / box.start
            width, height = (
                (min(end, box.start) - start) * each,
                current_look().line_heights["mono"],
            )
            rects.append(QRectF(self.text_left + start * each, 0, width, height))
        return [rect for rect in rects if rect.width() > 0]


def faded(colour: QColor, share: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(min(colour.alphaF() * share, 1))
    return result
