"""The clean-up on its own, for a disk that is too full to create or upgrade the database."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.config import DiskUse
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.settings.storage_page import LOG_AGES
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row


class MakeRoom(QDialog):
    """Accepted means that opening is worth another try."""

    def __init__(self, use: DiskUse, delete_logs: Callable[[int], object]) -> None:
        super().__init__()
        current_theme().apply("system", 100)
        self._delete_logs = delete_logs
        needed = max(2 * use.database_bytes, 2**20)
        self._text = Label(
            f"muxdesk needs about {format_bytes(needed)} free to open your chats. "
            f"The logs of commands take {format_bytes(use.log_bytes)}. "
            "If you delete them, chats keep the text that the model saw.",
            wrap=True,
        )
        self._age = Dropdown("Logs to delete", LOG_AGES)
        delete = ConfirmButton("Delete logs", "Delete for good")
        show, leave, again = Button("Open folder"), Button("Quit"), Button("Try again", "primary")
        self.setWindowTitle("muxdesk")
        self.setMinimumSize(520, 260)
        self.setLayout(
            column(
                Label("The disk is full", "heading"),
                self._text,
                row(self._age, delete, STRETCH),
                STRETCH,
                row(show, STRETCH, leave, again),
                spacing=Space.M,
                margins=Space.XL,
            )
        )
        delete.confirmed.connect(self._delete)
        show.clicked.connect(lambda: open_path(use.folder))
        leave.clicked.connect(self.reject)
        again.clicked.connect(self.accept)
        again.setFocus()

    def _delete(self) -> None:
        try:
            self._delete_logs(int(self._age.value))
        except MuxdeskError as error:
            self._text.setText(str(error))
        else:
            self.accept()
