"""The painted area: it lays out what is visible, at most once a frame, and idles without timers."""

import time
from collections.abc import Iterator
from copy import copy

import shiboken6
from PySide6.QtCore import QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QRegion, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.ui.bridge import Bridge
from muxdesk.ui.theme import PROSE_WIDTH, Space, current_theme
from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.flow import Flow
from muxdesk.ui.transcript.overlay import Overlay, Target
from muxdesk.ui.transcript.paint.sheet import Control
from muxdesk.ui.transcript.scroll_bar import TranscriptScrollBar
from muxdesk.ui.transcript.state import Position, State
from muxdesk.ui.transcript.viewport import Anchor, Placed, Viewport

_FRAME_MS = 16
_STREAM_MS = 33
_SPIN_MS = 66
_AHEAD_MS = 2
# How far a block may paint beside the column: a row's hover, the mark of the current message.
_OVERHANG = 14
# Far enough up to be out of sight. Hiding a widget instead would take its focus away.
_PARKED = -100_000


class Surface(QWidget):
    arranged = Signal()

    def __init__(
        self, bridge: Bridge, state: State, parent: QWidget, flow_type: type[Flow] = Flow
    ) -> None:
        super().__init__(parent)
        self.state = state
        self.flow = flow_type(state, Actions(bridge, state, self))
        self.viewport = Viewport(self.flow)
        self.overlay = Overlay()
        self.scroll_bar = TranscriptScrollBar(self.flow, self.viewport, self)
        self.scroll_bar.hide()
        self.scroll_bar.scrolled.connect(self.schedule)
        # While True, the branch is on its way and the position is left alone.
        self.awaiting_branch = False
        # A child that stays put over the text. As a sibling, it would stop Qt from moving pixels.
        self.floating_button: QWidget | None = None
        self._overlay_shown = Overlay()
        self._left = 0
        self._cost_ms = 0
        self._second = 0
        self._embedded: set[QWidget] = set()
        self._frame = QTimer(self, singleShot=True)
        self._frame.timeout.connect(self.arrange)
        self._ahead = QTimer(self, singleShot=True, interval=_AHEAD_MS)
        self._ahead.timeout.connect(self._look_ahead)
        self._spin = QTimer(self, singleShot=True, interval=_SPIN_MS)
        self._spin.timeout.connect(self._on_spin)
        self.setAccessibleName("Transcript")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        current_theme().changed.connect(self.refresh)

    @property
    def settled(self) -> bool:
        return not self._frame.isActive() and not self.awaiting_branch

    def clear(self) -> None:
        self.flow.clear()
        self.state.spared.clear()
        self.viewport.clear()
        self.overlay.clear()
        self._place_widgets()
        self.scroll_bar.hide()
        self.update()

    def schedule(self, delay_ms: int = 0) -> None:
        if not self._frame.isActive() or self._frame.remainingTime() > delay_ms:
            self._frame.start(delay_ms)

    def refresh(self) -> None:
        self.flow.invalidate()
        self.schedule()

    def refresh_soon(self) -> None:
        """For a stream. A costly layout is done less often, so that input gets its turn."""
        self.flow.invalidate()
        if not self._frame.isActive():
            self._frame.start(max(_STREAM_MS, 4 * self._cost_ms))

    def scroll_by(self, distance: int) -> None:
        self.viewport.move_by(distance)
        self.schedule()

    def scroll_to(self, anchor: Anchor | None) -> None:
        self.viewport.move_to(anchor)
        self.schedule()

    def hold_still(self) -> None:
        self.viewport.following = False
        self.refresh()

    def reveal(self, position: Position, *, centred: bool = False) -> None:
        """Scrolls no further than it takes, or with `centred`, to the upper middle."""
        found = next(self.flow.forwards(position.place), None)
        if found is None:
            return
        self.arrange()
        place, sheet = found[0], self.viewport.sheet(found[1])
        lines = (
            rect for box in sheet.boxes for rect in box.rects(position.offset, position.offset)
        )
        line = next(lines, QRectF(0, 0, 0, min(sheet.height, self.height() // 2)))
        if (sideways := found[1].sideways) and sheet.window is not None and sheet.boxes:
            left, right = sheet.window
            if not left <= line.x() <= right - Space.XL:
                sideways.move_by(line.x() - (left + right) / 2)
                self.arrange()
        shown = next((each for each in self.viewport.placed if each.place == place), None)
        above = shown.top + line.top() < 0 if shown else place < self.viewport.anchor.place
        if shown is not None and not above and shown.top + line.bottom() <= self.height():
            return
        top = Space.XL if above else self.height() - Space.XL - line.height()
        self.viewport.move_to(
            Anchor(place, int((self.height() / 3 if centred else top) - line.y()))
        )
        self.arrange()

    def arrange(self) -> None:
        self._frame.stop()
        if self.awaiting_branch or not self.isVisible():
            return
        started, viewport = time.thread_time(), self.viewport
        before, left = viewport.placed, self._left
        viewport.width = max(120, min(current_theme().px(PROSE_WIDTH), self.width() - 2 * Space.XL))
        viewport.height = self.height()
        self._left = (self.width() - viewport.width) // 2
        viewport.arrange()
        if not viewport.following and self.state.live.activity != "idle":
            self.state.turns.spare({each.place.depth for each in viewport.placed})
        if not viewport.prepared:
            self._frame.start(_FRAME_MS)
        elif not viewport.following:
            self._ahead.start()
        had_widgets = bool(self._embedded)
        self._place_widgets()
        self.scroll_bar.sync()
        if not self._spin.isActive() and any(each.sheet.spinners for each in viewport.placed):
            self._spin.start()
        self._cost_ms = int(1000 * (time.thread_time() - started))
        same_overlay, self._overlay_shown = self.overlay == self._overlay_shown, copy(self.overlay)
        if same_overlay and left == self._left and not self._embedded and not had_widgets:
            self._repaint_changes(before)
        else:
            self.update()
        self.arranged.emit()

    def origin(self, placed: Placed) -> QPointF:
        return QPointF(self._left, placed.top)

    def controls(self) -> Iterator[tuple[Target, Control, QRectF]]:
        """The painted controls in view, in reading order, each with its place on the surface."""
        for placed in self.viewport.placed:
            for control in placed.sheet.controls:
                rect = control.rect.translated(self.origin(placed))
                if rect.bottom() > 0 and rect.top() < self.height():
                    yield (placed.place, control.name), control, rect

    def showEvent(self, event: QShowEvent) -> None:
        self.arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = self.scroll_bar.sizeHint().width()
        self.scroll_bar.setGeometry(self.width() - width, 0, width, self.height())
        self.arrange()

    def paintEvent(self, event: QPaintEvent) -> None:
        dirty, width = event.region(), self.width()
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), current_theme().colours.background)
            x = y = 0
            for placed in self.viewport.placed:
                if dirty.intersects(QRect(0, placed.top, width, placed.sheet.height)):
                    painter.translate(self._left - x, placed.top - y)
                    x, y = self._left, placed.top
                    self.overlay.paint(painter, placed)

    def _repaint_changes(self, before: list[Placed]) -> None:
        """Moves the pixels of the blocks that only moved, and paints the rest."""
        margin = current_theme().px(_OVERHANG)
        column = QRect(self._left - margin, 0, self.viewport.width + 2 * margin, self.height())
        tops = {each.sheet: each.top for each in before}
        placed = self.viewport.placed
        shift = next((each.top - tops[each.sheet] for each in placed if each.sheet in tops), None)
        if shift is None:
            self.update()
            return
        stale = QRegion()
        if shift:
            self.scroll(0, shift, column)
            if self.floating_button is not None and self.floating_button.isVisible():
                stale += self.floating_button.geometry()
                stale += self.floating_button.geometry().translated(0, shift)
        for each in placed:
            if tops.get(each.sheet) != each.top - shift:
                stale += QRect(column.x(), each.top, column.width(), each.sheet.height)
        below = placed[-1].bottom
        if below < before[-1].bottom + shift:
            stale += QRect(column.x(), below, column.width(), self.height())
        self.update(stale)

    def _place_widgets(self) -> None:
        shown: set[QWidget] = set()
        for placed in self.viewport.placed:
            if placed.sheet.widget is not None:
                widget, rect = placed.sheet.widget
                widget.setGeometry(rect.translated(self.origin(placed)).toRect())
                widget.show()
                widget.lower()
                shown.add(widget)
        for widget in filter(shiboken6.isValid, self._embedded - shown):
            focused = self.window().focusWidget()
            if focused is not None and widget.isAncestorOf(focused):
                widget.move(widget.x(), _PARKED)
                shown.add(widget)
            else:
                widget.hide()
        self._embedded = shown

    def _look_ahead(self) -> None:
        # A frame that is due comes first, and starts this again.
        if self.settled and self.isVisible() and not self.viewport.look_ahead():
            self._ahead.start()

    def _on_spin(self) -> None:
        if not self.isVisible():
            return
        if (second := int(time.time())) != self._second:
            # Elapsed times and countdowns stand beside a spinner, and move on with it.
            self._second = second
            self.refresh()
        for placed in self.viewport.placed:
            for rect in placed.sheet.spinners:
                self.update(rect.translated(self.origin(placed)).toAlignedRect())
                self._spin.start()
