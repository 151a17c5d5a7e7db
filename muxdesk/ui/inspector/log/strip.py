"""The strip beside the scroll bar: the whole log at a glance."""

from bisect import bisect_left
from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from muxdesk.ui.inspector.log.finder import Finder
from muxdesk.ui.inspector.log.view import LogView
from muxdesk.ui.theme import current_theme

_WIDTH = 9
_MARK_HEIGHT = 3
_SNAP_PIXELS = 5


class Strip(QWidget):
    """Marks the lines that the model saw, and search matches. A click goes to the nearest."""

    def __init__(self, view: LogView, finder: Finder) -> None:
        super().__init__()
        self._view, self._finder = view, finder
        self._kept_marks: tuple[object, list[tuple[int, int, int]]] = (None, [])
        self.setAccessibleName("Overview of the log")
        self.setToolTip("Lines that the model saw, and search matches")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFixedWidth(_WIDTH)
        view.changed.connect(self.update)
        finder.counted.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = current_theme().colours
        with QPainter(self) as painter:
            if self._view.document.kept.ranges or self._finder.rows:
                painter.fillRect(self.rect(), colours.hover)
            for _, top, bottom in self._kept():
                painter.fillRect(2, top, 5, max(bottom - top, _MARK_HEIGHT), colours.accent)
            for _, top in self._matches():
                painter.fillRect(5, top, 4, _MARK_HEIGHT, colours.warning)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        y, document = round(event.position().y()), self._view.document
        marks = [(row, top) for row, top, _ in self._kept()] + list(self._matches())
        row, top = min(marks, key=lambda mark: abs(mark[1] - y), default=(0, -self.height()))
        if abs(top - y) > _SNAP_PIXELS:
            row = document.row_at(int(y / self._pixels_per_row()))
        self._view.jump_to(row)

    def _pixels_per_row(self) -> float:
        """A log that fits on the screen has its marks level with its lines."""
        fitted = (self.height() - _MARK_HEIGHT) / max(self._view.document.count, 1)
        return max(min(fitted, self._view.visible.layouts.line_height), 1e-12)

    def _kept(self) -> list[tuple[int, int, int]]:
        """Each mark's first row, top and bottom. One look-up covers all that share a pixel."""
        document, scale = self._view.document, self._pixels_per_row()
        state = (document.kept, document.count, document.extent, scale)
        if self._kept_marks[0] != state:
            marks: list[tuple[int, int, int]] = []
            lines_per_pixel = 0 if document.folded else int(1 / scale)
            covered, is_whole = 0, True
            for first, last in document.kept.ranges:
                if covered < last and first <= document.extent.lines:
                    covered = first + lines_per_pixel
                    row, stop = (document.source.row_of_line(each) for each in (first, last + 1))
                    if row is None or stop is None:
                        is_whole = False
                        continue
                    top, bottom = (int(document.ordinal(each) * scale) for each in (row, stop))
                    marks.append((row, top, bottom))
            self._kept_marks = state if is_whole else None, marks
        return self._kept_marks[1]

    def _matches(self) -> Iterator[tuple[int, int]]:
        document, rows, scale = self._view.document, self._finder.rows, self._pixels_per_row()
        place = 0
        while place < len(rows) and rows[place] < document.extent.rows:
            ordinal = document.ordinal(rows[place])
            yield rows[place], int(ordinal * scale)
            following = ordinal + max(int(2 / scale), 1)
            if following >= document.count:
                return
            place = bisect_left(rows, document.row_at(following), place + 1)
