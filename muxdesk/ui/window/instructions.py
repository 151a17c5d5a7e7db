"""The header's account of the instructions that a chat's model is given."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from muxdesk.ui.chats import Chats
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.formatting import format_count, format_path
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

if TYPE_CHECKING:
    from muxdesk.workplace.instructions import InstructionFile


class InstructionsChip(Chip):
    settings_requested = Signal(str)

    def __init__(self, chats: Chats) -> None:
        super().__init__("Instructions", "book")
        self._chats = chats
        self._files: Sequence[InstructionFile] = ()
        self._read_for: object = None
        self.setToolTip("Instructions that the model is given")
        self.hide()
        self.clicked.connect(self._open)
        chats.changed.connect(self.refresh)

    def refresh(self) -> None:
        """The files are read again when a turn starts or ends, since it may have edited them."""
        chats = self._chats
        folder = chats.current.folder
        if (now := (folder, chats.activity == "idle", chats.settings)) != self._read_for:
            self._read_for = now
            work = chats.bridge.service.context.instructions_in(folder)
            chats.bridge.run(work, partial(self._show, folder), owner=self)

    def _show(self, folder: str | None, files: "Sequence[InstructionFile]") -> None:
        if folder != self._chats.current.folder:
            return
        self._files = files
        names = [file.path.name for file in files]
        if self._chats.settings.instructions.strip():
            names.append("Instructions")
        text = names[0] if len(names) == 1 else f"{names[0]} +{len(names) - 1}" if names else ""
        troubled = any(file.problem for file in files)
        self.show_text(text, colour="warning" if troubled else "text_muted")
        self.setVisible(bool(names))

    def _open(self) -> None:
        options = [
            Option(
                str(file.path),
                file.path.name,
                format_count(len(file.text.splitlines()), "line"),
                about=file.problem or format_path(file.path.parent),
                icon="warning" if file.problem else "file-text",
            )
            for file in self._files
        ]
        if self._chats.settings.instructions.strip():
            options.insert(0, Option("", "Your instructions", "In Settings", icon="settings"))
        popup = ChoicePopup(self, options, name="Loaded instructions", width=380)
        popup.chosen.connect(self._edit)
        popup.open()

    def _edit(self, path: str) -> None:
        if not path:
            self.settings_requested.emit("models")
        elif not open_path(path):
            self._chats.bridge.alert(f"No program here opens it. The file is {path}")
