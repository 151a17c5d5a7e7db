"""The File menu."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from muxdesk.base.platform import IS_MAC
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Pages, Slash, command
from muxdesk.ui.sessions.operations import ChatOperations
from muxdesk.ui.widgets.dialogs import choose_folder
from muxdesk.ui.widgets.toast import Toasts

if TYPE_CHECKING:
    from muxdesk.ui.hosts.opening import HostOpener


@command(
    "New chat",
    "compose",
    menu="File/open",
    shortcut="Ctrl+N",
    slash=Slash("new", "Start a new chat"),
)
def new_chat(pages: Pages, chats: Chats) -> None:
    pages.new_chat(chats.current.project_folder)


@command("Open folder…", "folder", menu="File/open", shortcut="Ctrl+O")
def open_folder(window: QWidget, pages: Pages, chats: Chats) -> None:
    def start_there(folder: str) -> None:
        bridge = chats.bridge
        bridge.run(bridge.service.files.find_folder(folder), pages.new_chat)

    choose_folder(window, "Open a folder", chats.current.project_folder, start_there)


@command("Open folder on a host…", "server", menu="File/open")
def open_on_host(hosts: "HostOpener") -> None:
    hosts.choose_host()


@command("Import chats…", "upload", menu="File/transfer")
def import_chats(window: QWidget, pages: Pages, chats: Chats, toasts: Toasts) -> None:
    from muxdesk.ui.imports.importing import Importing

    Importing(chats, toasts, window, lambda: pages.show_settings("experiments")).start()


@command(
    "Export as Markdown…",
    "file-text",
    menu="File/transfer",
    slash=Slash("export", "Save this chat as Markdown"),
    needs="stored",
)
def export_markdown(chats: Chats, operations: ChatOperations) -> None:
    operations.export(chats.current, "md")


@command("Export as JSON…", "download", menu="File/transfer", needs="stored")
def export_json(chats: Chats, operations: ChatOperations) -> None:
    operations.export(chats.current, "json")


@command(
    "Settings",
    "settings",
    menu="File/app",
    shortcut="Ctrl+,",
    slash=Slash("settings", "Open the settings"),
)
def show_settings(pages: Pages) -> None:
    pages.show_settings()


@command("Quit", "close", menu="File/app", shortcut="Ctrl+Q")
def quit_app(window: QWidget) -> None:
    window.close()


if IS_MAC:
    close_window = quit_app._replace(id="close_window", title="Close window", shortcut="Ctrl+W")
