"""What stands in for the transcript until the first message."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QResizeEvent
from PySide6.QtWidgets import QWidget

from muxdesk.ui.chats import Chats
from muxdesk.ui.sessions.rows import folder_label
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row

_IN_A_FOLDER = {
    "ask": "The model can run commands and edit files here. It asks you first.",
    "sandbox": "Commands run unasked in a sandbox that can write only to this folder.",
    "full": "The model can run any command and edit any file without asking.",
    "plan": "The model reads and searches here, changes nothing, and proposes a plan.",
    "chat": "The model has no tools in this chat.",
}
_NO_FOLDER = "Ask anything, or open a folder so that the model can work on your files."
_SHORTCUTS = {"Ctrl+K": "Commands", "Ctrl+P": "Go to file or chat", "Ctrl+J": "Inspector"}


class NewChatPage(QWidget):
    folder_requested = Signal()
    setup_requested = Signal()

    def __init__(self, chats: Chats) -> None:
        super().__init__()
        self._chats = chats
        self._title = Label(role="title", wrap=True)
        self._hint = Label(role="muted", wrap=True)
        self._open_folder = Button("Open a folder…", icon_name="folder")
        self._set_up = Button("Set up a model", "primary")
        for label in (self._title, self._hint):
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        shortcuts = row(STRETCH, spacing=Space.L)
        for keys, name in _SHORTCUTS.items():
            cap = Label(QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText), "key")
            shortcuts.addLayout(row(cap, Label(name, "small"), spacing=6))
        shortcuts.addStretch(1)
        # In no layout, so that a terminal below can take all of its room.
        self._content = QWidget(self)
        self._content.setLayout(
            column(
                *(STRETCH, row(STRETCH, IconLabel("muxdesk", size=52), STRETCH), Space.XS),
                *(self._title, self._hint, Space.S),
                row(STRETCH, self._set_up, self._open_folder, STRETCH),
                *(Space.XL, shortcuts, STRETCH),
                margins=(Space.L, 0),
            )
        )
        self._open_folder.clicked.connect(self.folder_requested)
        self._set_up.clicked.connect(self.setup_requested)
        chats.changed.connect(self._refresh)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._content.setGeometry(self.rect())
        self._content.setVisible(self._content.heightForWidth(self.width()) <= self.height())

    def _refresh(self) -> None:
        chat = self._chats.current
        if chat.folder:
            self._title.setText(f"What shall we do in {folder_label(chat.folder)}?")
            self._hint.setText(_IN_A_FOLDER[chat.access])
        else:
            self._title.setText("What are we working on?")
            self._hint.setText(_NO_FOLDER)
        self._open_folder.setVisible(not chat.folder)
        self._set_up.setVisible(not chat.model)
