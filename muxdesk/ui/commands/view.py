"""The View menu."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QWidget

from muxdesk.base.platform import IS_MAC
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, Pages, Pending, Slash, command
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.sessions.sidebar import Sidebar
from muxdesk.ui.window.chat_pane import ChatPane
from muxdesk.ui.window.columns import Columns

if TYPE_CHECKING:
    from muxdesk.ui.inspector.panel import Inspector
    from muxdesk.ui.window.palette import Palette
    from muxdesk.ui.window.terminal_dock import TerminalDock

_ZOOM_STEP = 10


@command(
    "Command palette",
    "command",
    menu="View/palette",
    shortcut="Ctrl+K; Ctrl+Shift+P",
    slash=Slash("help", "List all commands and shortcuts"),
    in_palette=False,
)
def show_palette(palette: "Palette") -> None:
    palette.show_everything()


@command("Go to file or chat…", "search", menu="Go/chats", shortcut="Ctrl+P")
def quick_open(palette: "Palette") -> None:
    palette.quick_open()


@command("Toggle sidebar", "sidebar", menu="View/panes", shortcut="Ctrl+B", needs="chat")
def toggle_sidebar(sidebar: Sidebar, columns: Columns) -> None:
    columns.show_sidebar(sidebar.isHidden())


@command("Toggle inspector", "inspector", menu="View/panes", shortcut="Ctrl+J", needs="chat")
def toggle_inspector(composer: Composer, columns: Columns, inspector: "Inspector") -> None:
    if inspector.isAncestorOf(QApplication.focusWidget() or composer):
        composer.setFocus()
    columns.show_inspector(not columns.inspector_open)


@command("Toggle terminal", "terminal", menu="View/panes", shortcut="Ctrl+`", needs="chat")
def toggle_terminal(terminals: "TerminalDock") -> None:
    terminals.toggle()


@command("New terminal", "plus", menu="View/panes", shortcut="Ctrl+Shift+`", needs="chat")
def new_terminal(terminals: "TerminalDock") -> None:
    terminals.new()


@command("Enlarge or restore terminal", "expand", needs="chat")
def enlarge_terminal(terminals: "TerminalDock") -> None:
    terminals.toggle_size()


def _inspector_tab(tab: str, title: str, icon: str, shortcut: str) -> Command:
    def go_there(pages: Pages, inspector: "Inspector") -> None:
        pages.show_inspector(tab)
        inspector.focus_page()

    return Command(f"go_to_{tab}", title, icon, go_there, "View/panes", shortcut, needs="chat")


go_to_log = _inspector_tab("log", "Show log", "log", "Ctrl+1")
go_to_jobs = _inspector_tab("jobs", "Show jobs", "activity", "Ctrl+2")
go_to_changes = _inspector_tab("changes", "Show changed files", "diff", "Ctrl+3")
go_to_context = _inspector_tab("context", "Show context and usage", "gauge", "Ctrl+4")


@command(
    "Show context", "gauge", slash=Slash("context", "Show what the model sees"), in_palette=False
)
def show_context(pages: Pages) -> None:
    """Unlike the menu's entry, it leaves the keyboard in the composer."""
    pages.show_inspector("context")


@command("Next pane", "arrow-right", menu="Go/panes", shortcut="F6", needs="chat")
def next_pane(pane: ChatPane, sidebar: Sidebar, columns: Columns) -> None:
    _step_focus(_panes(pane, sidebar, columns), 1)


@command("Previous pane", "arrow-left", menu="Go/panes", shortcut="Shift+F6", needs="chat")
def previous_pane(pane: ChatPane, sidebar: Sidebar, columns: Columns) -> None:
    _step_focus(_panes(pane, sidebar, columns), -1)


def _panes(pane: ChatPane, sidebar: Sidebar, columns: Columns) -> list[QWidget]:
    panes = (sidebar.list, pane.transcript_if_built, pane.composer, pane.below, columns.inspector)
    return [each for each in panes if each is not None and each.isVisible()]


def _step_focus(panes: list[QWidget], by: int) -> None:
    focused = QApplication.focusWidget() or panes[0].window()
    places = (place for place, pane in enumerate(panes) if pane.isAncestorOf(focused))
    place = next(places, -1 if by > 0 else 0)
    panes[(place + by) % len(panes)].setFocus(Qt.FocusReason.TabFocusReason)


def _theme(name: str) -> Command:
    def choose(chats: Chats) -> Pending:
        return Pending(chats.bridge.service.config.set("appearance.theme", name))

    def is_chosen(chats: Chats) -> bool:
        return chats.settings.appearance.theme == name

    title = f"{name.capitalize()} theme"
    return Command(f"{name}_theme", title, "appearance", choose, "View/theme", checked=is_chosen)


system_theme, light_theme, dark_theme = map(_theme, ("system", "light", "dark"))


@command("Zoom in", "plus", menu="View/size", shortcut="Ctrl++; Ctrl+=")
def zoom_in(chats: Chats) -> Pending:
    return Pending(chats.bridge.service.config.zoom_by(_ZOOM_STEP))


@command("Zoom out", "minus", menu="View/size", shortcut="Ctrl+-")
def zoom_out(chats: Chats) -> Pending:
    return Pending(chats.bridge.service.config.zoom_by(-_ZOOM_STEP))


@command("Actual size", "search", menu="View/size", shortcut="Ctrl+0")
def actual_size(chats: Chats) -> Pending:
    return Pending(chats.bridge.service.config.set("appearance.zoom_percent", 100))


@command("Toggle full screen", "expand", menu="View/size", shortcut="F11")
def toggle_full_screen(window: QWidget) -> None:
    window.setWindowState(window.windowState() ^ Qt.WindowState.WindowFullScreen)


if IS_MAC:

    @command("Minimize", "minus", menu="View/size", shortcut="Ctrl+M")
    def minimize(window: QWidget) -> None:
        window.showMinimized()
