"""The Help menu."""

from muxdesk.protocol.config import OwnFiles
from muxdesk.ui.command_registry import Pending, command
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.window.main_window import MainWindow
from muxdesk.ui.window.prompts import show_about


@command("Welcome and tour", "sparkle", menu="Help")
def show_welcome(window: MainWindow) -> None:
    window.show_welcome()


@command("Open the app log", "file-text", menu="Help")
def open_app_log(window: MainWindow) -> Pending:
    def show(files: OwnFiles) -> None:
        if files.app_log is None:
            window.toasts.show("The app log is empty: nothing has gone wrong.")
        elif not open_path(files.app_log):
            window.toasts.show(f"No program here opens it. The app log is {files.app_log}")

    return Pending(window.chats.bridge.service.config.own_files(), show)


@command("About muxdesk", "info", menu="Help")
def about(window: MainWindow) -> None:
    show_about(window)
