"""Scrolls through sections' rows, whose heights are known only for those near the screen.

The scroll bar counts rows and the wheel moves by pixels, so opening costs the same at any length.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from muxdesk.ui.review.painting import HEADER_HEIGHT, Canvas
from muxdesk.ui.review.section import Row, Section
from muxdesk.ui.theme import current_theme

_NOTCH_PIXELS = 60


class RowAddress(NamedTuple):
    section: int
    row: int


class Scroller(QAbstractScrollArea):
    scrolled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.canvas = Canvas()
        self.sections: Sequence[Section] = ()
        self._starts = [0]
        # The first row in view, and how many of its pixels are above the edge.
        self._top = self._hidden = 0
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A bar that came and went would change the wrapping that decides whether it is needed.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setStyleSheet("::handle:disabled { background: transparent; }")
        self.verticalScrollBar().valueChanged.connect(self._move_to)
        current_theme().changed.connect(self._measure_again)

    @property
    def row_count(self) -> int:
        return self._starts[-1]

    @property
    def top(self) -> RowAddress:
        return self.place_of(self._top)

    def place_of(self, index: int) -> RowAddress:
        section = max(bisect_right(self._starts, index, hi=len(self.sections)) - 1, 0)
        return RowAddress(section, index - self._starts[section])

    def index_of(self, place: RowAddress) -> int:
        return self._starts[place.section] + place.row

    def row_at(self, place: RowAddress) -> Row:
        return self.sections[place.section].rows[place.row]

    def height_of(self, place: RowAddress) -> int:
        return self.canvas.height(self.sections[place.section], self.row_at(place))

    def set_sections(self, sections: Sequence[Section], top: RowAddress) -> None:
        """Also after their rows have changed. `top` names its section by the index it had."""
        was, self.sections = self.sections, sections
        self._starts = [0, *accumulate(len(section.rows) for section in sections)]
        if was and was[top.section] in sections:
            start = self._starts[sections.index(was[top.section])]
            self._move_to(start + top.row, self._hidden if top.row else 0)
        else:
            self._move_to(0)

    def in_view(self) -> Iterator[tuple[RowAddress, QRect]]:
        y = -self._hidden
        for index in range(self._top, self.row_count):
            if y >= self.viewport().height():
                return
            place = self.place_of(index)
            yield place, (band := QRect(0, y, self.canvas.width, self.height_of(place)))
            y += band.height()

    def scroll_to(self, place: RowAddress) -> None:
        self._move_to(self.index_of(place))

    def scroll_by(self, pixels: int) -> None:
        self._move_to(*self._walk(self._top, self._hidden + pixels))

    def bring_into_view(self, place: RowAddress, margin: int = 0) -> None:
        """Clear of the header that sticks to the top."""
        index, height = self.index_of(place), self.viewport().height()
        above = self._walk(index, -current_theme().px(HEADER_HEIGHT) - margin if place.row else 0)
        below = self._walk(index, self.height_of(place) + margin - height)
        self._move_to(*min(max((self._top, self._hidden), below), above))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()
        else:
            notches = event.angleDelta().y() / 120
            self.scroll_by(-(event.pixelDelta().y() or current_theme().px(notches * _NOTCH_PIXELS)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._measure_again()

    def _measure_again(self) -> None:
        self.canvas.width = self.viewport().width()
        self.canvas.forget()
        self._move_to(self._top)

    def _walk(self, index: int, pixels: int) -> tuple[int, int]:
        """The row at so many pixels from this one's top, and how far into it that is."""
        while pixels < 0 and index > 0:
            index -= 1
            pixels += self.height_of(self.place_of(index))
        while index < self.row_count - 1 and pixels >= (
            height := self.height_of(self.place_of(index))
        ):
            index, pixels = index + 1, pixels - height
        return index, max(pixels, 0)

    def _move_to(self, index: int, hidden: int = 0) -> None:
        bar = self.verticalScrollBar()
        end = self._walk(self.row_count, -self.viewport().height()) if self.row_count else (0, 0)
        self._top, self._hidden = min((index, hidden), end)
        bar.blockSignals(True)
        bar.setRange(0, end[0] + bool(end[1]))
        bar.setPageStep(max(self.viewport().height() // current_theme().px(20), 1))
        bar.setValue(self._top + ((self._top, self._hidden) == end and bool(end[1])))
        bar.setEnabled(bar.maximum() > 0)
        bar.blockSignals(False)
        self.viewport().update()
        self.scrolled.emit()
