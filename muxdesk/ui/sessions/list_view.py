"""The list of chats, as a model and a view. It reports clicks and keys and decides nothing."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QListView

from muxdesk.base.labels import format_path
from muxdesk.conversation.sessions import SearchHit
from muxdesk.protocol.routing import host_of
from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.sessions.delegate import RowDelegate, action_box
from muxdesk.ui.sessions.rows import ARCHIVED, PINNED, ChatRow, GroupRow, MoreRow, Row
from muxdesk.ui.sessions.status import Worktrees, mark_of, worktree_words
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.buttons import ENTER_KEYS
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import NO_PARENT, Index


def _on(name: str | None) -> str:
    return f" on {host}" if (host := host_of(name)) else ""


class _RowModel(QAbstractListModel):
    def __init__(self, chats: Chats, worktrees: Worktrees, parent: QObject) -> None:
        super().__init__(parent)
        self._chats, self._worktrees = chats, worktrees
        self.rows: Sequence[Row] = ()

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            folder = row.folder if isinstance(row, GroupRow) else None
            return plain_tooltip(format_path(folder) if folder else self._describe(row))
        return self._describe(row) if role == Qt.ItemDataRole.DisplayRole else None

    def _describe(self, row: Row) -> str:
        match row:
            case GroupRow():
                label = row.label + _on(row.folder)
                return f"{label}, collapsed" if row.collapsed else label
            case MoreRow():
                return f"Show {row.count:,} more"
            case SearchHit():
                return f"{row.session_title}{_on(row.session_id)}: {row.snippet}"
        if (session := self._chats.sessions.get(row.session_id)) is None:
            return ""
        parts = [title_of(session) + _on(session.id), mark_of(self._chats, session)]
        if row.in_worktree and (summary := self._worktrees.by_chat.get(session.id)):
            state = " ".join(words for words, _ in worktree_words(summary))
            parts += [summary.branch, state + " not merged" * (summary.state == "unmerged")]
        return ", ".join(filter(None, parts))


class ChatList(QListView):
    # Each carries a row.
    opened = Signal(object)
    new_chat_requested = Signal(object)
    delete_requested = Signal(object)
    menu_requested = Signal(object, QPoint)

    def __init__(self, chats: Chats) -> None:
        super().__init__()
        self.worktrees = worktrees = Worktrees(chats, self)
        self._model = _RowModel(chats, worktrees, self)
        self._tall: Sequence[Row] = ()
        self.setAccessibleName("Chats")
        self.setModel(self._model)
        self.delegate = RowDelegate(chats, worktrees, lambda index: self.rows[index.row()], self)
        self.setItemDelegate(self.delegate)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        current_theme().changed.connect(self.doItemsLayout)

    @property
    def rows(self) -> Sequence[Row]:
        return self._model.rows

    def show_rows(self, rows: Sequence[Row]) -> None:
        tall = [row for row in rows if isinstance(row, SearchHit) or _in_worktree(row)]
        if rows != self.rows or tall != self._tall:
            self._tall = tall
            place, scrolled = self.currentIndex().row(), self.verticalScrollBar().value()
            cursor = self.rows[place] if place >= 0 else None
            self._model.beginResetModel()
            self._model.rows = rows
            self.setUniformItemSizes(not tall)
            self._model.endResetModel()
            if cursor is not None:
                place = rows.index(cursor) if cursor in rows else min(place, len(rows) - 1)
                self.setCurrentIndex(self._model.index(place))
                self.verticalScrollBar().setValue(scrolled)
        self.setDirtyRegion(self.rect())

    def move_to(self, row: Row) -> None:
        if row in self.rows:
            self.setCurrentIndex(self._model.index(self.rows.index(row)))

    def box_of(self, row: Row) -> QRect:
        return self.visualRect(self._model.index(self.rows.index(row)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        point = event.position().toPoint()
        index = self.indexAt(point)
        if event.button() != Qt.MouseButton.LeftButton or index != self.currentIndex():
            return
        row, button = self._row(index), action_box(self.visualRect(index))
        if button.contains(point) and isinstance(row, ChatRow):
            self.menu_requested.emit(row, self.viewport().mapToGlobal(button.bottomLeft()))
        elif button.contains(point) and isinstance(row, GroupRow) and _takes_chats(row):
            self.new_chat_requested.emit(row)
        elif row is not None:
            self.opened.emit(row)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        row = self._row(self.indexAt(event.pos()) if by_mouse else self.currentIndex())
        if isinstance(row, ChatRow):
            self.menu_requested.emit(row, event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row, key = self._row(self.currentIndex()), event.key()
        if row is not None and key in (*ENTER_KEYS, Qt.Key.Key_Space):
            self.opened.emit(row)
        elif isinstance(row, ChatRow) and key == Qt.Key.Key_Delete:
            self.delete_requested.emit(row)
        else:
            super().keyPressEvent(event)

    def focused_chat(self) -> str | None:
        row = self._row(self.currentIndex())
        return row.session_id if self.hasFocus() and isinstance(row, ChatRow) else None

    def _row(self, index: QModelIndex) -> Row | None:
        return self.rows[index.row()] if index.isValid() else None


def _in_worktree(row: Row) -> bool:
    return isinstance(row, ChatRow) and row.in_worktree


def _takes_chats(group: GroupRow) -> bool:
    return group.key not in (PINNED, ARCHIVED)
