"""The Storage page: disk use, and the ways to free some."""

from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.protocol.config import DiskUse
from muxdesk.protocol.routing import THIS_COMPUTER, host_of
from muxdesk.protocol.worktrees import WorktreeStatus
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.git.worktree_dialogs import summary_of
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Field, Page, Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import clear_layout
from muxdesk.ui.widgets.options import Option

LOG_AGES = (
    Option("30", "Older than 30 days"),
    Option("7", "Older than 7 days"),
    Option("1", "Older than a day"),
    Option("0", "All logs"),
)


class WorktreeList(Section):
    """The Storage page's list of worktrees, which is also where those without a chat are found."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__("Worktrees")
        self._bridge = bridge
        self.hide()

    def refresh(self) -> None:
        bridge, found = self._bridge, dict[str, Sequence[WorktreeStatus]]()

        def keep(host: str, listed: Sequence[WorktreeStatus]) -> None:
            found[host] = listed
            self._show([each for name in sorted(found) for each in found[name]])

        for host in (THIS_COMPUTER, *bridge.online_hosts):
            bridge.run(bridge.on(host).worktrees.all(), partial(keep, host), owner=self)

    def _show(self, found: Sequence[WorktreeStatus]) -> None:
        clear_layout(self.card.rows)
        for status in found:
            self.card.rows.addWidget(self._row(status))
        self.setVisible(bool(found))

    def _row(self, status: WorktreeStatus) -> QWidget:
        empty = status.is_empty
        show = IconButton("folder", "Open its folder")
        remove = ConfirmButton("Remove", "Remove for good" if empty else "Discard the work")
        show.setEnabled(not host_of(status.path))
        show.clicked.connect(lambda: open_path(status.path))
        remove.confirmed.connect(partial(self._remove, status.path, not empty))
        about = f"{summary_of(status)} Used by {format_count(len(status.chats), 'chat')}."
        return Field(format_path(status.source), about, show, remove)

    def _remove(self, path: str, discard: bool) -> None:
        work = self._bridge.service.worktrees.remove(path, discard=discard)
        self._bridge.run(work, lambda _: self.refresh(), owner=self)


class StoragePage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._bridge = bridge = live.bridge
        self._sizes = [Label("", "muted") for _ in range(4)] + [Label("", "strong")]
        chats, logs, checkpoints, other, total = self._sizes
        self._logs = Field("Logs", "The full output of commands.", logs)
        show = Button("Open folder", icon_name="folder")
        self._folder = ""
        self._total = Field("Total", "", show, 12, total)
        use = Section(
            "Disk use",
            Field("Chats", "Messages, attachments and the search index.", chats),
            self._logs,
            Field(
                "Checkpoints", "Copies of files, for undo. They go with their chats.", checkpoints
            ),
            Field("Other", "Worktrees, backups and the app's own log.", other),
            self._total,
        )
        self._age = Dropdown("Logs to delete", LOG_AGES)
        delete = ConfirmButton("Delete logs", "Delete for good")
        self._deleting = Field(
            "Delete logs now",
            "Chats keep the text that the model saw. Running jobs keep their logs.",
            self._age,
            delete,
        )
        purge = ConfirmButton("Remove deleted chats", "Remove for good")
        self._purging = Field(
            "Deleted chats", "They take up room for as long as they can be restored.", purge
        )
        rows = DeclaredRows(live, "storage")
        for field in (self._deleting, self._purging):
            rows.cards["Clean-up"].card.rows.addWidget(field)
        self._worktrees = WorktreeList(bridge)
        super().__init__("Storage", "", use, self._worktrees, *rows.sections())
        show.clicked.connect(lambda: open_path(self._folder))
        self._age.changed.connect(delete.disarm)
        delete.confirmed.connect(self._delete)
        purge.confirmed.connect(
            lambda: self._free(self._purging, bridge.service.config.purge_deleted_chats())
        )
        live.changed.connect(self._measure)

    def showEvent(self, event: QShowEvent) -> None:
        self._deleting.problem.say("")
        self._worktrees.refresh()
        self._purging.problem.say("")
        self._measure()

    def _measure(self) -> None:
        if self.isVisible():
            self._bridge.run(self._bridge.service.config.disk_use(), self._show_use)

    def _show_use(self, use: DiskUse) -> None:
        self._folder = use.folder
        self._total.about.say(format_path(use.folder), "small")
        other = use.other_bytes - use.checkpoint_bytes
        sizes = (use.database_bytes, use.log_bytes, use.checkpoint_bytes, other, use.total_bytes)
        for label, size in zip(self._sizes, sizes, strict=True):
            label.setText(format_bytes(size))
        self._logs.about.say(f"The full output of {format_count(use.log_count, 'command')}.")

    def _delete(self) -> None:
        self._free(self._deleting, self._bridge.service.config.clear_logs(int(self._age.value)))

    def _free(self, field: Field, work: Coroutine[Any, Any, int]) -> None:
        def report(outcome: int | MuxdeskError) -> None:
            if isinstance(outcome, MuxdeskError):
                field.problem.say(str(outcome), "danger")
            else:
                freed = (
                    f"Freed {format_bytes(outcome)}." if outcome else "There was nothing to free."
                )
                field.problem.say(freed, "success")
            self._measure()

        self._bridge.run(work, report, report, owner=self)
