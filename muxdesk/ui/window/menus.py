"""The menu bar and the shortcuts, made from the commands."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow

from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, CommandRegistry


class Menus(QObject):
    def __init__(self, window: QMainWindow, chats: Chats, commands: CommandRegistry) -> None:
        super().__init__(window)
        self._commands = commands
        self._actions: list[tuple[Command, QAction]] = []
        menus: dict[str, dict[str, list[Command]]] = {}
        for command in commands.all:
            if command.menu:
                title, _, group = command.menu.partition("/")
                menus.setdefault(title, {}).setdefault(group, []).append(command)
            elif command.shortcut:
                window.addAction(self._action_for(command))
        for title, groups in menus.items():
            menu = window.menuBar().addMenu(title)
            # A mnemonic would do the same, but its underline shows all the time.
            open_menu = partial(window.menuBar().setActiveAction, menu.menuAction())
            QShortcut(QKeySequence.mnemonic(f"&{title}"), window).activated.connect(open_menu)
            for members in groups.values():
                if not menu.isEmpty():
                    menu.addSeparator()
                menu.addActions([self._action_for(command) for command in members])
        chats.switched.connect(self._refresh)
        chats.settings_changed.connect(self._refresh)
        # Qt ticks a checkable entry when it is chosen, whatever its command then does.
        commands.finished.connect(self._refresh)
        self._refresh()

    def _action_for(self, command: Command) -> QAction:
        action = QAction(command.title, self)
        if command.shortcut:
            action.setShortcuts(QKeySequence.listFromString(command.shortcut))
        if command.shortcut_is_native:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setCheckable(command.checked is not None)
        action.triggered.connect(self._commands.runner(command.id))
        self._actions.append((command, action))
        return action

    def _refresh(self) -> None:
        for command, action in self._actions:
            action.setEnabled(self._commands.is_available(command))
            action.setChecked(self._commands.is_checked(command))
