"""The choice of the folder that a chat works in."""

import os

from muxdesk.base.labels import format_path
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.sessions.rows import folder_name, recent_folders
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.dialogs import choose_folder
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_BROWSE, _NONE = "browse", "none"


class FolderChip(Chip):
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
            Option(_BROWSE, "Choose a folder…", icon="plus"),
            *(
                Option(
                    each,
                    folder_name(each),
                    format_path(os.path.dirname(each)),
                    icon="folder",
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
        popup.chosen.connect(self._on_chosen)
        popup.open()

    def set_folder(self, typed: str) -> None:
        """A relative path starts from the chat's present folder."""
        chats, bridge, chat_id = self._chats, self._chats.bridge, self._chats.current_id

        def use(folder: str) -> None:
            if chats.current_id == chat_id:
                chats.change(folder=folder)
            elif chat_id != NEW_CHAT:
                chats.update(chat_id, folder=folder)

        work = bridge.service.files.find_folder(typed, chats.current.folder)
        bridge.run(work, use, lambda error: bridge.alert(str(error), "warning"), owner=self)

    def _on_chosen(self, value: str) -> None:
        if value == _BROWSE:
            choose_folder(self, "Choose a folder", self._chats.current.folder, self.set_folder)
        elif value == _NONE:
            self._chats.change(folder=None)
        else:
            self.set_folder(value)

    def _refresh(self) -> None:
        folder = self._chats.current.folder
        self.show_text(
            folder_name(self._chats.current.project or folder) if folder else "No folder"
        )
        about = format_path(folder) if folder else "Commands run in a private scratch folder"
        self.setToolTip(plain_tooltip(about))


def _typed_folder(query: str) -> Option | None:
    return Option(query, f"Use {query}", icon="folder") if query.startswith(("/", "~")) else None
