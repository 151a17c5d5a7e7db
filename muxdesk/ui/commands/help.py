"""The Help menu."""

from PySide6.QtWidgets import QWidget

from muxdesk.protocol.config import OwnFiles
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Pages, Pending, command
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.prompts import show_about


@command("Welcome and tour", "sparkle", menu="Help")
def show_welcome(pages: Pages) -> None:
    pages.show_welcome()


@command("Open the app log", "file-text", menu="Help")
def open_app_log(chats: Chats, toasts: Toasts) -> Pending:
    def show(files: OwnFiles) -> None:
        if files.app_log is None:
            toasts.show("The app log is empty: nothing has gone wrong.")
        elif not open_path(files.app_log):
            toasts.show(f"No program here opens it. The app log is {files.app_log}")

    return Pending(chats.bridge.service.config.own_files(), show)


@command("About muxdesk", "info", menu="Help")
def about(window: QWidget) -> None:
    show_about(window)
