"""The Changes tab: what a session's file tools wrote, by file or by turn."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, MessageAdded, TurnEnded
from muxdesk.tools.files.reverts import ChangedFile, ChangedTurn
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.change_cards import FileCard, TurnSection
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.formatting import format_count
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.scrolled import Scrolled
from muxdesk.ui.widgets.segmented import SegmentedControl

Change = ChangedFile | ChangedTurn
_PAGE = 30
_EXPANDED = 4
_HINT = "What the file tools write appears here, with a way back. What commands change does not."


class ChangesTab(QWidget):
    """It reads the disk only while it shows, and rebuilds only the cards that changed."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._session_id: str | None = None
        self._changes: Sequence[Change] = ()
        self._cards: dict[Change, QWidget] = {}
        self._limit = _PAGE
        self._loading = self._stale = False
        self._grouping = SegmentedControl("Group changes", {"file": "By file", "turn": "By turn"})
        self._summary = Label("", "small")
        self._rows = column(spacing=6)
        self._more = Button("Show more", "ghost")
        top = row(self._grouping, STRETCH, self._summary)
        self._list = Scrolled(
            column(top, self._rows, self._more, STRETCH, spacing=Space.M, margins=Space.M)
        )
        self._empty = EmptyState("diff", "No changes", _HINT)
        self.setLayout(column(self._list, self._empty, spacing=0))
        self._show()
        self._grouping.changed.connect(self._load)
        self._more.clicked.connect(self._show_more)
        bridge.event.connect(self._on_event)

    def show_session(self, session_id: str | None) -> None:
        self._session_id, self._changes, self._limit = session_id, (), _PAGE
        self._show()
        self._load()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def changeEvent(self, event: QEvent) -> None:
        # The user may be back from their editor.
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self._load()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded) and event.session_id == self._session_id:
            self._load()
        elif isinstance(event, MessageAdded) and event.session_id == self._session_id:
            message = event.entry.message
            if message.notice or any(result.change for result in message.results):
                self._load()

    def _load(self) -> None:
        self._stale = self._loading
        if self._loading or self._session_id is None or not self.isVisible():
            return
        self._loading = True
        changes = self._bridge.service.changes
        if self._grouping.value == "file":
            self._bridge.run(changes.changes(self._session_id), self._on_loaded, self._on_failed)
        else:
            turns = changes.changes_by_turn(self._session_id)
            self._bridge.run(turns, self._on_loaded, self._on_failed)

    def _on_loaded(self, changes: Sequence[Change]) -> None:
        self._loading = False
        if self._stale:
            self._load()
        else:
            self._changes = changes
            self._empty.set_text("No changes", _HINT)
            self._show()

    def _on_failed(self, error: MuxdeskError) -> None:
        self._on_loaded(())
        self._empty.set_text("The changes cannot be listed", str(error))

    def _show_more(self) -> None:
        self._limit += _PAGE
        self._show()

    def _show(self) -> None:
        shown = self._changes[: self._limit]
        for change in self._cards.keys() - set(shown):
            gone = self._cards.pop(change)
            self._rows.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        for index, change in enumerate(shown):
            if change not in self._cards:
                self._cards[change] = self._card(change, index)
                self._rows.insertWidget(index, self._cards[change])
        self._summary.setText(format_count(len(self._changes), self._grouping.value))
        self._more.setVisible(len(self._changes) > len(shown))
        self._list.setVisible(bool(shown))
        self._empty.setVisible(not shown)

    def _card(self, change: Change, index: int) -> QWidget:
        assert self._session_id is not None
        if isinstance(change, ChangedTurn):
            return TurnSection(self._bridge, self._session_id, change)
        revert = partial(self._bridge.service.changes.revert_file, self._session_id, change.path)
        return FileCard(self._bridge, change, revert, expanded=index < _EXPANDED)
