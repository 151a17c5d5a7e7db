"""How full the model's context is."""

from functools import partial

from PySide6.QtCore import QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QPainter, QPen

from muxdesk.conversation import events
from muxdesk.conversation.usage import ContextReport
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip

# A report projects the whole history, so a burst of events gets one.
_DELAY_MS = 300
_FULL_CIRCLE = 360 * 16
_BRANCH_EVENTS = (events.MessageAdded, events.BranchChanged)


class ContextMeter(Chip):
    measured = Signal()

    def __init__(self, chats: Chats) -> None:
        super().__init__("Context", "gauge")
        self._chats = chats
        self.share = 0.0
        self._measured_for: object = None
        self._timer = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._timer.timeout.connect(self._measure)
        self.hide()
        chats.switched.connect(self._forget)
        chats.started.connect(self._follow_the_chat)

    def paint_mark(self, painter: QPainter, box: QRect, colour: str) -> None:
        theme = current_theme()
        ring = QRectF(0, 0, theme.px(12), theme.px(12))
        ring.moveCenter(QRectF(box).center())
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(theme.colours.border_strong, 2))
        painter.drawEllipse(ring)
        tone = theme.colours.resolve("accent_text" if colour == "text_muted" else colour)
        painter.setPen(QPen(tone, 2, c=Qt.PenCapStyle.RoundCap))
        painter.drawArc(ring, _FULL_CIRCLE // 4, -round(min(1, self.share) * _FULL_CIRCLE))

    def _follow_the_chat(self) -> None:
        self._chats.bridge.event.connect(self._on_event)
        self._chats.outdated.connect(self._measure_soon)
        self._chats.changed.connect(self._on_changed)
        self._on_changed()

    def _forget(self) -> None:
        self.share, self._measured_for = 0.0, None
        self.hide()
        self.measured.emit()

    def _on_changed(self) -> None:
        chat = self._chats.current
        inputs = (chat.id, chat.model, chat.folder, chat.access, chat.tools, chat.mcp_servers)
        if (inputs, self._chats.settings) != self._measured_for:
            self._measured_for = (inputs, self._chats.settings)
            self._measure_soon()

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, _BRANCH_EVENTS) and event.session_id == self._chats.current_id:
            self._measure_soon()

    def _measure_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _measure(self) -> None:
        if (chat_id := self._chats.current_id) != NEW_CHAT:
            bridge = self._chats.bridge
            report = bridge.service.context.report(chat_id)
            # Whatever stops a report also stops a message, and is explained then.
            bridge.run(report, partial(self._show, chat_id), lambda _: self.hide(), owner=self)

    def _show(self, chat_id: str, report: ContextReport) -> None:
        if chat_id != self._chats.current_id:
            return
        self.share = report.tokens / max(1, report.window)
        near = report.tokens >= 0.875 * (report.compacts_at or report.window)
        colour = "danger" if self.share >= 0.95 else "warning" if near else "text_muted"
        self.show_text("<1%" if self.share < 0.01 else f"{self.share:.0%}", colour=colour)
        about = "" if report.reported else "About "
        self.setToolTip(plain_tooltip(f"{about}{report.tokens:,} of {report.window:,} tokens"))
        self.show()
        self.measured.emit()
