"""The View menu."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QWidget

from muxdesk.ui.chats import NEW_CHAT
from muxdesk.ui.command_registry import Command, Pending, Slash, command
from muxdesk.ui.window.main_window import MainWindow

_ZOOM_STEP = 10


@command(
    "Command palette",
    "command",
    menu="View/palette",
    shortcut="Ctrl+K; Ctrl+Shift+P",
    slash=Slash("help", "List all commands and shortcuts"),
    in_palette=False,
)
def show_palette(window: MainWindow) -> None:
    window.command_palette.show_everything()


@command("Go to chat…", "chat", menu="View/palette", shortcut="Ctrl+P")
def go_to_chat(window: MainWindow) -> None:
    window.command_palette.show_chats()


@command("Toggle sidebar", "sidebar", menu="View/panes", shortcut="Ctrl+B", needs="chat")
def toggle_sidebar(window: MainWindow) -> None:
    window.columns.show_sidebar(window.sidebar.isHidden())


@command("Toggle inspector", "inspector", menu="View/panes", shortcut="Ctrl+J", needs="chat")
def toggle_inspector(window: MainWindow) -> None:
    if window.inspector.isAncestorOf(QApplication.focusWidget() or window):
        window.chat.composer.setFocus()
    window.columns.show_inspector(not window.columns.inspector_open)


def _inspector_tab(tab: str, title: str, icon: str, shortcut: str) -> Command:
    def go_there(window: MainWindow) -> None:
        window.show_inspector(tab)
        window.inspector.focus_page()

    return Command(f"go_to_{tab}", title, icon, go_there, "View/panes", shortcut, needs="chat")


go_to_log = _inspector_tab("log", "Show log", "log", "Ctrl+1")
go_to_jobs = _inspector_tab("jobs", "Show jobs", "activity", "Ctrl+2")
go_to_changes = _inspector_tab("changes", "Show changed files", "diff", "Ctrl+3")
go_to_context = _inspector_tab("context", "Show context and usage", "gauge", "Ctrl+4")


@command(
    "Show context", "gauge", slash=Slash("context", "Show what the model sees"), in_palette=False
)
def show_context(window: MainWindow) -> None:
    """Unlike the menu's entry, it leaves the keyboard in the composer."""
    window.show_inspector("context")


@command("Next pane", "arrow-right", menu="View/panes", shortcut="F6", needs="chat")
def next_pane(window: MainWindow) -> None:
    _step_focus(window, 1)


@command("Previous pane", "arrow-left", menu="View/panes", shortcut="Shift+F6", needs="chat")
def previous_pane(window: MainWindow) -> None:
    _step_focus(window, -1)


def _step_focus(window: MainWindow, by: int) -> None:
    panes: list[QWidget] = [window.sidebar.list, window.chat.composer]
    if window.chats.current_id != NEW_CHAT:
        panes.insert(1, window.chat.transcript)
    if window.columns.inspector_open:
        panes.append(window.inspector)
    panes = [pane for pane in panes if pane.isVisible()]
    focused = QApplication.focusWidget() or window
    places = (place for place, pane in enumerate(panes) if pane.isAncestorOf(focused))
    place = next(places, -1 if by > 0 else 0)
    panes[(place + by) % len(panes)].setFocus(Qt.FocusReason.TabFocusReason)


def _theme(name: str) -> Command:
    def choose(window: MainWindow) -> Pending:
        return Pending(window.chats.bridge.service.config.set("appearance.theme", name))

    def is_chosen(window: MainWindow) -> bool:
        return window.chats.settings.appearance.theme == name

    title = f"{name.capitalize()} theme"
    return Command(f"{name}_theme", title, "appearance", choose, "View/theme", checked=is_chosen)


system_theme, light_theme, dark_theme = map(_theme, ("system", "light", "dark"))


@command("Zoom in", "plus", menu="View/size", shortcut="Ctrl++; Ctrl+=")
def zoom_in(window: MainWindow) -> Pending:
    return Pending(window.chats.bridge.service.config.zoom_by(_ZOOM_STEP))


@command("Zoom out", "minus", menu="View/size", shortcut="Ctrl+-")
def zoom_out(window: MainWindow) -> Pending:
    return Pending(window.chats.bridge.service.config.zoom_by(-_ZOOM_STEP))


@command("Actual size", "search", menu="View/size", shortcut="Ctrl+0")
def actual_size(window: MainWindow) -> Pending:
    return Pending(window.chats.bridge.service.config.set("appearance.zoom_percent", 100))


@command("Toggle full screen", "expand", menu="View/size", shortcut="F11")
def toggle_full_screen(window: MainWindow) -> None:
    window.setWindowState(window.windowState() ^ Qt.WindowState.WindowFullScreen)
