"""The Storage page: disk use, and the two ways that logs get deleted."""

from PySide6.QtGui import QShowEvent

from muxdesk.base.errors import MuxdeskError
from muxdesk.storage.log_files import DiskUse
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Field, Page, Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.formatting import format_bytes, format_count, format_path
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.options import Option

_AGES = (
    Option("30", "Older than 30 days"),
    Option("7", "Older than 7 days"),
    Option("1", "Older than a day"),
    Option("0", "All logs"),
)


class StoragePage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._bridge = bridge = live.bridge
        self._sizes = [Label("", "muted") for _ in range(3)] + [Label("", "strong")]
        chats, logs, other, total = self._sizes
        self._logs = Field("Logs", "The full output of commands.", logs)
        show = Button("Open folder", icon_name="folder")
        use = Section(
            "Disk use",
            Field("Chats", "Messages, attachments and the search index.", chats),
            self._logs,
            Field("Other", "Snapshots of edited files, backups and the app's own log.", other),
            Field("Total", format_path(bridge.home.data), show, 12, total),
        )
        self._age = Dropdown("Logs to delete", _AGES)
        delete = ConfirmButton("Delete logs", "Delete for good")
        self._deleting = Field(
            "Delete logs now",
            "Chats keep the text that the model saw. Running jobs keep their logs.",
            self._age,
            delete,
        )
        rows = DeclaredRows(live, "storage")
        rows.cards["Clean-up"].card.rows.addWidget(self._deleting)
        super().__init__("Storage", "", use, *rows.sections())
        show.clicked.connect(lambda: open_path(bridge.home.data))
        self._age.changed.connect(delete.disarm)
        delete.confirmed.connect(self._delete)
        live.changed.connect(self._measure)

    def showEvent(self, event: QShowEvent) -> None:
        self._deleting.problem.say("")
        self._measure()

    def _measure(self) -> None:
        if self.isVisible():
            self._bridge.run(self._bridge.service.config.disk_use(), self._show_use)

    def _show_use(self, use: DiskUse) -> None:
        sizes = (use.database_bytes, use.log_bytes, use.other_bytes, use.total_bytes)
        for label, size in zip(self._sizes, sizes, strict=True):
            label.setText(format_bytes(size))
        self._logs.about.say(f"The full output of {format_count(use.log_count, 'command')}.")

    def _delete(self) -> None:
        work = self._bridge.service.config.clear_logs(int(self._age.value))
        self._bridge.run(work, self._on_deleted, self._on_failed)

    def _on_deleted(self, freed: int) -> None:
        words = f"Freed {format_bytes(freed)}." if freed else "There was nothing to free."
        self._deleting.problem.say(words, "success")
        self._measure()

    def _on_failed(self, error: MuxdeskError) -> None:
        self._deleting.problem.say(str(error), "danger")
        self._measure()
