"""One side of a review's line, with what is selected in it."""

from functools import partial

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from muxdesk.ui.markdown.styled import Span
from muxdesk.ui.review.section import Line, Section, Side, shown_text
from muxdesk.ui.theme import current_theme
from muxdesk.ui.transcript.paint.diff_cell import DiffCell, DiffLine, faded
from muxdesk.ui.transcript.paint.text_box import TextBox


class Cell:
    """Its top is at zero. `box` is None where the side has no line."""

    def __init__(self, section: Section, line: Line, side: Side, left: int, right: int) -> None:
        self._section, self._line = section, line
        self.side, self.left, self.right = side, left, right
        # Colours that are ready save laying the text out twice.
        self._colours = None if line.on(side) is None else section.colours(line, side, 0)
        self._drawn = None if line.on(side) is None else self._lay_out(self._colours or ())
        self.text_left = self._drawn.text_left if self._drawn else left

    @property
    def box(self) -> TextBox | None:
        return self._drawn.box if self._drawn else None

    def colour(self, deadline: float) -> bool:
        """False if the lexer has not got this far by then."""
        if self._drawn is not None and self._colours is None:
            self._colours = self._section.colours(self._line, self.side, deadline)
            self._drawn = self._lay_out(self._colours) if self._colours else self._drawn
            return self._colours is not None
        return True

    def paint(
        self, painter: QPainter, height: int, selected: tuple[int, int] | None, *, whole: bool
    ) -> None:
        """`selected` is a stretch of the text, or with `whole` stands for the line itself."""
        colours, drawn = current_theme().colours, self._drawn
        area = QRect(self.left, 0, self.right - self.left, height)
        if self.left:
            painter.fillRect(self.left - 1, 0, 1, height, colours.border)
        if drawn:
            drawn.paint_wash(painter, height)
        else:
            painter.fillRect(area, faded(colours.hover, 0.4))
        if selected and whole:
            painter.fillRect(area, colours.accent_soft)
            painter.fillRect(self.left, 0, 2, height, colours.accent)
        if drawn:
            drawn.paint_words(painter)
            for rect in drawn.rects(*selected) if selected and not whole else ():
                painter.fillRect(rect, colours.selection)
            drawn.paint_text(painter)

    def _lay_out(self, colours: tuple[Span, ...]) -> DiffCell:
        section, line, side = self._section, self._line, self.side
        part = section.part(line.part)
        shown = DiffLine(
            shown_text(section.text(line, side)),
            ("+" if side == "new" else "−") if line.block else "",
            (line.on(side) or 0) + 1,
            max(len(part.old), len(part.new)),
            partial(section.words, line, side),
            section.lacks_newline(line, side),
        )
        return DiffCell(shown, colours, QRect(self.left, 0, self.right - self.left, 0))
