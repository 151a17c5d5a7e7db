"""Stores the window's layout soon after it changes, so that a crash or a log-out keeps it."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QWidget

from muxdesk.ui.chats import Chats
from muxdesk.ui.snapshot import LAYOUT_KEY, SavedLayout

_DELAY_MS = 1000
_CHANGES = (QEvent.Type.Move, QEvent.Type.Resize, QEvent.Type.WindowDeactivate)


class LayoutKeeper(QObject):
    def __init__(
        self,
        chats: Chats,
        chat_pane: QWidget,
        saved: SavedLayout,
        present: Callable[[], SavedLayout],
    ) -> None:
        super().__init__(chat_pane)
        self._window, self._bridge = chat_pane.window(), chats.bridge
        self._saved, self._present = saved, present
        self._timer = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._timer.timeout.connect(self.save)
        chats.switched.connect(lambda: self._timer.start())
        # Whatever happens to the side columns resizes the one between them.
        for watched in (self._window, chat_pane):
            watched.installEventFilter(self)

    def save(self) -> None:
        self._timer.stop()
        if (layout := self._present()) != self._saved:
            bridge = self._bridge
            work = bridge.service.sessions.set_state(LAYOUT_KEY, layout.dump())
            # A store that refuses is reported when something that matters is saved.
            bridge.run(work, lambda _: setattr(self, "_saved", layout), lambda _: None, owner=self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _CHANGES and self._window.isVisible():
            self._timer.start()
        return False
