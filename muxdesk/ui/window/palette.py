"""The command palette: commands first, then the pages of Settings, then chats."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.routing import host_of
from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.command_registry import Command, CommandRegistry
from muxdesk.ui.editor import open_in_viewer
from muxdesk.ui.sessions.rows import folder_label
from muxdesk.ui.shortcuts import shown
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_WIDTH = 520


class Palette(QObject):
    settings_requested = Signal(str)
    chat_requested = Signal(str)

    def __init__(self, window: QWidget, chats: Chats, commands: CommandRegistry) -> None:
        super().__init__(window)
        self._window, self._chats, self._commands = window, chats, commands

    def show_everything(self) -> None:
        from muxdesk.ui.settings.pages import PAGES

        commands = [
            Option(f"command:{each.id}", each.title, _how_to_reach(each), icon=each.icon)
            for each in self._commands.all
            if each.in_palette and self._commands.is_available(each)
        ]
        pages = [
            Option(f"settings:{name}", f"Settings: {page.label}", page.topics, icon=page.icon)
            for name, page in PAGES.items()
        ]
        self._offer([*commands, *pages, *self._chat_options()], "Type a command, or a chat's title")

    def quick_open(self) -> None:
        from muxdesk.ui.window.quick_open import QuickOpen

        popup = QuickOpen(self._window, self._chats, self._chat_options(), _WIDTH)
        popup.chosen.connect(self._on_chosen)
        popup.open()

    def _chat_options(self) -> list[Option]:
        sessions = sorted(self._chats.sessions.values(), key=lambda each: -each.recency)
        return [
            Option(
                f"chat:{each.id}",
                title_of(each),
                folder_label(each.project_folder or "") or host_of(each.id),
                icon="chat",
            )
            for each in sessions
        ]

    def _offer(self, options: list[Option], placeholder: str) -> None:
        popup = ChoicePopup(
            self._window, options, name="Palette", width=_WIDTH, placeholder=placeholder
        )
        popup.chosen.connect(self._on_chosen)
        popup.open()

    def _on_chosen(self, value: str) -> None:
        kind, _, name = value.partition(":")
        if kind == "command":
            self._commands.run(name)
        elif kind == "file":
            line, _, path = name.partition(":")
            open_in_viewer(self._chats.bridge, FileLine(path, int(line) or None))
        elif kind == "settings":
            self.settings_requested.emit(name)
        else:
            self.chat_requested.emit(name)


def _how_to_reach(command: Command) -> str:
    if command.shortcut:
        return shown(command.shortcut)
    return f"/{command.slash.name}" if command.slash else ""
