"""Draws the rows of the chat list."""

from bisect import bisect
from collections.abc import Callable
from itertools import pairwise

from PySide6 import QtWidgets
from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem

from muxdesk.conversation.sessions import SearchHit, Session
from muxdesk.protocol.routing import host_of
from muxdesk.protocol.worktree_summary import WorktreeSummary
from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.sessions.rows import ARCHIVED, PINNED, ChatRow, GroupRow, MoreRow, Row, group_of
from muxdesk.ui.sessions.status import Mark, Worktrees, mark_of, most_urgent, worktree_words
from muxdesk.ui.theme import RADIUS, Space, current_theme, paint_icon
from muxdesk.ui.widgets.formatting import format_age
from muxdesk.ui.widgets.options import Index
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

# They differ in shape, not in colour alone.
_MARKS: dict[Mark, tuple[str, str]] = {
    "needs you": ("help", "warning"),
    "running": ("spinner", "accent_text"),
    "failed": ("warning", "danger"),
    "done": ("dot", "accent_text"),
    "has background jobs": ("activity", "text_muted"),
}
_GROUP_ICONS = {PINNED: "pin", ARCHIVED: "archive"}
_ROW_HEIGHT, _LINE_HEIGHT = 30, 17
_HIT_LINES = 3


def action_box(row_box: QRect) -> QRect:
    """Where a row shows its button while the pointer is over it."""
    return row_box.adjusted(row_box.width() - current_theme().px(_ROW_HEIGHT), 0, 0, 0)


class RowDelegate(QStyledItemDelegate):
    def __init__(
        self, chats: Chats, worktrees: Worktrees, row_at: Callable[[Index], Row], view: QListView
    ) -> None:
        super().__init__(view)
        self._worktrees = worktrees
        self.is_ungrouped = False
        self._chats, self._row_at, self._view = chats, row_at, view

    def sizeHint(self, style: QStyleOptionViewItem, index: Index) -> QSize:
        row, px = self._row_at(index), current_theme().px
        if isinstance(row, SearchHit):
            lines = len(_hit_lines(row, self._view.viewport().width() - 2 * px(Space.S)))
        else:
            lines = isinstance(row, ChatRow) and row.in_worktree
        return QSize(0, px(_ROW_HEIGHT) + lines * px(_LINE_HEIGHT))

    def paint(self, painter: QPainter, style: QStyleOptionViewItem, index: Index) -> None:
        row, box = self._row_at(index), style.rect.adjusted(0, 1, 0, -1)
        # QStyle is the slowest class to build, and the first paint seldom needs it.
        view = self._view
        hovered = view.underMouse() and bool(
            style.state & QtWidgets.QStyle.StateFlag.State_MouseOver
        )
        if isinstance(row, SearchHit):
            chosen = view.selectionModel().isSelected(index)
        else:
            chosen = row == ChatRow(self._chats.current_id)
        if chosen or hovered:
            fill_rounded(painter, box, "pressed" if chosen else "hover")
        if view.hasFocus() and index == view.currentIndex():
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(current_theme().colours.accent_text)
            painter.drawRoundedRect(box.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS)
        match row:
            case GroupRow():
                self._paint_group(painter, box, row, hovered)
            case ChatRow():
                box.setLeft(box.left() + row.depth * current_theme().px(Space.L))
                below = _text_box(box)
                box.setHeight(current_theme().px(_ROW_HEIGHT) - 2)
                below.setTop(box.bottom() - current_theme().px(Space.S))
                if session := self._chats.sessions.get(row.session_id):
                    self._paint_chat(painter, box, session, hovered, chosen)
                if row.in_worktree and (summary := self._worktrees.by_chat.get(row.session_id)):
                    _paint_worktree(painter, below, summary)
            case MoreRow():
                draw_line(
                    painter, _text_box(box), f"Show {row.count:,} more", "small", "text_faint"
                )
            case SearchHit():
                px = current_theme().px
                line = box.adjusted(px(Space.S), px(5), -px(Space.S), 0)
                line.setHeight(px(_LINE_HEIGHT))
                title = QRect(line)
                self._paint_host(painter, title, host_of(row.session_id))
                draw_line(painter, title, row.session_title, "caption", "text_faint")
                _paint_snippet(painter, line, row)

    def _paint_host(self, painter: QPainter, box: QRect, name: str) -> None:
        """At the right of the box, which loses that room. A long title cannot push it out."""
        if name:
            is_offline = (host := self._chats.bridge.hosts.get(name)) and host.is_offline
            words, colour = (f"{name} offline", "warning") if is_offline else (name, "text_faint")
            room = box.adjusted(box.width() * 2 // 5, 0, 0, 0)
            used = draw_line(painter, room, words, "small", colour, right=True)
            box.setRight(box.right() - used - current_theme().px(Space.S))

    def _paint_group(self, painter: QPainter, box: QRect, row: GroupRow, hovered: bool) -> None:
        host = host_of(row.folder)
        name = _GROUP_ICONS.get(row.key, "server" if host else "folder" if row.folder else "chat")
        paint_icon(painter, name, _mark_box(box), "text_faint", 14)
        text = _text_box(box)
        text.setRight(action_box(box).left() - current_theme().px(Space.L))
        if host:
            is_free = not (row.collapsed or hovered)
            text.setRight(_text_box(box).right() if is_free else action_box(box).left())
            self._paint_host(painter, text, host)
            text.setRight(text.right() - (0 if is_free else current_theme().px(Space.M)))
        used = draw_line(painter, text, row.label, "caption", "text_faint")
        if row.collapsed or hovered:
            after = QRect(text.left() + used, box.top(), current_theme().px(18), box.height())
            arrow = "chevron-right" if row.collapsed else "chevron-down"
            paint_icon(painter, arrow, after, "text_faint", 12)
        if hovered and row.key not in _GROUP_ICONS:
            paint_icon(painter, "plus", action_box(box), "text_muted", 14)
        elif row.collapsed and (mark := most_urgent(self._chats, row.session_ids)):
            paint_icon(painter, _MARKS[mark][0], action_box(box), _MARKS[mark][1], 14)
        elif row.collapsed:
            count = f"{len(row.session_ids):,}"
            draw_line(painter, _text_box(box), count, "caption", "text_faint", right=True)

    def _paint_chat(
        self, painter: QPainter, box: QRect, session: Session, hovered: bool, chosen: bool
    ) -> None:
        if mark := mark_of(self._chats, session):
            paint_icon(painter, _MARKS[mark][0], _mark_box(box), _MARKS[mark][1], 14)
        elif session.parent_id:
            paint_icon(painter, "subagent", _mark_box(box), "text_faint", 14)
        text = _text_box(box)
        if hovered:
            paint_icon(painter, "more", action_box(box), "text_muted", 14)
        elif mark != "has background jobs" and self._chats.background_jobs(session.id):
            # A more urgent mark has taken its place.
            paint_icon(painter, "activity", action_box(box), "text_muted", 14)
        else:
            age = format_age(session.updated_at)
            draw_line(painter, text, age, "caption", "text_faint", right=True)
        text.setRight(action_box(box).left() - current_theme().px(Space.S))
        # Under a host's folder, the group's row names it.
        if self.is_ungrouped or not host_of(group_of(session)):
            self._paint_host(painter, text, host_of(session.id))
        colour = "text" if chosen or mark else "text_muted"
        draw_line(painter, text, title_of(session), "strong" if session.unread else "ui", colour)


def _paint_worktree(painter: QPainter, box: QRect, summary: WorktreeSummary) -> None:
    gap = current_theme().px(Space.XS)
    for words, colour in reversed(worktree_words(summary)):
        box.setRight(
            box.right() - draw_line(painter, box, words, "small", colour, right=True) - gap
        )
    box.setRight(box.right() - gap)
    draw_line(painter, box, summary.branch.removeprefix("muxdesk/"), "small", "text_faint")


def _paint_snippet(painter: QPainter, line: QRect, hit: SearchHit) -> None:
    """Below that line."""
    metrics = QFontMetrics(current_theme().font("small"))
    for start, text in _hit_lines(hit, line.width()):
        line.translate(0, line.height())
        left, right = (
            min(metrics.horizontalAdvance(text[: max(end - start, 0)]), line.width())
            for end in hit.span
        )
        if right > left:
            found = QRect(line.left() + left, line.top(), right - left, line.height())
            fill_rounded(painter, found, "match", 3)
        draw_line(painter, line, text, "small", "text_muted")


def _hit_lines(hit: SearchHit, width: int) -> list[tuple[int, str]]:
    """The snippet, wrapped, each line with its start. The match begins by the second."""
    metrics, text = QFontMetrics(current_theme().font("small")), hit.snippet
    starts = [0]
    while metrics.horizontalAdvance(rest := text[starts[-1] :]) > width and len(rest) > 1:
        fits = bisect(range(1, len(rest)), width, key=lambda n: metrics.horizontalAdvance(rest[:n]))
        starts.append(starts[-1] + (rest.rfind(" ", fits // 2, fits + 1) + 1 or max(fits, 1)))
    first = max(bisect(starts, hit.span[0]) - 2, 0)
    shown = starts[first : first + _HIT_LINES]
    return [(a, text[a:b].rstrip()) for a, b in pairwise((*shown, len(text)))]


def _mark_box(box: QRect) -> QRect:
    return QRect(box.left(), box.top(), current_theme().px(_ROW_HEIGHT), box.height())


def _text_box(box: QRect) -> QRect:
    return box.adjusted(current_theme().px(_ROW_HEIGHT), 0, -current_theme().px(Space.S), 0)
