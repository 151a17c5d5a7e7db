"""Draws the rows of the chat list."""

from collections.abc import Callable, Sequence
from typing import Literal

from PySide6 import QtWidgets
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem

from muxdesk.conversation.sessions import SearchHit
from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.sessions.rows import ARCHIVED, PINNED, ChatRow, GroupRow, MoreRow, Row
from muxdesk.ui.theme import RADIUS, Space, current_theme, paint_icon
from muxdesk.ui.widgets.formatting import format_age
from muxdesk.ui.widgets.options import Index
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

Mark = Literal["waiting for approval", "running", "unread", "has background jobs"]
# In order of urgency. They differ in shape, not in colour alone.
_MARKS: dict[Mark, tuple[str, str]] = {
    "waiting for approval": ("error", "warning"),
    "running": ("spinner", "accent_text"),
    "unread": ("dot", "accent_text"),
    "has background jobs": ("activity", "success"),
}
_GROUP_ICONS = {PINNED: "pin", ARCHIVED: "archive"}
_ROW_HEIGHT, _HIT_HEIGHT = 30, 48
_CHARS_BEFORE_MATCH = 12


def mark_of(chats: Chats, session_ids: Sequence[str]) -> Mark | None:
    """The most urgent mark among these chats."""
    activities = {chats.bridge.live[each].activity for each in session_ids}
    if "waiting" in activities:
        return "waiting for approval"
    if activities - {"idle"}:
        return "running"
    known = filter(None, map(chats.sessions.get, session_ids))
    if any(session.unread for session in known):
        return "unread"
    has_jobs = any(map(chats.background_jobs, session_ids))
    return "has background jobs" if has_jobs else None


def action_box(row_box: QRect) -> QRect:
    """Where a row shows its button while the pointer is over it."""
    return row_box.adjusted(row_box.width() - current_theme().px(_ROW_HEIGHT), 0, 0, 0)


class RowDelegate(QStyledItemDelegate):
    def __init__(self, chats: Chats, row_at: Callable[[Index], Row], view: QListView) -> None:
        super().__init__(view)
        self._chats, self._row_at, self._view = chats, row_at, view

    def sizeHint(self, style: QStyleOptionViewItem, index: Index) -> QSize:
        tall = isinstance(self._row_at(index), SearchHit)
        return QSize(0, current_theme().px(_HIT_HEIGHT if tall else _ROW_HEIGHT))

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
                self._paint_chat(painter, box, row.session_id, hovered, chosen)
            case MoreRow():
                draw_line(
                    painter, _text_box(box), f"Show {row.count:,} more", "small", "text_faint"
                )
            case SearchHit():
                _paint_hit(painter, box, row)

    def _paint_group(self, painter: QPainter, box: QRect, row: GroupRow, hovered: bool) -> None:
        name = _GROUP_ICONS.get(row.key, "folder" if row.folder else "chat")
        paint_icon(painter, name, _mark_box(box), "text_faint", 14)
        text = _text_box(box)
        text.setRight(action_box(box).left() - current_theme().px(Space.L))
        used = draw_line(painter, text, row.label, "caption", "text_faint")
        if row.collapsed or hovered:
            after = QRect(text.left() + used, box.top(), current_theme().px(18), box.height())
            arrow = "chevron-right" if row.collapsed else "chevron-down"
            paint_icon(painter, arrow, after, "text_faint", 12)
        if hovered and row.key not in _GROUP_ICONS:
            paint_icon(painter, "plus", action_box(box), "text_muted", 14)
        elif row.collapsed and (mark := mark_of(self._chats, row.session_ids)):
            paint_icon(painter, _MARKS[mark][0], action_box(box), _MARKS[mark][1], 14)
        elif row.collapsed:
            count = f"{len(row.session_ids):,}"
            draw_line(painter, _text_box(box), count, "caption", "text_faint", right=True)

    def _paint_chat(
        self, painter: QPainter, box: QRect, session_id: str, hovered: bool, chosen: bool
    ) -> None:
        if (session := self._chats.sessions.get(session_id)) is None:
            return
        if mark := mark_of(self._chats, [session_id]):
            paint_icon(painter, _MARKS[mark][0], _mark_box(box), _MARKS[mark][1], 14)
        elif session.parent_id:
            paint_icon(painter, "subagent", _mark_box(box), "text_faint", 14)
        text = _text_box(box)
        if hovered:
            paint_icon(painter, "more", action_box(box), "text_muted", 14)
        elif mark != "has background jobs" and self._chats.background_jobs(session_id):
            # A more urgent mark has taken its place.
            paint_icon(painter, "activity", action_box(box), "success", 14)
        else:
            age = format_age(session.updated_at)
            draw_line(painter, text, age, "caption", "text_faint", right=True)
        text.setRight(action_box(box).left() - current_theme().px(Space.S))
        colour = "text" if chosen or mark else "text_muted"
        draw_line(painter, text, title_of(session), "strong" if session.unread else "ui", colour)


def _paint_hit(painter: QPainter, box: QRect, hit: SearchHit) -> None:
    theme = current_theme()
    inner = box.adjusted(theme.px(Space.S), theme.px(5), -theme.px(Space.S), -theme.px(5))
    line = QRect(inner.left(), inner.top(), inner.width(), inner.height() // 2)
    draw_line(painter, line, hit.session_title, "caption", "text_faint")
    line.translate(0, line.height())
    start, end = hit.span
    before, found = hit.snippet[:start], hit.snippet[start:end]
    if len(before) > _CHARS_BEFORE_MATCH:
        before = "…" + before[-_CHARS_BEFORE_MATCH:]
    line.setLeft(line.left() + draw_line(painter, line, before, "small", "text_muted"))
    metrics = QFontMetrics(theme.font("small"))
    width = metrics.horizontalAdvance(
        metrics.elidedText(found, Qt.TextElideMode.ElideRight, line.width())
    )
    fill_rounded(painter, QRect(line.left(), line.top(), width, line.height()), "match", 3)
    line.setLeft(line.left() + draw_line(painter, line, found, "small"))
    draw_line(painter, line, hit.snippet[end:], "small", "text_muted")


def _mark_box(box: QRect) -> QRect:
    return QRect(box.left(), box.top(), current_theme().px(_ROW_HEIGHT), box.height())


def _text_box(box: QRect) -> QRect:
    return box.adjusted(current_theme().px(_ROW_HEIGHT), 0, -current_theme().px(Space.S), 0)
