"""The mouse: hovering, clicking, selecting and the wheel."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QHelpEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QToolTip

from muxdesk.protocol.file_lines import file_line_at, linked_file
from muxdesk.ui.markdown.inline import can_open
from muxdesk.ui.markdown.styled import Span
from muxdesk.ui.theme import current_theme
from muxdesk.ui.transcript.overlay import Target
from muxdesk.ui.transcript.paint.sheet import Control
from muxdesk.ui.transcript.selection import Selection, word_at
from muxdesk.ui.transcript.state import Position
from muxdesk.ui.transcript.surface import Surface
from muxdesk.ui.transcript.viewport import Placed
from muxdesk.ui.widgets.labels import plain_tooltip

_Type = QEvent.Type
_WHEEL_LINE = 28
_TOOLTIP_CHARS = 500


class Pointer(QObject):
    selected = Signal()
    # Where on the screen, the message's depth, and the block and link under the pointer.
    menu_requested = Signal(QPoint, object, object, object)

    def __init__(self, surface: Surface) -> None:
        super().__init__(surface)
        self._surface, self._overlay = surface, surface.overlay
        self._point: QPointF | None = None
        self._pressed_at = QPointF()
        self._pressed: Target | str | None = None
        # The character, word or block under the press, while a drag selects from it.
        self._seed: Selection | None = None
        # While a scroll bar is held: what to call with the pointer's x.
        self._drag: Callable[[float], object] | None = None
        self._double_clicked_at = -1 << 32
        self._wheel_rest = 0.0
        self._autoscroll = QTimer(self, interval=16)
        self._autoscroll.timeout.connect(self._on_autoscroll)
        surface.arranged.connect(self._track)
        surface.flow.actions.copied.connect(self._on_copied)
        surface.setMouseTracking(True)
        surface.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        match event:
            case QMouseEvent() if event.type() == _Type.MouseMove:
                self._move(event)
            case QMouseEvent() if event.button() != Qt.MouseButton.LeftButton:
                pass
            case QMouseEvent() if event.type() == _Type.MouseButtonRelease:
                self._release(event)
            case QMouseEvent():
                self._press(event)
            # With Ctrl the wheel zooms, which is the window's business.
            case QWheelEvent() if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self._wheel(event)
            case QHelpEvent() if event.type() == _Type.ToolTip:
                self._show_tooltip(event)
            case QContextMenuEvent() if event.reason() != QContextMenuEvent.Reason.Keyboard:
                self._ask_for_menu(event)
            case _:
                if event.type() == _Type.Leave:
                    self._leave()
                return False
        event.accept()
        return True

    def _press(self, event: QMouseEvent) -> None:
        overlay, point = self._overlay, event.position()
        self._point = self._pressed_at = point
        overlay.focused = overlay.current_depth = None
        control = self._control_at(point)
        in_code_too = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        self._pressed = control[0] if control else self._link_at(point, in_code_too=in_code_too)
        self._seed = None
        if control and control[1].drag and (placed := self._block_at(point)):
            left, drag = self._surface.origin(placed).x(), control[1].drag
            self._pressed, self._drag = None, lambda x: drag(point.x() - left, x - left)
            self._move(event)
            return
        if control is None and (found := self._position_at(point)) is not None:
            position, text = found
            since_double = event.timestamp() - self._double_clicked_at
            if event.type() == QEvent.Type.MouseButtonDblClick:
                self._double_clicked_at, self._pressed = event.timestamp(), None
                self._seed = word_at(position, text)
            elif since_double < QApplication.doubleClickInterval() and self._selects(position):
                place = position.place
                self._seed = Selection(Position(place, 0), Position(place, len(text)))
            elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier and overlay.selection:
                self._seed = Selection(overlay.selection.origin, overlay.selection.origin)
            else:
                self._seed = Selection(position, position)
        if self._seed is None:
            overlay.selection = None
        self._track()
        self._surface.update()

    def _move(self, event: QMouseEvent) -> None:
        self._point = event.position()
        if not event.buttons() & Qt.MouseButton.LeftButton:
            self._seed = self._drag = None
        elif self._drag is not None:
            self._drag(self._point.x())
            self._surface.schedule()
        elif self._seed is not None and not self._autoscroll.isActive() and self._overshoot():
            self._autoscroll.start()
        self._track()

    def _release(self, event: QMouseEvent) -> None:
        point, pressed = event.position(), self._pressed
        selecting, self._seed, self._pressed = self._seed is not None, None, None
        self._drag = None
        self._autoscroll.stop()
        still = (point - self._pressed_at).manhattanLength() < QApplication.startDragDistance()
        if isinstance(pressed, tuple):
            # While a reply streams, the control may have moved from under a still pointer.
            for target, control, rect in list(self._surface.controls()):
                if target == pressed and (still or rect.contains(point)):
                    self._overlay.hovered = target
                    control.action()
                    self._surface.schedule()
                    break
        elif pressed is not None and still:
            self._surface.flow.actions.follow(pressed)
        elif selecting:
            self._surface.schedule()
            self.selected.emit()

    def _leave(self) -> None:
        if self._seed is None:
            self._point = None
            self._track()

    def _wheel(self, event: QWheelEvent) -> None:
        if self._wheel_sideways(event):
            return
        lines = event.angleDelta().y() / 120 * QApplication.wheelScrollLines()
        # On X11 the pixel delta is the driver's own guess, and Qt advises against it.
        exact = 0 if QApplication.platformName() == "xcb" else event.pixelDelta().y()
        self._wheel_rest -= exact or lines * current_theme().px(_WHEEL_LINE)
        if distance := int(self._wheel_rest):
            self._wheel_rest -= distance
            self._surface.scroll_by(distance)

    def _wheel_sideways(self, event: QWheelEvent) -> bool:
        angle, placed = event.angleDelta(), self._block_at(event.position())
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        sideways = placed.block.sideways if placed else None
        if not (sideways and sideways.overflows and (shifted or abs(angle.x()) > abs(angle.y()))):
            return False
        sideways.move_by(-current_theme().px(angle.x() or angle.y()) / 2)
        self._surface.schedule()
        return True

    def _show_tooltip(self, event: QHelpEvent) -> None:
        point = QPointF(event.pos())
        control, link = self._control_at(point), self._link_at(point)
        text = control[1].tooltip if control else (link or "")[:_TOOLTIP_CHARS]
        if (span := self._span_at(point)) and span.tip:
            text = span.tip
        elif link and not _opens(link):
            text += "\nOnly web and mail links, and files, open."
        QToolTip.showText(event.globalPos(), plain_tooltip(text), self._surface)

    def _ask_for_menu(self, event: QContextMenuEvent) -> None:
        point = QPointF(event.pos())
        under = self._block_at(point)
        depth = under.place.depth if under else None
        self.menu_requested.emit(
            event.globalPos(), depth, under, self._link_at(point, in_code_too=True)
        )

    def _block_at(self, point: QPointF) -> Placed | None:
        placed = self._surface.viewport.placed
        return next((each for each in placed if each.top <= point.y() < each.bottom), None)

    def _control_at(self, point: QPointF) -> tuple[Target, Control] | None:
        hits = [
            (target, control)
            for target, control, rect in self._surface.controls()
            if rect.contains(point) and not control.link
        ]
        return hits[-1] if hits else None

    def _link_at(self, point: QPointF, *, in_code_too: bool = False) -> str | None:
        span = self._span_at(point)
        if span and span.target:
            return span.target
        # Code and output are for selecting, so a line of a file is no link there until asked for.
        found = self._position_at(point) if in_code_too else None
        place = file_line_at(found[1], found[0].offset) if found else None
        return str(place) if place else None

    def _span_at(self, point: QPointF) -> Span | None:
        if (placed := self._block_at(point)) is None:
            return None
        local, window = point - self._surface.origin(placed), placed.sheet.window
        if window is not None and not window[0] <= local.x() <= window[1]:
            return None
        return next(filter(None, (box.span_at(local) for box in placed.sheet.boxes)), None)

    def _selects(self, position: Position) -> bool:
        selection = self._overlay.selection
        return selection is not None and selection.start <= position <= selection.end

    def _position_at(self, point: QPointF) -> tuple[Position, str] | None:
        texts = [each for each in self._surface.viewport.placed if each.sheet.boxes]
        if not texts:
            return None
        placed = min(texts, key=lambda each: max(each.top - point.y(), point.y() + 1 - each.bottom))
        local = point - self._surface.origin(placed)
        box = min(placed.sheet.boxes, key=lambda each: _distance(each.rect, local))
        return Position(placed.place, box.offset_at(local)), placed.block.text

    def _track(self) -> None:
        """Follows the pointer, and also whatever scrolls under it."""
        overlay, point = self._overlay, self._point
        before = (overlay.hovered, overlay.hovered_depth, overlay.selection)
        placed = None if point is None else self._block_at(point)
        control = None if point is None or self._seed else self._control_at(point)
        overlay.hovered = control[0] if control else None
        overlay.hovered_depth = placed.place.depth if placed else None
        if overlay.copied not in (overlay.hovered, overlay.focused):
            overlay.copied = None
        if point is not None:
            if self._seed is not None and (found := self._position_at(point)) is not None:
                overlay.selection = _extended(self._seed, found[0])
                if not overlay.selection.empty:
                    # A stream must not pull the text from under a drag.
                    self._surface.viewport.following = False
            self._surface.setCursor(self._cursor(point, placed))
        if before != (overlay.hovered, overlay.hovered_depth, overlay.selection):
            self._surface.update()

    def _cursor(self, point: QPointF, placed: Placed | None) -> Qt.CursorShape:
        if self._overlay.hovered or (self._seed is None and _opens(self._link_at(point) or "")):
            return Qt.CursorShape.PointingHandCursor
        local = point - self._surface.origin(placed) if placed else point
        if self._seed or (placed and any(box.rect.contains(local) for box in placed.sheet.boxes)):
            return Qt.CursorShape.IBeamCursor
        return Qt.CursorShape.ArrowCursor

    def _overshoot(self) -> int:
        y = 0 if self._point is None else int(self._point.y())
        return y if y < 0 else max(0, y - self._surface.height())

    def _on_autoscroll(self) -> None:
        if self._seed is None or not (distance := self._overshoot()):
            self._autoscroll.stop()
        else:
            self._surface.scroll_by(max(-60, min(distance, 60)))

    def _on_copied(self) -> None:
        target = self._overlay.focused or self._overlay.hovered
        self._overlay.copied = target if target and target[1].startswith("Copy") else None
        self._surface.update()


def _distance(rect: QRectF, point: QPointF) -> tuple[float, float]:
    """Across first, which picks a table's column, and then down, which picks a run's line."""
    across = max(rect.left() - point.x(), point.x() - rect.right(), 0)
    return across, max(rect.top() - point.y(), point.y() + 1 - rect.bottom(), 0)


def _opens(link: str) -> bool:
    return can_open(link) or linked_file(link) is not None


def _extended(seed: Selection, position: Position) -> Selection:
    if position < seed.start:
        return Selection(seed.end, position)
    return Selection(seed.start, max(position, seed.end))
