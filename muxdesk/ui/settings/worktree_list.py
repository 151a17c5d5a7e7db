"""The Storage page's list of worktrees, which is also where those without a chat are found."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.labels import format_path
from muxdesk.protocol.worktrees import WorktreeStatus
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.git.worktree_dialogs import summary_of
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.settings.form import Field, Section
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.layout import clear_layout


class WorktreeList(Section):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__("Worktrees")
        self._bridge = bridge
        self.hide()

    def refresh(self) -> None:
        self._bridge.run(self._bridge.service.worktrees.all(), self._show)

    def _show(self, found: Sequence[WorktreeStatus]) -> None:
        clear_layout(self.card.rows)
        for status in found:
            self.card.rows.addWidget(self._row(status))
        self.setVisible(bool(found))

    def _row(self, status: WorktreeStatus) -> QWidget:
        empty = status.is_empty
        show = IconButton("folder", "Open its folder")
        remove = ConfirmButton("Remove", "Remove for good" if empty else "Discard the work")
        show.clicked.connect(lambda: open_path(status.path))
        remove.confirmed.connect(partial(self._remove, status.path, not empty))
        about = f"{summary_of(status)} Used by {format_count(len(status.chats), 'chat')}."
        return Field(format_path(status.source), about, show, remove)

    def _remove(self, path: str, discard: bool) -> None:
        work = self._bridge.service.worktrees.remove(path, discard=discard)
        self._bridge.run(work, lambda _: self.refresh(), owner=self)
