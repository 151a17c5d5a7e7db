"""The choice of the folder that a chat works in."""

import os

from PySide6.QtCore import Signal

from muxdesk.base.labels import format_path
from muxdesk.protocol.routing import bare, host_of, on_host
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.sessions.rows import folder_name, recent_folders
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.dialogs import choose_folder
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_BROWSE, _HOST, _NONE = "browse", "host", "none"


class FolderChip(Chip):
    host_requested = Signal()
    # With a folder on another machine than the chat's.
    new_chat_requested = Signal(str)

    def __init__(self, chats: Chats) -> None:
        super().__init__("Folder", "folder")
        self._chats = chats
        self.clicked.connect(self.open)
        chats.changed.connect(self._refresh)
        self._refresh()

    def open(self) -> None:
        current = self._chats.current.folder
        folders = dict.fromkeys(
            filter(None, (current, *recent_folders(self._chats.sessions.values())))
        )
        options = [
            Option(_BROWSE, "Choose a folder…", self._chats.host, icon="plus"),
            Option(_HOST, "Open a folder on a host…", icon="server"),
            *(
                Option(
                    each,
                    folder_name(each),
                    format_path(os.path.dirname(each)),
                    icon="server" if host_of(each) else "folder",
                    checked=each == current,
                )
                for each in folders
            ),
            Option(
                _NONE, "No folder", "A private scratch folder", icon="minus", checked=not current
            ),
        ]
        popup = ChoicePopup(
            self,
            options,
            name="Folders",
            width=380,
            placeholder="Search, or type a path",
            typed=_typed_folder,
        )
        popup.chosen.connect(lambda value: self._on_chosen(value, is_listed=value in folders))
        popup.open()

    def set_folder(self, typed: str) -> None:
        """It is on the chat's machine. A relative path starts from the chat's present folder."""
        self._move(self._chats.host, typed, self._chats.current.folder)

    def _move(self, host: str, typed: str, start: str | None = None) -> None:
        chats, bridge, chat_id = self._chats, self._chats.bridge, self._chats.current_id

        def use(folder: str) -> None:
            if chat_id != NEW_CHAT and host != host_of(chat_id):
                self.new_chat_requested.emit(folder)
            elif chats.current_id == chat_id:
                chats.change(folder=folder)
            elif chat_id != NEW_CHAT:
                chats.update(chat_id, folder=folder)

        work = bridge.on(host).files.find_folder(typed, start)
        bridge.run(work, use, lambda error: bridge.alert(str(error), "warning"), owner=self)

    def _on_chosen(self, value: str, *, is_listed: bool) -> None:
        chats = self._chats
        if is_listed and host_of(value) and chats.current_id == NEW_CHAT:
            # Without asking the host, which may be offline.
            chats.change(folder=value)
        elif is_listed:
            self._move(host_of(value), bare(value))
        elif value == _HOST:
            self.host_requested.emit()
        elif value == _BROWSE and chats.host:
            from muxdesk.ui.hosts.folders import FolderBrowser

            start = chats.current.folder or on_host(chats.host, "")
            FolderBrowser(
                self.window(), chats.bridge, start, lambda folder: self.set_folder(bare(folder))
            ).open()
        elif value == _BROWSE:
            choose_folder(self, "Choose a folder", self._chats.current.folder, self.set_folder)
        elif value == _NONE:
            self._chats.change(folder=None)
        else:
            self.set_folder(value)

    def _refresh(self) -> None:
        folder = self._chats.current.folder
        self.show_text(
            folder_name(self._chats.current.project or folder) if folder else "No folder",
            "server" if self._chats.host else "folder",
        )
        about = format_path(folder) if folder else "Commands run in a private scratch folder"
        self.setToolTip(plain_tooltip(about))


def _typed_folder(query: str) -> Option | None:
    return Option(query, f"Use {query}", icon="folder") if query.startswith(("/", "~")) else None
