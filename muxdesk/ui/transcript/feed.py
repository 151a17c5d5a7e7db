"""Keeps the state in step with the service: the tail first, other pages as they near the view."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Page
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.transcript.branch import PAGE, Branch
from muxdesk.ui.transcript.state import State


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
        state, service = self._state, self._bridge.service
        first, last = min(first, state.branch.total), min(last, state.branch.total)
        state.branch.trim(first)
        self._want_summaries(first, last)
        pages = state.branch.missing_pages(first - PAGE // 2, last + PAGE // 2) - self._failed
        if pages and not self._paging:
            self._paging = True
            page = min(pages, key=lambda each: abs(each - first // PAGE))
            self._bridge.run(
                service.sessions.page(state.session_id, page * PAGE, PAGE),
                partial(self._on_page, self._generation, page),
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

    def _want_summaries(self, first: int, last: int) -> None:
        state = self._state
        for message in filter(None, map(state.branch.message, range(first, last + 1))):
            if (message.compaction or message.shelving) and message.id not in state.summaries:
                state.summaries[message.id] = message.text
                self._bridge.run(
                    self._bridge.service.compaction.summary(state.session_id, message.id),
                    partial(self._on_summary, self._generation, message.id),
                    owner=self,
                )

    def _on_opened(self, generation: int, session_id: str, opened: tuple[Page, LiveState]) -> None:
        page, live = opened
        self._bridge.live.set(session_id, live)
        if generation == self._generation:
            self._state.live = live
            self._state.branch = Branch(page.total, page.entries)
            self._state.summaries.clear()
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

    def _on_page(self, generation: int, number: int, page: Page) -> None:
        if generation != self._generation:
            return
        self._paging = False
        if page.total != self._state.branch.total:
            # Another process has changed the session, and its events do not come here.
            self.open()
            return
        if not page.entries:
            self._failed.add(number)
        self._state.branch.add(page.entries)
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
