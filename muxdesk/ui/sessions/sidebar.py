"""The left column."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QMenu

from muxdesk.base.labels import listed
from muxdesk.conversation.events import Event, SessionChanged
from muxdesk.conversation.sessions import SearchHit, Session
from muxdesk.protocol.routing import THIS_COMPUTER
from muxdesk.ui.chats import NEW_CHAT, Chats, title_of
from muxdesk.ui.sessions import rows
from muxdesk.ui.sessions.list_view import ChatList
from muxdesk.ui.sessions.operations import ChatOperations
from muxdesk.ui.sessions.rows import ChatRow, GroupRow, MoreRow, Row
from muxdesk.ui.sessions.status import mark_of
from muxdesk.ui.theme import Space, icon
from muxdesk.ui.widgets.buttons import ENTER_KEYS, Chip, IconButton
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.inline_edit import InlineEdit
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, Panel, TopBar, column, row

_SEARCH_DELAY_MS = 120


class Sidebar(Panel):
    # The user picked a chat, and is likely to type next.
    picked = Signal()

    def __init__(self, chats: Chats, operations: ChatOperations, collapsed: Iterable[str]) -> None:
        super().__init__("sidebar")
        self._chats, self._operations = chats, operations
        self.collapsed = set(collapsed)
        self._unfolded: set[str] = set()
        self._places = rows.Places()
        # By machine. None until the first answer to a search. They stay while the next is awaited.
        self._hits: dict[str, Sequence[SearchHit]] | None = None
        self.list = ChatList(chats)
        self.search = QLineEdit(placeholderText="Search chats")
        self.search.setAccessibleName("Search chats")
        self.search.setProperty("kind", "quiet")
        self.new_button = IconButton("compose", "New chat", shortcut="Ctrl+N")
        self.palette_button = IconButton("command", "Command palette", shortcut="Ctrl+K")
        self.settings_button = Chip("Settings", "settings")
        self.settings_button.show_text("Settings")
        self._empty = EmptyState("chat", "")
        self._rebuild_timer = QTimer(self, singleShot=True, interval=0)
        self._search_timer = QTimer(self, singleShot=True, interval=_SEARCH_DELAY_MS)
        self._lay_out()
        self._connect()
        self.rebuild()

    def rebuild(self) -> None:
        chats, query = self._chats, self.search.text().strip()
        if query:
            hits = (hit for _, found in sorted((self._hits or {}).items()) for hit in found)
            shown = rows.found_rows(chats.sessions.values(), query, hits)
            away = sorted(chats.bridge.hosts.keys() - chats.bridge.online_hosts)
            unread = f" Messages on {listed(away)} are out of reach." if away else ""
            self._empty.set_text(
                "Nothing found", f"No title or message holds all of those words.{unread}"
            )
        else:
            in_use = {chats.current_id, *chats.activities}
            shown = rows.grouped_rows(
                chats.sessions.values(),
                self.collapsed,
                self._unfolded,
                in_use,
                self._never_folded,
                self._places,
            )
            self._empty.set_text("No chats yet", "They appear here, grouped by folder.")
        self.list.delegate.is_ungrouped = bool(query)
        self.list.show_rows(shown)
        nothing = not shown and (not query or self._hits is not None)
        self.list.setVisible(not nothing)
        self._empty.setVisible(nothing)

    def step(self, by: int) -> None:
        """Open the chat above or below the one in view."""
        ids = [each.session_id for each in self.list.rows if isinstance(each, ChatRow)]
        if ids:
            current = self._chats.current_id
            place = ids.index(current) if current in ids else -1 if by > 0 else 0
            self._chats.open(ids[(place + by) % len(ids)])

    def next_in_need(self) -> str | None:
        """The next chat down the list that waits or has just failed, or else that has finished."""
        chats, current = self._chats, self._chats.current_id
        everything = rows.grouped_rows(
            chats.sessions.values(), never_folded=bool, place_of=self._places
        )
        ids = [each.session_id for each in everything if isinstance(each, ChatRow)]
        after = ids.index(current) + 1 if current in ids else 0
        others = [chats.sessions[each] for each in ids[after:] + ids[:after] if each != current]

        def urgency(session: Session) -> int:
            mark = mark_of(chats, session)
            is_urgent = mark == "needs you" or (mark == "failed" and session.unread)
            return 2 if is_urgent else mark == "done"

        chosen = max(others, key=urgency, default=None)
        return chosen.id if chosen and urgency(chosen) else None

    def rename(self, session_id: str) -> None:
        title = title_of(self._chats.sessions[session_id])
        box = self.list.box_of(ChatRow(session_id))

        def save(text: str) -> None:
            self._chats.update(session_id, title=text)

        InlineEdit(self.list.viewport(), box, "Chat title", title, save)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() == Qt.Key.Key_Escape:
            self.search.clear()
            self.picked.emit()
        elif watched is not self.search or not self.list.rows:
            return False
        elif event.key() == Qt.Key.Key_Down:
            self.list.move_to(self.list.rows[0])
            self.list.setFocus()
        elif event.key() in ENTER_KEYS and self.search.text().strip():
            self.list.move_to(self.list.rows[0])
            self._open(self.list.rows[0])
        else:
            return False
        return True

    def _never_folded(self, session: Session) -> bool:
        return bool(mark_of(self._chats, session)) or self.list.worktrees.may_hold_work(session)

    def _lay_out(self) -> None:
        name = (IconLabel("muxdesk", size=20), Label("muxdesk", "heading"))
        top = TopBar(row(*name, STRETCH, self.new_button, margins=(Space.M, 0, Space.S, 0)))
        foot = row(self.settings_button, STRETCH, self.palette_button)
        body = column(
            self.search, self.list, self._empty, foot, margins=(Space.S, 0, Space.S, Space.S)
        )
        body.setStretchFactor(self._empty, 1)
        self.setLayout(column(top, body, spacing=0))

    def _connect(self) -> None:
        self._rebuild_timer.timeout.connect(self.rebuild)
        self._search_timer.timeout.connect(self._find)
        self._chats.listed.connect(self._rebuild_timer.start)
        self.list.worktrees.changed.connect(self._rebuild_timer.start)
        self._chats.bridge.event.connect(self._ask_for_title)
        self._chats.switched.connect(self._on_switched)
        self.search.textChanged.connect(self._on_query)
        self.search.installEventFilter(self)
        self.list.installEventFilter(self)
        self.list.opened.connect(self._open)
        self.list.menu_requested.connect(self._show_menu)
        self.list.new_chat_requested.connect(self._new_chat_in)
        self.list.delete_requested.connect(self._delete)

    def _ask_for_title(self, event: Event) -> None:
        """The window asks, so a turn from the CLI or a program makes no such request."""
        match event:
            case SessionChanged(_, session) if (
                session.title_is_draft and session.outcome == "running"
            ):
                bridge = self._chats.bridge
                bridge.run(bridge.service.titles.write(session.id))

    def _on_switched(self) -> None:
        self.rebuild()
        if self._chats.current_id != NEW_CHAT and not self.search.text():
            self.list.move_to(ChatRow(self._chats.current_id))

    @cached_property
    def _clear(self) -> QAction:
        action = QAction("Clear search", self.search)
        action.triggered.connect(self.search.clear)
        self.search.addAction(action, QLineEdit.ActionPosition.TrailingPosition)
        return action

    def _on_query(self, query: str) -> None:
        self._clear.setIcon(icon("close"))
        self._clear.setVisible(bool(query))
        if query.strip():
            self._search_timer.start()
            self.rebuild()
        else:
            self._hits = None
            self._search_timer.stop()
            self._on_switched()

    def _find(self) -> None:
        query, bridge = self.search.text(), self._chats.bridge
        answers: dict[str, Sequence[SearchHit]] = {}
        for host in (THIS_COMPUTER, *bridge.online_hosts):
            found = partial(self._on_found, query, answers, host)
            bridge.run(bridge.on(host).sessions.search(query), found, owner=self)

    def _on_found(
        self,
        query: str,
        answers: dict[str, Sequence[SearchHit]],
        host: str,
        hits: Sequence[SearchHit],
    ) -> None:
        """Each machine's hits show as they come, so that a slow one holds up no other."""
        if query != self.search.text():
            return
        answers[host], self._hits = hits, answers
        self.rebuild()
        if len(answers) == 1:
            self.list.selectionModel().clear()
            self.list.scrollToTop()

    def _open(self, chosen: Row) -> None:
        match chosen:
            case GroupRow():
                self.collapsed ^= {chosen.key}
                self._unfolded.discard(chosen.key)
                self.rebuild()
            case MoreRow():
                self._unfolded.add(chosen.key)
                self.rebuild()
            case ChatRow():
                self._chats.open(chosen.session_id)
                self.picked.emit()
            case SearchHit():
                self._operations.jump_to(chosen)

    def _new_chat_in(self, group: GroupRow) -> None:
        self._chats.new_chat(group.folder)
        self.picked.emit()

    def _delete(self, chosen: ChatRow) -> None:
        self._operations.delete(self._chats.sessions[chosen.session_id])

    def _show_menu(self, chosen: ChatRow, where: QPoint) -> None:
        session, do = self._chats.sessions[chosen.session_id], self._operations
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction(icon("edit"), "Rename", lambda: self.rename(session.id))
        pin = "Unpin" if session.pinned else "Pin"
        menu.addAction(icon("pin"), pin, lambda: do.toggle_pin(session))
        archive = "Unarchive" if session.archived else "Archive"
        menu.addAction(icon("archive"), archive, lambda: do.toggle_archive(session))
        menu.addSeparator()
        menu.addAction(icon("file-text"), "Export as Markdown…", lambda: do.export(session, "md"))
        menu.addAction(icon("download"), "Export as JSON…", lambda: do.export(session, "json"))
        menu.addSeparator()
        menu.addAction(icon("trash", "danger"), "Delete", lambda: do.delete(session))
        menu.popup(where)
