"""The Edit menu."""

from typing import TYPE_CHECKING

from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QWidget

from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, Pages, Slash, command
from muxdesk.ui.sessions.sidebar import Sidebar
from muxdesk.ui.window.columns import Columns

if TYPE_CHECKING:
    from muxdesk.ui.inspector.panel import Inspector
    from muxdesk.ui.transcript.view import TranscriptView


def _key_for_the_focused_widget(title: str, menu: str, shortcut: str) -> Command:
    def press() -> None:
        if (focused := QApplication.focusWidget()) is not None:
            keys = QKeySequence(shortcut)[0]  # type: ignore[index]
            event = QKeyEvent(QKeyEvent.Type.KeyPress, keys.key(), keys.keyboardModifiers())
            QApplication.sendEvent(focused, event)

    return Command(
        f"press {shortcut}",
        title,
        "",
        press,
        menu,
        shortcut,
        in_palette=False,
        shortcut_is_native=True,
    )


undo = _key_for_the_focused_widget("Undo", "Edit/history", "Ctrl+Z")
redo = _key_for_the_focused_widget("Redo", "Edit/history", "Ctrl+Shift+Z")
cut = _key_for_the_focused_widget("Cut", "Edit/clipboard", "Ctrl+X")
copy = _key_for_the_focused_widget("Copy", "Edit/clipboard", "Ctrl+C")
paste = _key_for_the_focused_widget("Paste", "Edit/clipboard", "Ctrl+V")
select_all = _key_for_the_focused_widget("Select all", "Edit/clipboard", "Ctrl+A")


@command("Find in chat or log", "search", menu="Edit/find", shortcut="Ctrl+F", needs="stored")
def find(transcript: "TranscriptView", columns: Columns) -> None:
    inspector, focused = columns.inspector, QApplication.focusWidget() or transcript
    if inspector and columns.inspector_open and inspector.isAncestorOf(focused):
        inspector.show_find()
    else:
        transcript.show_find()


@command(
    "Search this chat's logs…",
    "log",
    menu="Edit/find",
    slash=Slash("logs", "Search this chat's full logs", "[words]"),
    needs="stored",
)
def search_logs(
    window: QWidget, pages: Pages, chats: Chats, inspector: "Inspector", words: str
) -> None:
    from muxdesk.ui.window.log_search import LogSearch

    def show(log_id: str, line: int) -> None:
        pages.show_inspector("log")
        inspector.show_log(log_id, line=line)

    popup = LogSearch(window, chats.bridge, chats.current_id)
    popup.line_chosen.connect(show)
    popup.open()
    popup.search.setText(words)


@command("Search all chats", "search", menu="Edit/find", shortcut="Ctrl+Shift+F", needs="chat")
def search_chats(sidebar: Sidebar, columns: Columns) -> None:
    columns.show_sidebar(True)
    sidebar.search.setFocus()
    sidebar.search.selectAll()
