"""The File menu."""

from muxdesk.ui.command_registry import Slash, command
from muxdesk.ui.widgets.dialogs import choose_folder
from muxdesk.ui.window.main_window import MainWindow


@command(
    "New chat",
    "compose",
    menu="File/open",
    shortcut="Ctrl+N",
    slash=Slash("new", "Start a new chat"),
)
def new_chat(window: MainWindow) -> None:
    window.new_chat(window.chats.current.project_folder)


@command("Open folder…", "folder", menu="File/open", shortcut="Ctrl+O")
def open_folder(window: MainWindow) -> None:
    def start_there(folder: str) -> None:
        bridge = window.chats.bridge
        bridge.run(bridge.service.files.find_folder(folder), window.new_chat)

    choose_folder(window, "Open a folder", window.chats.current.project_folder, start_there)


@command("Import chats…", "upload", menu="File/transfer")
def import_chats(window: MainWindow) -> None:
    window.operations.import_chats()


@command(
    "Export as Markdown…",
    "file-text",
    menu="File/transfer",
    slash=Slash("export", "Save this chat as Markdown"),
    needs="stored",
)
def export_markdown(window: MainWindow) -> None:
    window.operations.export(window.chats.current, "md")


@command("Export as JSON…", "download", menu="File/transfer", needs="stored")
def export_json(window: MainWindow) -> None:
    window.operations.export(window.chats.current, "json")


@command(
    "Settings",
    "settings",
    menu="File/app",
    shortcut="Ctrl+,",
    slash=Slash("settings", "Open the settings"),
)
def show_settings(window: MainWindow) -> None:
    window.show_settings()


@command("Quit", "close", menu="File/app", shortcut="Ctrl+Q")
def quit_app(window: MainWindow) -> None:
    window.close()
