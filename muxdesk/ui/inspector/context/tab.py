"""Keeps the overview current, and turns to the next request when asked."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.protocol.context import ContextOverview
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.context.overview import Overview
from muxdesk.ui.inspector.log.document import LogDocument
from muxdesk.ui.inspector.log.text_panel import TextPanel, text_document
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.labels import ElidedLabel

# A tool loop adds messages faster than anyone can read figures.
_RELOAD_MS = 300
_STALE_AFTER = (events.MessageAdded, events.BranchChanged, events.SessionChanged, events.TurnEnded)


class ContextTab(QStackedWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._session_id: str | None = None
        hint = "Once a chat starts, this shows what fills its context and what it has cost."
        self._empty = EmptyState("gauge", "Nothing sent yet", hint)
        self._overview = Overview()
        self._request = TextPanel(bridge, "Next request")
        back = IconButton("arrow-left", "Back to the context", size=26)
        reload = IconButton("refresh", "Reload", size=26)
        toolbar = self._request.toolbar
        toolbar.setContentsMargins(Space.S, Space.S, Space.S, Space.S)
        toolbar.insertWidget(0, back)
        toolbar.insertSpacing(1, Space.XS)
        toolbar.insertWidget(2, ElidedLabel("The next request, without keys", "strong"), 1)
        toolbar.insertWidget(3, reload)
        self._request.file_name = "request.json"
        self._request.wrap_button.setChecked(True)
        for page in (self._empty, self._overview, self._request):
            self.addWidget(page)
        self._stale = QTimer(self, singleShot=True, interval=_RELOAD_MS)
        self._stale.timeout.connect(self._load)
        self._overview.compact_requested.connect(self._compact)
        self._overview.request_wanted.connect(self._load_request)
        reload.clicked.connect(self._load_request)
        back.clicked.connect(self._go_back)
        bridge.event.connect(self._on_event)

    def show_session(self, session_id: str | None) -> None:
        if session_id != self._session_id:
            self._session_id = session_id
            self._request.show_document(text_document(""))
            self.setCurrentWidget(self._empty)
            self._load()

    def show_find(self) -> None:
        if self._request.isVisible():
            self._request.open_find()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.SessionEvent) and event.session_id != self._session_id:
            return
        if isinstance(event, events.ActivityChanged):
            self._overview.show_activity(event.activity)
        if (
            isinstance(event, (*_STALE_AFTER, events.SettingsChanged))
            and not self._stale.isActive()
        ):
            self._stale.start()

    def _load(self) -> None:
        if self._session_id is not None and self.isVisible():
            work = self._bridge.service.context.overview(self._session_id)
            self._bridge.run(work, partial(self._on_loaded, self._session_id), owner=self)

    def _on_loaded(self, session_id: str, snapshot: ContextOverview) -> None:
        if session_id == self._session_id:
            self._overview.show_snapshot(snapshot)
            if self.currentWidget() is self._empty:
                self.setCurrentWidget(self._overview)

    def _compact(self) -> None:
        if self._session_id is not None:
            self._bridge.run(self._bridge.service.compaction.compact(self._session_id))

    def _load_request(self) -> None:
        bridge, session_id = self._bridge, self._session_id

        def index(text: str) -> None:
            bridge.run_blocking(
                partial(text_document, text), partial(self._show_request, session_id), owner=self
            )

        if session_id is not None:
            self.setCurrentWidget(self._request)
            self._request.setFocus()
            self._request.footer.show_status("Building the request…")
            work = bridge.service.context.next_request(session_id)
            bridge.run(work, index, self._on_request_failed, owner=self)

    def _show_request(self, session_id: str | None, document: LogDocument) -> None:
        if session_id == self._session_id:
            self._request.show_document(document)

    def _on_request_failed(self, error: MuxdeskError) -> None:
        self._bridge.alert(str(error), "error")
        self._go_back()

    def _go_back(self) -> None:
        if self.currentWidget() is self._request:
            self.setCurrentWidget(self._overview)
            self._overview.setFocus()
