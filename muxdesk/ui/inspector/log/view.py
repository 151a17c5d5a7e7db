"""A read-only text view whose cost depends on its height and not on its document's length."""

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from muxdesk.logs.reader import LogReader
from muxdesk.logs.search import Query
from muxdesk.ui.inspector.log.document import Document
from muxdesk.ui.inspector.log.painting import TOP_MARGIN, RowPainter
from muxdesk.ui.inspector.log.row_layout import RowLayouts
from muxdesk.ui.inspector.log.selection import Place, Selection
from muxdesk.ui.inspector.log.viewport import Position, Viewport
from muxdesk.ui.inspector.log.worker import make_way_for_a_frame
from muxdesk.ui.theme import Space, current_theme

# A scroll bar counts in 32 bits, and a log may have more rows than that.
_MAX_SCROLL = 2**30
# Three lines to a notch of the wheel.
_WHEEL_UNITS_PER_LINE = 40


class LogView(QAbstractScrollArea):
    # The document, the scroll position or the selection changed.
    changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        self.query: Query | None = None
        self.wraps = False
        self._syncing = False
        self._wheel = 0.0
        self.show_document(Document(LogReader.of_bytes(b"")))
        current_theme().changed.connect(self._restyle)

    @property
    def document(self) -> Document:
        return self.area.document

    @property
    def gutter(self) -> int:
        px = current_theme().px
        digits = max(len(str(self.document.extent.lines)), 2)
        numbers = round(digits * self.area.layouts.char_width) + px(14)
        return px(Space.M) + numbers * self.numbered

    def show_document(self, document: Document, *, numbered: bool = True) -> None:
        self.area = Viewport(document)
        self.numbered = numbered
        self.selection = Selection()
        # Whether the user, or a search, has put the caret anywhere.
        self.has_caret = False
        self.following = False
        self._widest = 0.0
        self._rows = document.extent.rows
        self.refresh()

    def refresh(self) -> None:
        """Catch up with the document, the size and the wrapping."""
        area = self.area
        room = max(self.viewport().width() - self.gutter - Space.XS, 40)
        if area.layouts.wrap_width != (room if self.wraps else None):
            area.layouts = RowLayouts(self.document.reader, room if self.wraps else None)
            self._widest = 0
        area.layouts.forget_from(self._rows - 1)
        self._rows = self.document.extent.rows
        area.lines = max((self.viewport().height() - TOP_MARGIN) // area.layouts.line_height, 1)
        area.scroll_to(area.end() if self.following else area.top)
        self._sync()

    def set_wrapping(self, wraps: bool) -> None:
        self.wraps = wraps
        self.refresh()

    def follow(self, following: bool) -> None:
        self.following = following
        self.refresh()

    def scroll_lines(self, lines: int) -> None:
        self.scroll_to(self.area.moved(self.area.top, lines))

    def scroll_to(self, position: Position) -> None:
        """At the end of the log the view follows it, and anywhere else it stays put."""
        self.area.scroll_to(position)
        self.following = self.area.top == self.area.end()
        self._sync()

    def select(self, anchor: Place, caret: Place, *, reveal: bool = True) -> None:
        if not self.document.count:
            return
        self.selection = Selection(anchor, caret)
        self.has_caret = True
        # Text that is being selected must not run away.
        self.following = False
        if reveal:
            self._reveal(caret, centre=False)
        self._sync()

    def jump_to(self, row: int) -> None:
        """Put the caret on a row, unfolding it if need be, with its first match in view."""
        if not self.document.count:
            return
        self.document.uncover(row)
        matches = self.area.layouts[row].matches(self.query) if self.query else []
        for column in reversed(matches[0]) if matches else (0,):
            self._reveal(Place(row, column), centre=True)
        self.select(Place(row), Place(row), reveal=False)

    def reveal_caret(self) -> None:
        self._reveal(Place(self.document.step(self.selection.caret.row, 0)), centre=True)

    def place_at(self, point: QPoint) -> Place:
        area = self.area
        line = (point.y() - TOP_MARGIN) // area.layouts.line_height
        row, part = area.moved(area.top, max(min(line, area.lines), 0))
        if not self.document.count or self.document.gap_at(row):
            return Place(row)
        x = point.x() - self.gutter + self.horizontalScrollBar().value()
        return Place(row, area.layouts[row].column_at(part, x))

    def paintEvent(self, event: QPaintEvent) -> None:
        box, scrolled = self.viewport().rect(), self.horizontalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(box, current_theme().colours.background)
            RowPainter(painter, self.area, box, self.gutter, scrolled).paint(
                self.selection,
                self.query,
                marked=self.has_caret or self.hasFocus(),
                numbered=self.numbered,
            )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        angle = event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()
        elif abs(angle.x()) > abs(angle.y()) or event.modifiers():
            bar = self.horizontalScrollBar()
            bar.setValue(bar.value() - (angle.x() or angle.y()) // 2)
        else:
            pixels = event.pixelDelta().y() / self.area.layouts.line_height
            self._wheel -= pixels or angle.y() / _WHEEL_UNITS_PER_LINE
            if lines := int(self._wheel):
                self._wheel -= lines
                self.scroll_lines(lines)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        bar = self.verticalScrollBar()
        if dy and not self._syncing:
            at_end = bar.value() == bar.maximum()
            row = self.document.row_at(bar.value() * self._scale())
            self.scroll_to(self.area.end() if at_end else Position(row))
        self.viewport().update()

    def _reveal(self, place: Place, *, centre: bool) -> None:
        hidden = not self.document.count or self.document.gap_at(place.row)
        part, x = (0, 0.0) if hidden else self.area.layouts[place.row].locate(place.column)
        self.area.reveal(Position(place.row, part), centre=centre)
        self._sync()
        bar, margin = self.horizontalScrollBar(), 4 * self.area.layouts.char_width
        bar.setValue(round(min(max(bar.value(), x + margin - bar.pageStep()), x - margin)))

    def _restyle(self) -> None:
        self.area.layouts = RowLayouts(self.document.reader, self.area.layouts.wrap_width)
        self.refresh()

    def _scale(self) -> int:
        return self.document.count // _MAX_SCROLL + 1

    def _sync(self) -> None:
        make_way_for_a_frame()
        area, document, scale = self.area, self.document, self._scale()
        rows = [row for row, _ in area.rows()]
        widths = (area.layouts[row].width for row in rows if not document.gap_at(row))
        # The range only grows, or the text would jump sideways while scrolling down.
        self._widest = max([self._widest, *widths])
        end, room = area.end(), self.viewport().width() - self.gutter
        self._syncing = True
        down, across = self.verticalScrollBar(), self.horizontalScrollBar()
        down.setMaximum((document.ordinal(end.row) + bool(end.part)) // scale)
        down.setPageStep(max(len(rows) - 1, 1))
        if not down.isSliderDown():
            at_end = area.top == end
            down.setValue(down.maximum() if at_end else document.ordinal(area.top.row) // scale)
        across.setMaximum(0 if self.wraps else max(round(self._widest) + Space.M - room, 0))
        across.setPageStep(room)
        across.setSingleStep(round(8 * area.layouts.char_width))
        self._syncing = False
        self.viewport().update()
        self.changed.emit()
