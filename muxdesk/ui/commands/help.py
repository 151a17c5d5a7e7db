"""The Help menu."""

from muxdesk.base.app_log import app_log_path
from muxdesk.ui.command_registry import command
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.window.main_window import MainWindow
from muxdesk.ui.window.prompts import show_about


@command("Welcome and tour", "sparkle", menu="Help")
def show_welcome(window: MainWindow) -> None:
    window.show_welcome()


@command("Open the app log", "file-text", menu="Help")
def open_app_log(window: MainWindow) -> None:
    path = app_log_path(window.chats.bridge.home)
    if not path.exists():
        window.toasts.show("The app log is empty: nothing has gone wrong.")
    elif not open_path(path):
        window.toasts.show(f"No program here opens it. The app log is {path}")


@command("About muxdesk", "info", menu="Help")
def about(window: MainWindow) -> None:
    show_about(window)
