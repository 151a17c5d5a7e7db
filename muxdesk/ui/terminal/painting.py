"""Draws a terminal's rows on a grid."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from muxdesk.protocol import terminals
from muxdesk.protocol.terminals import Colour, Cursor, Row, Run
from muxdesk.ui.inspector.log.ansi import palette_colour, readable
from muxdesk.ui.theme import Space, current_theme

# These can be drawn as a string: Latin, Greek and Cyrillic; Chinese and Japanese; Korean; a rule.
# Other scripts would join, change direction or come from several fonts.
_PIECES = re.compile(
    r"[ -~\xa0-\xac\xae-\u017f\u0391-\u03c9\u0400-\u045f]+"
    r"|[\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff]+|[\uac00-\ud7a3]+|[─━═]+|.",
    re.DOTALL,
)
# Blocks and Powerline's arrows: their colour is a fill that must match a neighbour's.
_SHAPES = re.compile(r"[\u2580-\u259f\ue0b0-\ue0d7]")
_FONT_EFFECTS = terminals.BOLD | terminals.ITALIC


class _Look(NamedTuple):
    ink: QColor
    paper: QColor | None


class Grid:
    """The measures and looks of one theme at one zoom."""

    def __init__(self) -> None:
        self._theme = theme = current_theme()
        self._font = lru_cache(256)(self._font_with)
        metrics = QFontMetricsF(self.font)
        self.cell_width = metrics.horizontalAdvance("M")
        self.cell_height = math.ceil(metrics.height())
        self.left, self.top = theme.px(Space.M), theme.px(Space.XS)
        self._baseline = round(metrics.ascent())
        self._look = lru_cache(4096)(self._look_for)
        self._advance = lru_cache(4096)(self._advance_of)

    @property
    def font(self) -> QFont:
        return self._font(0, 0)

    def box(self, row: int, first: int, after: int) -> QRectF:
        """On whole pixels, so that neighbouring backgrounds leave no seam."""
        left, right = (round(self.left + column * self.cell_width) for column in (first, after))
        return QRectF(left, self.top + row * self.cell_height, right - left, self.cell_height)

    def paint_backgrounds(self, painter: QPainter, y: int, runs: Sequence[Run]) -> None:
        for run in runs:
            if run.background is not None or run.effects & terminals.INVERSE:
                paper = self._look(run.foreground, run.background, run.effects, False).paper
                if paper is not None:
                    painter.fillRect(self.box(y, run.column, run.column + run.width), paper)

    def paint_text(self, painter: QPainter, y: int, runs: Sequence[Run]) -> None:
        for run in runs:
            is_shape = _SHAPES.search(run.text) is not None
            ink = self._look(run.foreground, run.background, run.effects, is_shape).ink
            self._paint_run(painter, y, run, ink)

    def paint_cursor(self, painter: QPainter, y: int, row: Row, at: Cursor, lit: bool) -> None:
        under = Run(at.column, 1, " ")
        for run in row.runs:
            for column, width, text in run.cells() if run.column <= at.column else ():
                if column == at.column:
                    under = Run(column, width, text, None, None, run.effects, True)
        box, colours = self.box(y, at.column, at.column + under.width), self._theme.colours
        if not lit:
            painter.setPen(colours.text_faint)
            painter.drawRect(box.adjusted(0, 0, -1, -1))
        elif at.shape == "block":
            painter.fillRect(box, colours.text)
            self._paint_run(painter, y, under, colours.background)
        elif at.shape == "bar":
            painter.fillRect(QRectF(box.x(), box.y(), 2, box.height()), colours.text)
        else:
            painter.fillRect(box.adjusted(0, box.height() - 2, 0, 0), colours.text)

    def paint_composing(self, painter: QPainter, y: int, column: int, text: str) -> None:
        """What an input method has yet to commit."""
        cells = math.ceil(self._advance(text, 0) / self.cell_width)
        painter.fillRect(self.box(y, column, column + cells), self._theme.colours.background)
        run = Run(column, cells, text, effects=terminals.UNDERLINE, is_cluster=True)
        self._paint_run(painter, y, run, self._theme.colours.text)

    def underline(self, painter: QPainter, box: QRectF, colour: QColor) -> None:
        painter.fillRect(QRectF(box.x(), box.y() + self._baseline + 1, box.width(), 1), colour)

    def _paint_run(self, painter: QPainter, y: int, run: Run, ink: QColor) -> None:
        if not run.text.isspace():
            painter.setPen(ink)
            effects = run.effects & _FONT_EFFECTS
            baseline = self.top + y * self.cell_height + self._baseline
            for x, text, spacing in self._pieces(run, effects):
                painter.setFont(self._font(effects, spacing))
                painter.drawText(QPointF(self.left + x, baseline), text)
        if run.effects & (terminals.UNDERLINE | terminals.STRUCK):
            box = self.box(y, run.column, run.column + run.width)
            if run.effects & terminals.UNDERLINE:
                self.underline(painter, box, ink)
            if run.effects & terminals.STRUCK:
                painter.fillRect(QRectF(box.x(), round(box.center().y()), box.width(), 1), ink)

    def _pieces(self, run: Run, effects: int) -> Iterator[tuple[float, str, float]]:
        """Where each starts, and the space after each letter that keeps it in its own cells."""
        x = run.column * self.cell_width
        if run.is_cluster:
            yield x, run.text, 0
            return
        room = run.width // len(run.text) * self.cell_width
        for piece in _PIECES.finditer(run.text):
            text, start = piece[0], x + piece.start() * room
            spare = room - self._advance(text[0], effects)
            if text.isascii() or len(text) == 1:
                yield start + max(spare, 0) / 2, text, spare if len(text) > 1 else 0
            elif abs(self._advance(text, effects) - len(text) * (room - spare)) < 1:
                yield start + max(spare, 0) / 2, text, spare
            else:
                yield from ((start + n * room, each, 0) for n, each in enumerate(text))

    def _advance_of(self, text: str, effects: int) -> float:
        return QFontMetricsF(self._font(effects, 0)).horizontalAdvance(text)

    def _font_with(self, effects: int, spacing: float) -> QFont:
        font = self._theme.font("mono")
        font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, spacing)
        font.setKerning(False)
        font.setFeature(QFont.Tag("liga"), 0)
        font.setBold(bool(effects & terminals.BOLD))
        font.setItalic(bool(effects & terminals.ITALIC))
        return font

    def _look_for(self, front: Colour, back: Colour, effects: int, is_shape: bool) -> _Look:
        colours = self._theme.colours
        ink, paper = _colour(front, colours.text), _colour(back, colours.background)
        if effects & terminals.INVERSE:
            ink, paper = paper, ink
        # A program that names both colours exactly, as an editor's theme does, means them.
        if not is_shape and not (_is_exact(front) and _is_exact(back)):
            ink = readable(ink, paper)
        if effects & terminals.FAINT:
            ink.setAlphaF(0.6)
        return _Look(ink, paper if back is not None or effects & terminals.INVERSE else None)


def _is_exact(colour: Colour) -> bool:
    return isinstance(colour, str) or (colour or 0) >= 16


def _colour(colour: Colour, default: QColor) -> QColor:
    if isinstance(colour, str):
        return QColor(colour)
    return QColor(default if colour is None else palette_colour(colour))
