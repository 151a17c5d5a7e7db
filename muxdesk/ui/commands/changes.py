"""Reviewing and undoing what a chat changed."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Pages, Pending, Slash, command
from muxdesk.ui.window.columns import Columns

if TYPE_CHECKING:
    from muxdesk.protocol.changes import UndoSelection
    from muxdesk.ui.inspector.panel import Inspector


@command(
    "Review changes",
    "widen",
    menu="Project/changes",
    shortcut="Ctrl+Shift+D",
    slash=Slash("diff", "Review the changes in the whole window"),
    needs="stored",
)
def review_changes(pages: Pages, columns: Columns, inspector: "Inspector") -> None:
    pages.show_inspector("changes")
    columns.widen_inspector(True)
    inspector.focus_page()


@command(
    "Undo the last turn's changes…",
    "undo",
    menu="Project/changes",
    slash=Slash("undo", "Undo the last turn's changes to files"),
    needs="stored",
)
def undo_changes(window: QWidget, chats: Chats) -> Pending:
    work = chats.bridge.service.changes.last_turn(chats.current_id)
    return Pending(work, partial(_offer, window, chats, chats.current_id))


@command(
    "Redo undone changes…",
    "redo",
    menu="Project/changes",
    slash=Slash("redo", "Redo what was last undone"),
    needs="stored",
)
def redo_changes(window: QWidget, chats: Chats) -> Pending:
    return Pending(
        chats.bridge.service.changes.last_undo(chats.current_id),
        partial(_offer, window, chats, chats.current_id),
    )


def _offer(window: QWidget, chats: Chats, chat_id: str, selection: "UndoSelection") -> None:
    from muxdesk.ui.review.undo_dialog import offer_undo

    offer_undo(chats.bridge, chat_id, selection, window)
