"""One terminal's screen: it draws the rows that the service sends, and sends back the input."""

import shlex
import time
from collections.abc import Callable
from typing import Any, Literal

from PySide6.QtCore import QEvent, QPointF, QRect, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import (
    QClipboard,
    QContextMenuEvent,
    QDragEnterEvent,
    QDropEvent,
    QFocusEvent,
    QGuiApplication,
    QHideEvent,
    QInputMethodEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QMenu, QScrollBar, QWidget

from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.terminals import (
    SHIFT,
    Colours,
    Focus,
    Frame,
    Input,
    Mouse,
    Pasted,
    Row,
    Scroll,
    Select,
    Typed,
    Wheel,
)
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.composer.intake import local_files
from muxdesk.ui.terminal import keys
from muxdesk.ui.terminal.painting import Grid
from muxdesk.ui.terminal.rows import Link, link_at, row_text
from muxdesk.ui.theme import current_theme

# Three rows to a notch of the wheel.
_WHEEL_UNITS_PER_ROW = 40
_DRAG_SCROLL_MS = 40
# Each change of size reflows the scrollback, and makes the program draw again.
_RESIZE_MS = 30
# About 10 ms of work.
_RUNS_PER_PAINT = 400
_CONTROL, _SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
_BUTTONS: dict[Qt.MouseButton, Literal["left", "middle", "right"]] = {
    Qt.MouseButton.LeftButton: "left",
    Qt.MouseButton.MiddleButton: "middle",
    Qt.MouseButton.RightButton: "right",
}
_MENU: dict[keys.Action, str] = {
    "copy": "Copy",
    "paste": "Paste",
    "select_all": "Select all",
    "find": "Find",
    "attach": "Add to message",
}


class TerminalView(QWidget):
    """It watches its terminal only while it shows. What is typed before it has one waits."""

    # One of `keys.Action` that concerns more than the screen.
    action_requested = Signal(str)
    file_requested = Signal(object)
    # A web address, and whether the terminal is the user's own.
    link_requested = Signal(str, bool)
    selection_changed = Signal()
    # Enter or Esc was pressed after the program had ended.
    dismissed = Signal()

    def __init__(self, bridge: Bridge, *, is_borrowed: bool = False) -> None:
        """A borrowed terminal is a command's. Until it gets the focus, it keeps its height, and
        its program hears nothing of the pointer.
        """
        super().__init__()
        self._bridge, self._service = bridge, bridge.service.terminals
        self._only_watches = self._is_borrowed = is_borrowed
        self.terminal_id = ""
        self.has_ended = False
        self.frame = Frame(0, 0)
        self._rows: list[Row] = []
        self._waiting: list[Input] = []
        self._grid = Grid()
        # Rows of the screen that lie above the widget, while the screen is the taller.
        self._hidden_rows = 0
        self._composing = ""
        self._link: Link | None = None
        self._wheel_turned = 0
        self._selecting: Literal["cell", "word", "line"] | None = None
        self._double_clicked_at = 0.0
        self._pointer, self._reported_cell = QPointF(), (-1, -1)
        self._bar = QScrollBar(self)
        self._bar.setCursor(Qt.CursorShape.ArrowCursor)
        self._bar.hide()
        self._bar.valueChanged.connect(lambda top: self._send(Scroll(top)))
        self._drag_scroll = QTimer(self, interval=_DRAG_SCROLL_MS)
        self._drag_scroll.timeout.connect(self._scroll_under_drag)
        self._stale: set[int] = set()
        self._last_painted = -1
        self._next_rows = QTimer(self, singleShot=True, interval=1)
        self._next_rows.timeout.connect(self._update_some_rows)
        self._resizing = QTimer(self, singleShot=True, interval=_RESIZE_MS)
        self._resizing.timeout.connect(self._fit)
        self.setAccessibleName("Terminal")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.IBeamCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setInputMethodHints(Qt.InputMethodHint.ImhNoPredictiveText)
        self.setMouseTracking(True)
        self.setAcceptDrops(True)
        current_theme().changed.connect(self._on_theme_changed)

    @property
    def capacity(self) -> tuple[int, int]:
        """The columns and rows that fit."""
        grid = self._grid
        columns = int((self.width() - 2 * grid.left) / grid.cell_width)
        return max(columns, 2), max((self.height() - 2 * grid.top) // grid.cell_height, 1)

    def text(self) -> str:
        return "\n".join(map(row_text, self._rows)).rstrip()

    def cell_box(self, column: int, row: int) -> QRect:
        return self._grid.box(row - self._hidden_rows, column, column + 1).toRect()

    def connect_to(self, terminal_id: str) -> None:
        self.terminal_id = terminal_id
        self._watch()
        waiting, self._waiting = self._waiting, []
        for given in waiting:
            self._send(given)

    def show_frame(self, frame: Frame) -> None:
        before, self.frame, hidden_before = self.frame, frame, self._hidden_rows
        self._rows = [*self._rows, *[Row()] * frame.height][: frame.height]
        for y, row in frame.changed:
            self._rows[y] = row
        self._keep_cursor_in_view()
        if _layout(before) != _layout(frame) or hidden_before != self._hidden_rows:
            self.update()
        else:
            self._stale.update((y for y, _ in frame.changed), _cursor_rows(before, frame))
            self._update_some_rows()
        if (before.top, before.total, before.height) != (frame.top, frame.total, frame.height):
            self._move_bar()
        if before.has_selection != frame.has_selection:
            self.selection_changed.emit()
        if before.cursor != frame.cursor and self.hasFocus():
            QGuiApplication.inputMethod().update(Qt.InputMethodQuery.ImCursorRectangle)
        if self._link is not None and frame.changed:
            self._point_at_link(None)
        if self._only_watches and not before.height:
            self._fit()

    def perform(self, action: keys.Action) -> None:
        frame = self.frame
        match action:
            case "copy":
                self._copy(QClipboard.Mode.Clipboard)
            case "paste":
                self._paste(QClipboard.Mode.Clipboard)
            case "select_all":
                self._send(Select(0, 0, "all"))
            case "page_up" | "page_down":
                rows = max(frame.height - 1, 1)
                self._send(Wheel(-rows if action == "page_up" else rows, modifiers=SHIFT))
            case "top" | "bottom":
                self._send(Scroll(0 if action == "top" else 2 * frame.total))
            case _:
                self.action_requested.emit(action)

    def showEvent(self, event: QShowEvent) -> None:
        self._watch()

    def hideEvent(self, event: QHideEvent) -> None:
        self._only_watches = self._is_borrowed
        if self.terminal_id:
            self._bridge.run(self._service.unwatch(self.terminal_id))

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = self._bar.sizeHint().width()
        self._bar.setGeometry(self.width() - width, 0, width, self.height())
        self._keep_cursor_in_view()
        self._resizing.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        grid, frame, colours = self._grid, self.frame, current_theme().colours
        hidden, area = self._hidden_rows, event.rect()
        first = max(0, (area.top() - grid.top) // grid.cell_height)
        after = min(self.capacity[1], (area.bottom() - grid.top) // grid.cell_height + 1)
        rows = [
            (y, row.runs)
            for y, row in enumerate(self._rows[hidden + first : hidden + after], first)
            if event.region().intersects(grid.box(y, 0, frame.columns).toRect())
        ]
        with QPainter(self) as painter:
            painter.fillRect(area, colours.background)
            for y, runs in rows:
                grid.paint_backgrounds(painter, y, runs)
            for y, left, right in frame.matches:
                is_current = (y, left, right) in frame.selected
                wash = colours.match_current if is_current else colours.match
                painter.fillRect(grid.box(y - hidden, left, right), wash)
            for y, left, right in set(frame.selected).difference(frame.matches):
                painter.fillRect(grid.box(y - hidden, left, right), colours.selection)
            for y, runs in rows:
                grid.paint_text(painter, y, runs)
            for y, left, right in self._link.stretches if self._link else ():
                grid.underline(painter, grid.box(y - hidden, left, right), colours.accent_text)
            if (cursor := frame.cursor) is None or self.has_ended:
                return
            if self._composing:
                grid.paint_composing(painter, cursor.row - hidden, cursor.column, self._composing)
            else:
                row = self._rows[cursor.row]
                grid.paint_cursor(painter, cursor.row - hidden, row, cursor, self.hasFocus())

    # The keyboard

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            event.setAccepted(keys.action_for(event) != "window")
            return True
        return super().event(event)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        """Tab is the program's."""
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (action := keys.action_for(event)) == "window":
            event.ignore()
        elif action is not None:
            self.perform(action)
        elif self.has_ended:
            if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
                self.dismissed.emit()
        elif given := keys.input_for(event):
            self._send(given)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = event.preeditString()
        if event.commitString():
            self._send(Typed(event.commitString()))
        self.update()

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> Any:
        if query == Qt.InputMethodQuery.ImCursorRectangle and (cursor := self.frame.cursor):
            return self.cell_box(cursor.column, cursor.row)
        if query == Qt.InputMethodQuery.ImFont:
            return self._grid.font
        return super().inputMethodQuery(query)

    def focusInEvent(self, event: QFocusEvent) -> None:
        if self._only_watches:
            self._only_watches = False
            self._fit()
        self._send(Focus(True))
        self.update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._send(Focus(False))
        self._stop_selecting()
        self.update()

    # The pointer

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer, button = event.position(), event.button()
        is_left = button == Qt.MouseButton.LeftButton
        if is_left and event.modifiers() & _CONTROL and (link := self._link_under_pointer()):
            self._open(link.target)
        elif self._is_the_programs(event):
            self._report("press", button, event)
        elif button == Qt.MouseButton.MiddleButton:
            self._paste(QClipboard.Mode.Selection)
        elif is_left:
            since = (time.monotonic() - self._double_clicked_at) * 1000
            self._selecting = "line" if since < QApplication.doubleClickInterval() else "cell"
            if event.type() == QEvent.Type.MouseButtonDblClick:
                self._selecting, self._double_clicked_at = "word", time.monotonic()
            self._select(extends=bool(event.modifiers() & _SHIFT) and self.frame.has_selection)
            self._drag_scroll.start()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if self._selecting:
            self._select(extends=True)
            return
        self._point_at_link(self._link_under_pointer() if event.modifiers() & _CONTROL else None)
        if self._is_the_programs(event) and self._cell() != self._reported_cell:
            held = (each for each in _BUTTONS if event.buttons() & each)
            self._report("motion", next(held, Qt.MouseButton.NoButton), event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if self._selecting:
            self._stop_selecting()
            if QGuiApplication.clipboard().supportsSelection():
                self._copy(QClipboard.Mode.Selection)
        elif self._is_the_programs(event):
            self._report("release", event.button(), event)

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at_link(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & _CONTROL:
            event.ignore()
            return
        self._pointer = event.position()
        self._wheel_turned -= event.angleDelta().y()
        if rows := int(self._wheel_turned / _WHEEL_UNITS_PER_ROW):
            self._wheel_turned -= rows * _WHEEL_UNITS_PER_ROW
            wheel = Wheel(rows, *self._cell(), keys.modifier_bits(event.modifiers()))
            self._send(Scroll(self.frame.top + rows) if self._only_watches else wheel)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse and self._is_the_programs(event):
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for action, title in _MENU.items():
            entry = menu.addAction(title, self._performer(action))
            entry.setShortcut(QKeySequence(keys.shortcut_for(action)))
            entry.setShortcutVisibleInContextMenu(True)
            entry.setEnabled(self.frame.has_selection or action not in ("copy", "attach"))
        menu.popup(event.globalPos())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasText() or bool(local_files(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = shlex.join(map(str, local_files(event.mimeData())))
        self._send(Pasted(f"{paths} " if paths else event.mimeData().text()))
        self.setFocus()

    def _performer(self, action: keys.Action) -> Callable[[], None]:
        return lambda: self.perform(action)

    def _is_the_programs(self, event: QMouseEvent | QContextMenuEvent) -> bool:
        is_apart = self._only_watches or self.has_ended or event.modifiers() & _SHIFT
        return self.frame.wants_mouse and not is_apart

    def _cell(self, *, nearest_edge: bool = False) -> tuple[int, int]:
        grid = self._grid
        column = (self._pointer.x() - grid.left) / grid.cell_width + nearest_edge / 2
        row = (self._pointer.y() - grid.top) // grid.cell_height
        return max(int(column), 0), int(row) + self._hidden_rows

    def _report(
        self,
        action: Literal["press", "release", "motion"],
        button: Qt.MouseButton,
        event: QMouseEvent,
    ) -> None:
        self._reported_cell = self._cell()
        modifiers = keys.modifier_bits(event.modifiers())
        self._send(Mouse(action, _BUTTONS.get(button), *self._reported_cell, modifiers))

    def _select(self, *, extends: bool) -> None:
        if unit := self._selecting:
            self._send(Select(*self._cell(nearest_edge=unit == "cell"), unit, extends))

    def _stop_selecting(self) -> None:
        self._selecting = None
        self._drag_scroll.stop()

    def _scroll_under_drag(self) -> None:
        y = self._pointer.y()
        if beyond := min(y, 0) or max(y - self.height(), 0):
            rows = int(beyond / self._grid.cell_height) + (1 if beyond > 0 else -1)
            self._send(Scroll(self.frame.top + rows))
            self._select(extends=True)

    def _link_under_pointer(self) -> Link | None:
        return link_at(self._rows, *self._cell())

    def _point_at_link(self, link: Link | None) -> None:
        if link != self._link:
            self._link, shapes = link, Qt.CursorShape
            self.setCursor(shapes.PointingHandCursor if link else shapes.IBeamCursor)
            self.update()

    def _open(self, target: FileLine | str) -> None:
        if isinstance(target, str):
            self.link_requested.emit(target, not self._is_borrowed)
        else:
            work = self._service.locate(self.terminal_id, target)
            self._bridge.run(work, self.file_requested.emit, owner=self)

    def _copy(self, mode: QClipboard.Mode) -> None:
        def put(text: str) -> None:
            if text:
                QGuiApplication.clipboard().setText(text, mode)

        self._bridge.run(self._service.selection(self.terminal_id), put)

    def _paste(self, mode: QClipboard.Mode) -> None:
        if text := QGuiApplication.clipboard().text(mode):
            self._send(Pasted(text))

    # The service

    def _send(self, given: Input) -> None:
        if self.terminal_id:
            self._bridge.run(self._service.send(self.terminal_id, given))
        else:
            self._waiting.append(given)

    def _watch(self) -> None:
        if self.terminal_id and self.isVisible():
            colours = current_theme().colours
            own = Colours(colours.text.name(), colours.background.name())
            self._bridge.run(self._service.watch(self.terminal_id, own))
            self._fit()

    def _fit(self) -> None:
        columns, rows = self.capacity
        if self._only_watches:
            rows = self.frame.height
        if self.terminal_id and rows and self.isVisible():
            self._bridge.run(self._service.resize(self.terminal_id, columns, rows))

    def _update_some_rows(self) -> None:
        """A screen with a colour for each cell is painted in turns, with key presses between."""
        if self._next_rows.isActive() or not self._stale:
            return
        # It goes on below the last turn's rows, so that a flood cannot starve the lowest.
        waiting = sorted(self._stale, key=lambda y: (y <= self._last_painted, y))
        budget = _RUNS_PER_PAINT
        for y in waiting:
            if budget <= 0:
                self._next_rows.start()
                return
            self._stale.remove(y)
            self._last_painted, box = y, self.cell_box(0, y)
            self.update(0, box.y(), self.width(), box.height())
            budget -= self._rows[y].run_count if y < len(self._rows) else 0

    def _keep_cursor_in_view(self) -> None:
        frame, room = self.frame, self.capacity[1]
        self._hidden_rows = 0
        if frame.height > room:
            written = (y for y, row in enumerate(self._rows) if row_text(row))
            wanted = frame.cursor.row if frame.cursor else max(written, default=0)
            self._hidden_rows = max(wanted + 1 - room, 0)

    def _move_bar(self) -> None:
        frame = self.frame
        with QSignalBlocker(self._bar):
            self._bar.setRange(0, frame.total - frame.height)
            self._bar.setPageStep(frame.height)
            if not self._bar.isSliderDown():
                self._bar.setValue(frame.top)
        self._bar.setVisible(frame.total > frame.height)

    def _on_theme_changed(self) -> None:
        self._grid = Grid()
        self._watch()
        self.update()


def _layout(frame: Frame) -> tuple[object, ...]:
    return frame.columns, frame.height, frame.selected, frame.matches


def _cursor_rows(*frames: Frame) -> list[int]:
    return [frame.cursor.row for frame in frames if frame.cursor]
