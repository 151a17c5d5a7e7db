"""A read-only text view whose cost depends on its height and not on its document's length.

The position and the caret move at once. While the rows there are on their way from the service,
the last whole screen stays up.
"""

import re
from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from muxdesk.base.query import Query
from muxdesk.protocol.file_lines import FileLine, file_line_at, file_lines
from muxdesk.ui.inspector.log.document import Gap, LogDocument
from muxdesk.ui.inspector.log.painting import SHOW_ALL_WIDTH, TOP_MARGIN, RowPainter, describe_gap
from muxdesk.ui.inspector.log.row_layout import RowLayouts
from muxdesk.ui.inspector.log.selection import ROW_END, Selection, TextPosition
from muxdesk.ui.inspector.log.sources import TextRows
from muxdesk.ui.inspector.log.visible_rows import Position, ScreenRow, VisibleRows
from muxdesk.ui.shortcuts import with_own_keys
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import ENTER_KEYS
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.speech import announce

# A scroll bar counts in 32 bits, and a log may have more rows than that.
_MAX_SCROLL = 2**30
# Three lines to a notch of the wheel.
_WHEEL_UNITS_PER_LINE = 40
_DRAG_SCROLL_MS = 30
# When a row within a screen of the view is missing, this many screens each way are fetched.
_SCREENS_AHEAD = 3
_LEAST_SCREEN_ROWS = 40
_WORD = re.compile(r"[\w./:@~+-]*\w|\s+|.")
_CONTROL = Qt.KeyboardModifier.ControlModifier
_SHIFT = Qt.KeyboardModifier.ShiftModifier
_SIDEWAYS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_BY_ROW: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}
_BY_PAGE: dict[int, int] = {Qt.Key.Key_PageUp: -1, Qt.Key.Key_PageDown: 1}


class LogView(QAbstractScrollArea):
    # The document, the scroll position or the selection changed.
    changed = Signal()
    file_requested = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        self.query: Query | None = None
        self.wraps = False
        self._held = False
        self._syncing = False
        self._wheel = 0.0
        self.viewport().setMouseTracking(True)
        self._pointer = QPoint()
        self._anchor = TextPosition()
        self._whole_rows = False
        self._dragging = QTimer(self, interval=_DRAG_SCROLL_MS)
        self._dragging.timeout.connect(self._scroll_toward_pointer)
        self.show_document(LogDocument(TextRows("")))
        current_theme().changed.connect(self._restyle)

    @property
    def document(self) -> LogDocument:
        return self.visible.document

    @property
    def gutter(self) -> int:
        px = current_theme().px
        digits = max(len(str(self.document.extent.lines)), 2)
        numbers = round(digits * self.visible.layouts.char_width) + px(14)
        return px(Space.M) + numbers * self.numbered

    def show_document(self, document: LogDocument, *, numbered: bool = True) -> None:
        self.visible = VisibleRows(document)
        self.numbered = numbered
        self.selection = Selection()
        # Whether the user, or a search, has put the caret anywhere.
        self.has_caret = False
        self.following = False
        self._widest = 0.0
        self._screen: list[ScreenRow] = []
        # Where the view stood when its last reads were sent.
        self._awaited: deque[Position] = deque(maxlen=2)
        self._waiting: Callable[[], bool] | None = None
        self.refresh()

    def hold(self, held: bool) -> None:
        """Paint nothing new while it is not known where the view should stand."""
        self._held = held
        self.viewport().update()

    def when_loaded(self, action: Callable[[], bool]) -> None:
        """Runs it now and after each arrival, until it returns True or the user moves on."""
        self._waiting = None
        if not action():
            self._waiting = action
        self._sync()

    def await_screen(self) -> None:
        """A read was sent. If the view has moved on when it returns, its rows are still shown."""
        if self.visible.screen() is None:
            self._awaited.appendleft(self.visible.top)

    def screen_rows(self) -> list[ScreenRow]:
        """What is painted."""
        if self._held or not self.document.is_current or (self._waiting and not self._screen):
            return self._screen
        for age, top in enumerate((self.visible.top, *self._awaited)):
            if (screen := self.visible.screen(top)) is not None:
                self._screen = screen
                while len(self._awaited) >= max(age, 1):
                    self._awaited.pop()
                break
        return self._screen

    def refresh(self) -> None:
        """Catch up with the document, the size and the wrapping."""
        visible = self.visible
        room = max(self.viewport().width() - self.gutter - Space.XS, 40)
        if visible.layouts.wrap_width != (room if self.wraps else None):
            visible.layouts = RowLayouts(self.document.source, room if self.wraps else None)
            self._widest = 0
        visible.lines = max(
            (self.viewport().height() - TOP_MARGIN) // visible.layouts.line_height, 1
        )
        if self._waiting:
            self.when_loaded(self._waiting)
        visible.scroll_to(visible.end() if self.following else visible.top)
        self._sync()

    def set_wrapping(self, wraps: bool) -> None:
        self.wraps = wraps
        self.refresh()

    def follow(self, following: bool) -> None:
        self.following = following
        self.refresh()

    def scroll_lines(self, lines: int) -> None:
        self.scroll_to(self.visible.moved(self.visible.top, lines))

    def scroll_to(self, position: Position) -> None:
        """At the end of the log the view follows it, and anywhere else it stays put."""
        self._waiting = None
        self.visible.scroll_to(position)
        self.following = self.visible.top == self.visible.end()
        self._sync()

    def select(self, anchor: TextPosition, caret: TextPosition, *, reveal: bool = True) -> None:
        if not self.document.count:
            return
        moved = not self.has_caret or caret.row != self.selection.caret.row
        self._put_selection(anchor, caret)

        def show() -> bool:
            if reveal:
                self._reveal(caret, centre=False)
            if moved:
                self._announce_caret()
            return self._has_arrived(caret.row)

        self.when_loaded(show)

    def select_all(self) -> None:
        self.select(
            TextPosition(), self._after(self.document.row_at(self.document.count)), reveal=False
        )

    def jump_to(self, row: int) -> None:
        """Put the caret on a row, unfolding it if need be, with its first match in view."""

        def jump() -> bool:
            if row >= self.document.extent.rows:
                return False
            self._put_selection(TextPosition(row), TextPosition(row))
            if not self.document.uncover(row):
                return False
            matches = self.visible.layouts[row].matches(self.query) if self.query else []
            for column in reversed(matches[0]) if matches else (0,):
                self._reveal(TextPosition(row, column), centre=True)
            self._announce_caret()
            return self._has_arrived(row)

        if self.document.count or not self.document.source.is_open:
            self.when_loaded(jump)

    def reveal_caret(self) -> None:
        def reveal() -> bool:
            row = self.document.step(self.selection.caret.row, 0)
            if self.document.is_current:
                self._reveal(TextPosition(row), centre=True)
            return self._has_arrived(row)

        self.when_loaded(reveal)

    def place_at(self, point: QPoint) -> TextPosition:
        visible = self.visible
        line = (point.y() - TOP_MARGIN) // visible.layouts.line_height
        row, part = visible.moved(visible.top, max(min(line, visible.lines), 0))
        if not self.document.count or self.document.gap_at(row):
            return TextPosition(row)
        x = point.x() - self.gutter + self.horizontalScrollBar().value()
        return TextPosition(row, visible.layouts[row].column_at(part, x))

    def paintEvent(self, event: QPaintEvent) -> None:
        box, scrolled = self.viewport().rect(), self.horizontalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(box, current_theme().colours.background)
            RowPainter(painter, self.visible, box, self.gutter, scrolled).paint(
                self.screen_rows(),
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
            pixels = event.pixelDelta().y() / self.visible.layouts.line_height
            self._wheel -= pixels or angle.y() / _WHEEL_UNITS_PER_LINE
            if lines := int(self._wheel):
                self._wheel -= lines
                self.scroll_lines(lines)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        bar = self.verticalScrollBar()
        if dy and not self._syncing:
            at_end = bar.value() == bar.maximum()
            row = self.document.row_at(bar.value() * self._scale())
            self.scroll_to(self.visible.end() if at_end else Position(row))
        self.viewport().update()

    def file_line_at_caret(self) -> FileLine | None:
        """Or else the first in the caret's row."""
        caret = self.selection.caret
        in_row = (found for _, _, found in file_lines(self._text_of(caret.row)))
        return self._file_line_at(caret) or next(in_row, None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        place = self.place_at(point)
        extending = bool(event.modifiers() & _SHIFT)
        if event.button() != Qt.MouseButton.LeftButton:
            if self.selection.is_empty:
                self.select(place, place, reveal=False)
        elif gap := self._gap_under(point):
            on_link = point.x() > self.viewport().width() - current_theme().px(SHOW_ALL_WIDTH)
            self._open(gap, whole=extending or on_link)
        elif event.modifiers() & _CONTROL and (found := self._file_line_at(place)):
            self.file_requested.emit(found)
        else:
            self._anchor = self.selection.anchor if extending else place
            self._whole_rows = self.numbered and point.x() < self.gutter - current_theme().px(8)
            self._dragging.start()
            self._drag_to(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self._dragging.isActive():
            self._drag_to(point)
        elif self._gap_under(point) or (
            event.modifiers() & _CONTROL and self._file_line_at(self.place_at(point))
        ):
            self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            shapes = Qt.CursorShape
            over_text = point.x() >= self.gutter
            self.viewport().setCursor(shapes.IBeamCursor if over_text else shapes.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragging.stop()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row, column = self.place_at(event.position().toPoint())
        if self.document.count and not self.document.gap_at(row):
            for word in _WORD.finditer(self.visible.layouts[row].text):
                if word.start() <= column < word.end():
                    self.select(
                        TextPosition(row, word.start()), TextPosition(row, word.end()), reveal=False
                    )

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ToolTip or not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        words = ""
        if gap := self._gap_under(event.pos()):
            words = describe_gap(gap)
        elif event.x() < self.gutter and self.document.count:
            line = self.visible.layouts[self.place_at(event.pos()).row].row.line
            words = "The model saw this line" if line in self.document.kept else ""
        elif found := self._file_line_at(self.place_at(event.pos())):
            words = plain_tooltip(with_own_keys("Ctrl+click") + f" to open {found}")
        QToolTip.showText(event.globalPos(), words, self)
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, extending = event.key(), bool(event.modifiers() & _SHIFT)
        document, caret = self.document, self.selection.caret
        row = caret.row if self.has_caret else self.visible.top.row
        if not document.count or event.modifiers() & Qt.KeyboardModifier.AltModifier:
            event.ignore()
        elif key in _BY_ROW:
            down = _BY_ROW[key] > 0
            target = (
                self._after(row)
                if down and extending
                else TextPosition(document.step(row, _BY_ROW[key]))
            )
            self._move(target, extending, row)
        elif key in _BY_PAGE:
            before = self.visible.top
            self.scroll_lines(_BY_PAGE[key] * max(self.visible.lines - 1, 1))
            rows = document.ordinal(self.visible.top.row) - document.ordinal(before.row)
            stuck = self.visible.top == before
            target = TextPosition(
                document.step(row, _BY_PAGE[key] * document.count if stuck else rows)
            )
            self._move(target, extending, row, reveal=False)
        elif key == Qt.Key.Key_Home:
            self._move(TextPosition(), extending, row)
        elif key == Qt.Key.Key_End:
            last = document.row_at(document.count)
            self._move(self._after(last) if extending else TextPosition(last), extending, row)
            self.follow(not extending)
        elif key in _SIDEWAYS and extending and not document.gap_at(row):
            length = len(self.visible.layouts[row].text)
            column = max(min(min(caret.column, length) + _SIDEWAYS[key], length), 0)
            self._move(TextPosition(row, column), extending, row)
        elif key in _SIDEWAYS:
            bar = self.horizontalScrollBar()
            bar.setValue(bar.value() + _SIDEWAYS[key] * bar.singleStep())
        elif key in (*ENTER_KEYS, Qt.Key.Key_Space) and (gap := self._gap_to_open(event, row)):
            self._open(gap, whole=extending)
        else:
            event.ignore()

    def _put_selection(self, anchor: TextPosition, caret: TextPosition) -> None:
        self.selection = Selection(anchor, caret)
        self.has_caret = True
        # Text that is being selected must not run away.
        self.following = False

    def _announce_caret(self) -> None:
        row = self.selection.caret.row
        if gap := self.document.gap_at(row):
            announce(self, describe_gap(gap))
        elif self.document.source.row(row):
            announce(self, self.visible.layouts[row].text)

    def _has_arrived(self, row: int) -> bool:
        """The row, and the screen that the view stands at."""
        document = self.document
        has_row = document.gap_at(row) or document.source.row(row)
        return bool(has_row and document.is_current and self.visible.screen() is not None)

    def _look_ahead(self) -> None:
        document, selection = self.document, self.selection
        screen = max(self.visible.lines, _LEAST_SCREEN_ROWS)
        places = [self.visible.top.row]
        if self._waiting and self.has_caret:
            places.append(selection.caret.row)
        needed, ahead = (
            [rows for row in places for rows in document.around(row, reach, screen + reach)]
            for reach in (screen, screen * _SCREENS_AHEAD)
        )
        if self.has_caret:
            # The footer names their lines, even inside a gap.
            ends = (selection.start.row, selection.last_row, selection.caret.row)
            needed += [range(row, row + 1) for row in ends]
        document.source.look_at(needed, ahead)

    def _gap_to_open(self, event: QKeyEvent, row: int) -> Gap | None:
        is_command = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        return None if is_command else self.document.gap_at(row)

    def _move(
        self, place: TextPosition, extending: bool, origin: int, *, reveal: bool = True
    ) -> None:
        anchor = self.selection.anchor if self.has_caret else TextPosition(origin)
        self.select(anchor if extending else place, place, reveal=reveal)

    def _after(self, row: int) -> TextPosition:
        following = self.document.step(row, 1)
        return TextPosition(following) if following > row else TextPosition(row, ROW_END)

    def _open(self, gap: Gap, *, whole: bool) -> None:
        self.document.open_gap(gap, whole=whole)
        self.select(TextPosition(gap.rows.start), TextPosition(gap.rows.start), reveal=False)
        self.refresh()

    def _file_line_at(self, place: TextPosition) -> FileLine | None:
        return file_line_at(self._text_of(place.row), place.column)

    def _text_of(self, row: int) -> str:
        is_shown = self.document.count and not self.document.gap_at(row)
        return self.visible.layouts[row].text if is_shown else ""

    def _gap_under(self, point: QPoint) -> Gap | None:
        height = self.visible.layouts.line_height
        bottom = max(
            (line + self.visible.height(row) for row, line in self.visible.rows()), default=0
        )
        return (
            self.document.gap_at(self.place_at(point).row)
            if point.y() <= bottom * height + 4
            else None
        )

    def _drag_to(self, point: QPoint) -> None:
        self._pointer = point
        anchor, place = self._anchor, self.place_at(point)
        if self._whole_rows and place.row >= anchor.row:
            anchor, place = TextPosition(anchor.row), self._after(place.row)
        elif self._whole_rows:
            anchor, place = self._after(anchor.row), TextPosition(place.row)
        self.select(anchor, place, reveal=False)

    def _scroll_toward_pointer(self) -> None:
        box, point = self.viewport().rect(), self._pointer
        if not box.contains(point):
            beyond = point.y() - max(min(point.y(), box.bottom()), 0)
            self.scroll_lines((beyond > 0) - (beyond < 0) + int(beyond / 12))
            bar = self.horizontalScrollBar()
            bar.setValue(bar.value() + point.x() - max(min(point.x(), box.right()), 0))
            self._drag_to(point)

    def _reveal(self, place: TextPosition, *, centre: bool) -> None:
        hidden = not self.document.count or self.document.gap_at(place.row)
        part, x = (0, 0.0) if hidden else self.visible.layouts[place.row].locate(place.column)
        self.visible.reveal(Position(place.row, part), centre=centre)
        self._sync()
        bar, margin = self.horizontalScrollBar(), 4 * self.visible.layouts.char_width
        bar.setValue(round(min(max(bar.value(), x + margin - bar.pageStep()), x - margin)))

    def _restyle(self) -> None:
        self.visible.layouts = RowLayouts(self.document.source, self.visible.layouts.wrap_width)
        self.refresh()

    def _scale(self) -> int:
        return self.document.count // _MAX_SCROLL + 1

    def _sync(self) -> None:
        self._look_ahead()
        visible, document, scale = self.visible, self.document, self._scale()
        rows = [row for row, _ in visible.rows()]
        arrived = (row for row in rows if not document.gap_at(row) and document.source.row(row))
        widths = (visible.layouts[row].width for row in arrived)
        # The range only grows, or the text would jump sideways while scrolling down.
        self._widest = max([self._widest, *widths])
        end, room = visible.end(), self.viewport().width() - self.gutter
        self._syncing = True
        down, across = self.verticalScrollBar(), self.horizontalScrollBar()
        down.setMaximum((document.ordinal(end.row) + bool(end.part)) // scale)
        down.setPageStep(max(len(rows) - 1, 1))
        if not down.isSliderDown():
            at_end = visible.top == end
            down.setValue(down.maximum() if at_end else document.ordinal(visible.top.row) // scale)
        across.setMaximum(0 if self.wraps else max(round(self._widest) + Space.M - room, 0))
        across.setPageStep(room)
        across.setSingleStep(round(8 * visible.layouts.char_width))
        self._syncing = False
        self.viewport().update()
        self.changed.emit()
