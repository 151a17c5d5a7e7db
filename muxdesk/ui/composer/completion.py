"""The list that opens over the composer for `/command` and `@file`."""

import re
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import CommandRegistry
from muxdesk.ui.composer.editor import Editor
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.layout import Panel, column
from muxdesk.ui.widgets.options import Option, OptionList

_MENTION = re.compile(r"(?:^|\s)(@[^\s@]{0,200})$")
_COMMAND = re.compile(r"/[\w:.-]*")


class Completion(QObject):
    file_mentioned = Signal(str)

    def __init__(
        self, chats: Chats, commands: CommandRegistry, editor: Editor, frame: QWidget
    ) -> None:
        super().__init__(editor)
        self._chats, self._editor, self._frame = chats, editor, frame
        self._commands = commands
        self._list: OptionList | None = None
        self._card: Panel | None = None
        # The word being completed, with its `/` or `@`.
        self._word = ""
        editor.take_key = self._take_key
        editor.textChanged.connect(self._update)
        editor.cursorPositionChanged.connect(self._update)
        editor.focus_changed.connect(self._update)

    def _update(self) -> None:
        word = self._word_at_cursor()
        if word == self._word:
            return
        # Files are listed once for each mention, so those made since the last one appear.
        fresh = not self._word.startswith("@")
        self._word = word
        folder = self._chats.current.folder
        if word.startswith("@") and folder:
            work = self._chats.bridge.service.files.find(folder, word[1:], afresh=fresh)
            self._chats.bridge.run(work, partial(self._show_files, word), owner=self)
        elif word == "@":
            self._show([Option("", "Choose a folder to mention its files", enabled=False)])
        else:
            self._show(self._matching_commands(word) if word else ())

    def _matching_commands(self, word: str) -> list[Option]:
        return [
            Option(name, f"/{name} {each.slash.argument}".strip(), each.slash.about, icon=each.icon)
            for name, each in sorted(self._commands.by_slash_name.items())
            if each.slash and f":{word[1:].lower()}" in f":{name}"
        ]

    def _word_at_cursor(self) -> str:
        if not self._editor.hasFocus() or self._editor.textCursor().hasSelection():
            return ""
        line = self._editor.line_before_cursor()
        if _COMMAND.fullmatch(line) and self._editor.text == line:
            return line
        mention = _MENTION.search(line[-250:])
        return mention[1] if mention else ""

    def _show_files(self, word: str, paths: Sequence[str]) -> None:
        if word == self._word:
            names = ((path, *path.rpartition("/")) for path in paths)
            self._show([Option(path, name, parent, icon="file") for path, parent, _, name in names])

    def _show(self, options: Sequence[Option]) -> None:
        if not options:
            if self._card is not None:
                self._card.hide()
            return
        window = self._frame.window()
        if self._card is None or self._list is None:
            self._list = OptionList("Completions")
            self._list.chosen.connect(self._complete)
            self._card = Panel("floating", column(self._list, margins=Space.XS), window)
            # A click on the list must leave the focus where it is.
            self._card.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            self._card.setFocusProxy(self._editor)
        self._list.show_options(options, self._frame.width())
        height = self._list.height() + 2 * Space.XS + 2
        self._card.setFixedSize(self._frame.width(), height)
        self._card.move(self._frame.mapTo(window, QPoint(0, -height - Space.XS)))
        self._card.show()
        self._card.raise_()

    def _take_key(self, event: QKeyEvent) -> bool:
        if self._list is None or not self._list.isVisible():
            return False
        if event.key() == Qt.Key.Key_Escape:
            self._show(())
            return True
        whole_command = (
            self._word.startswith("/") and self._word[1:] in self._commands.by_slash_name
        )
        if whole_command and event.key() != Qt.Key.Key_Tab:
            return False
        return self._list.options[0].enabled and self._list.navigate(event)

    def _complete(self, value: str) -> None:
        word = self._word
        self._editor.replace_before_cursor(word, f"{word[0]}{value} ")
        if word.startswith("@"):
            self.file_mentioned.emit(value)
        elif (slash := self._commands.by_slash_name[value].slash) and not (
            slash.argument or slash.is_message
        ):
            self._editor.submitted.emit()
