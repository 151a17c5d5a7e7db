"""Keeps the state in step with the service: the tail first, other pages as they near the view."""

from collections.abc import Callable, Coroutine
from functools import partial
from itertools import islice
from typing import Any

from PySide6.QtCore import QObject, Signal

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Page
from muxdesk.conversation.usage import Usage, UsageReport
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.transcript.branch import PAGE, Branch
from muxdesk.ui.transcript.state import State

# Rows beyond either edge of the view whose pages are loaded, and messages in one request.
_ROWS_AHEAD = 12
_OUTLINED_AT_ONCE = 5 * PAGE


class Feed(QObject):
    # The branch was read afresh, or grew by, or gained a page of, these entries.
    opened = Signal(object)
    loaded = Signal(object)
    changed = Signal()
    # A change that comes many times a second, and need not be painted each time.
    streamed = Signal()
    # Words for a screen reader: a finished reply, or a question.
    announced = Signal(str)

    def __init__(
        self, bridge: Bridge, state: State, in_view: Callable[[], int | None], parent: QObject
    ) -> None:
        """`in_view` gives the depth that must be loaded before a branch is shown, if any."""
        super().__init__(parent)
        self._bridge, self._state, self._in_view = bridge, state, in_view
        # Answers to questions about an earlier session or branch are dropped.
        self._generation = 0
        self.opening = False
        self._paging = False
        self._failed: set[int] = set()
        bridge.event.connect(self._on_event)

    def preview(self, session_id: str, page: Page) -> None:
        # As while opening, nothing more is asked for, and events wait for the real answer.
        self.opening = True
        self._state.session_id, self._state.branch = session_id, Branch(page.total, page.entries)
        self.opened.emit(page.entries)

    def open(self) -> None:
        self._generation += 1
        self._paging, self._failed = False, set()
        self.opening = bool(self._state.session_id)
        if self.opening:
            self._bridge.run(
                self._bridge.service.sessions.open(self._state.session_id, PAGE, self._in_view()),
                partial(self._on_opened, self._generation, self._state.session_id),
                partial(self._on_failed, self._generation, None),
                owner=self,
            )

    def load_around(self, first: int, last: int) -> None:
        """These depths are in view. One page is asked for at a time, the most urgent first."""
        if self.opening:
            return
        state, sessions = self._state, self._bridge.service.sessions
        branch, shown = state.branch, state.turns.shown
        first, last = min(first, branch.total), min(last, branch.total)
        in_view = list(shown(range(first, last + 1)))
        near = [
            *in_view,
            *islice(shown(range(first - 1, -1, -1)), _ROWS_AHEAD),
            *islice(shown(range(last + 1, branch.total)), _ROWS_AHEAD),
        ]
        # With each row, the results of its calls.
        pages: dict[int, None] = {}
        for depth in near:
            calls = len(message.calls) if (message := branch.outline(depth)) else 0
            end = min(depth + calls + PAGE // 4, branch.total - 1)
            pages |= dict.fromkeys(range(depth // PAGE, end // PAGE + 1))
        branch.pages_in_view = set(pages)
        branch.trim(first)
        self._want_summaries(in_view)
        turns = list(dict.fromkeys(map(state.turns.at, near)))
        self._want_child_usage([chat for turn in turns for chat in turn.child_chats])
        if self._paging:
            return
        # Outlines come first, since they may show that a page is folded away.
        for turn in turns:
            if turn.unread is not None and turn.unread // PAGE not in self._failed:
                is_above = turn.unread < turn.depths[0]
                count = min(_OUTLINED_AT_ONCE, max(PAGE, 2 * len(turn.depths)))
                start = max(0, turn.unread + 1 - count) if is_above else turn.unread
                work = sessions.outline(state.session_id, start, count)
                self._ask(work, turn.unread // PAGE, is_outline=True)
                return
        for page in pages:
            if page not in self._failed and branch.missing_pages(
                page * PAGE, (page + 1) * PAGE - 1
            ):
                self._ask(sessions.page(state.session_id, page * PAGE, PAGE), page)
                return

    def _ask(self, work: Coroutine[Any, Any, Page], page: int, *, is_outline: bool = False) -> None:
        self._paging = True
        self._bridge.run(
            work,
            partial(self._on_page, self._generation, page, is_outline),
            partial(self._on_failed, self._generation, page),
            owner=self,
        )

    def find_last(self, role: str, then: Callable[[Message], object]) -> None:
        """`then` gets the branch's last message of that role, loaded or not, if there is one."""
        session_id = self._state.session_id

        def found(message: Message | None) -> None:
            if message is not None and session_id == self._state.session_id:
                then(message)

        work = self._bridge.service.sessions.last_message(session_id, role)
        self._bridge.run(work, found, owner=self)

    def _want_summaries(self, depths: list[int]) -> None:
        state = self._state
        for message in filter(None, map(state.branch.message, depths)):
            if (message.compaction or message.shelving) and message.id not in state.summaries:
                state.summaries[message.id] = message.text
                self._bridge.run(
                    self._bridge.service.compaction.summary(state.session_id, message.id),
                    partial(self._on_summary, self._generation, message.id),
                    owner=self,
                )

    def _want_child_usage(self, chats: list[str]) -> None:
        def counted(chat: str, report: UsageReport) -> None:
            self._state.child_usage[chat] = report.total
            self.changed.emit()

        for chat in set(chats) - self._state.child_usage.keys():
            self._state.child_usage[chat] = Usage()
            work = self._bridge.service.context.usage(chat)
            # An import has the call, but not the sub-agent's chat.
            self._bridge.run(work, partial(counted, chat), lambda _: None, owner=self)

    def _on_opened(self, generation: int, session_id: str, opened: tuple[Page, LiveState]) -> None:
        page, live = opened
        self._bridge.live.set(session_id, live)
        if generation == self._generation:
            self._state.live = live
            self._state.branch = Branch(page.total, page.entries)
            self._state.summaries.clear()
            self._state.child_usage.clear()
            self.opening = False
            self.opened.emit(page.entries)
            self._want_changes()

    def _want_changes(self) -> None:
        def counted(generation: int, counts: dict[str, int | None]) -> None:
            words = {turn_id: _changes_in_words(count) for turn_id, count in counts.items()}
            if generation == self._generation and words != self._state.changed_files:
                self._state.changed_files = words
                self.changed.emit()

        work = self._bridge.service.changes.counts(self._state.session_id)
        self._bridge.run(work, partial(counted, self._generation), owner=self)

    def _on_page(self, generation: int, number: int, is_outline: bool, page: Page) -> None:
        if generation != self._generation:
            return
        self._paging = False
        # An outline is read in a thread, so messages may have been added since.
        if page.total != self._state.branch.total and not is_outline:
            # Another process has changed the session, and its events do not come here.
            self.open()
            return
        if not page.entries:
            self._failed.add(number)
        branch = self._state.branch
        if is_outline:
            unread = [each for each in page.entries if not branch.outline(each.message.depth)]
            branch.add_outlines(unread)
            self.loaded.emit(unread)
        else:
            branch.add(page.entries)
            self.loaded.emit(page.entries)

    def _on_summary(self, generation: int, compaction_id: str, summary: str | None) -> None:
        if generation == self._generation:
            self._state.summaries[compaction_id] = summary
            self.changed.emit()

    def _on_failed(self, generation: int, page: int | None, error: MuxdeskError) -> None:
        if generation == self._generation:
            self._paging = self.opening = False
            self._failed |= set() if page is None else {page}
            self._bridge.alert(str(error), "error")
            self.changed.emit()

    def _on_event(self, event: events.Event) -> None:
        state = self._state
        if not isinstance(event, events.SessionEvent) or event.session_id != state.session_id:
            return
        # What happens while the branch is being read is in the answer already.
        if self.opening:
            return
        if isinstance(event, events.TurnEnded):
            state.child_usage.clear()
            self._want_changes()
        if isinstance(event, events.MessageAdded):
            self._on_message(event)
        elif isinstance(event, events.BranchChanged):
            self.open()
        elif (live := self._bridge.live[state.session_id]) is not state.live:
            state.live = live
            frequent = isinstance(event, events.ReplyDelta | events.ToolProgress)
            (self.streamed if frequent else self.changed).emit()
            if isinstance(event, events.ApprovalRequested):
                self.announced.emit(f"{event.request.title} {event.request.detail}")

    def _on_message(self, event: events.MessageAdded) -> None:
        state, message = self._state, event.entry.message
        if message.depth != state.branch.total:
            self.open()
            return
        state.live = self._bridge.live[state.session_id]
        state.branch.add([event.entry])
        if len(state.branch.entries) % PAGE == 0:
            # A view that is hidden asks for nothing, and must not grow for ever either.
            state.branch.trim(self._in_view() or state.branch.total)
        if message.notice is not None and message.notice.compaction_id:
            undone = message.notice.kind != "summary_edited"
            state.summaries[message.notice.compaction_id] = None if undone else message.text
        if message.notice is not None and message.notice.kind == "files_reverted":
            self._want_changes()
        self.loaded.emit([event.entry])
        if message.role == "assistant":
            self.announced.emit(message.failure.message if message.failure else message.text)


def _changes_in_words(count: int | None) -> str:
    if count is None:
        return "No checkpoint"
    return f"{format_count(count, 'file')} changed" if count else "Changes undone"
