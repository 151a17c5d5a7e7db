"""The menu bar and the shortcuts, made from the commands."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow

from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, CommandRegistry
from muxdesk.ui.shortcuts import on_this_system

# macOS moves these to the application's menu.
_ROLES = {
    "about": QAction.MenuRole.AboutRole,
    "show_settings": QAction.MenuRole.PreferencesRole,
    "quit_app": QAction.MenuRole.QuitRole,
}


class Menus(QObject):
    def __init__(self, window: QMainWindow, chats: Chats, commands: CommandRegistry) -> None:
        super().__init__(window)
        self._window, self._commands = window, commands
        self._actions: list[tuple[Command, QAction]] = []
        titles = dict.fromkeys(each.menu.partition("/")[0] for each in commands.all if each.menu)
        self._menus = {title: window.menuBar().addMenu(title) for title in titles}
        chats.switched.connect(self._refresh)
        chats.settings_changed.connect(self._refresh)
        # Qt ticks a checkable entry when it is chosen, whatever its command then does.
        commands.finished.connect(self._refresh)

    def fill(self) -> None:
        """The first paint needs only the titles, so the entries and shortcuts follow it."""
        groups: dict[str, list[QAction]] = {}
        for command in self._commands.all:
            groups.setdefault(command.menu, []).append(self._action_for(command))
        self._window.addActions(groups.pop("", []))
        for name, actions in groups.items():
            menu = self._menus[name.partition("/")[0]]
            if not menu.isEmpty():
                menu.addSeparator()
            menu.addActions(actions)
        for title, menu in self._menus.items():
            # Only while it is open: a disabled entry would also swallow its shortcut.
            menu.aboutToShow.connect(self._grey_out)
            menu.aboutToHide.connect(self._refresh)
            # A mnemonic would do the same, but its underline shows all the time.
            open_menu = partial(self._window.menuBar().setActiveAction, menu.menuAction())
            QShortcut(QKeySequence.mnemonic(f"&{title}"), self._window).activated.connect(open_menu)
        self._refresh()

    def _action_for(self, command: Command) -> QAction:
        action = QAction(command.title, self)
        if command.shortcut:
            action.setShortcuts(QKeySequence.listFromString(on_this_system(command.shortcut)))
        if command.shortcut_is_native:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        else:
            # Copy and Paste keep the role that Qt guesses, which makes them work in file dialogs.
            action.setMenuRole(_ROLES.get(command.id, QAction.MenuRole.NoRole))
        # A key that is held down must not answer one approval after another.
        action.setAutoRepeat(command.needs != "stored")
        action.setCheckable(command.checked is not None)
        action.triggered.connect(self._commands.runner(command.id))
        self._actions.append((command, action))
        return action

    def _grey_out(self) -> None:
        for command, action in self._actions:
            action.setEnabled(self._commands.applies(command))

    def _refresh(self) -> None:
        for command, action in self._actions:
            action.setEnabled(self._commands.is_available(command))
            action.setChecked(self._commands.is_checked(command))
