"""What the list says of each chat: its mark, and the state of its worktree."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, get_args

from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.conversation.events import Event, RepositoryChanged, TurnEnded
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.routing import host_of
from muxdesk.protocol.worktree_summary import WorktreeSummary
from muxdesk.ui.chats import Chats
from muxdesk.ui.sessions.rows import has_own_worktree

# In order of urgency.
Mark = Literal["needs you", "running", "failed", "done", "has background jobs"]
_URGENCY: tuple[Mark, ...] = get_args(Mark)
_LOOK_MS = 2000
# So many worktrees are read at once, so that the first rows do not wait for the last.
_BATCH = 8


def mark_of(chats: Chats, session: Session) -> Mark | None:
    live = chats.bridge.live[session.id]
    if live.activity != "idle":
        return "needs you" if live.activity == "waiting" else "running"
    # A sub-agent's parent deals with how it ended, and archiving says that the user has.
    if not session.parent_id and not session.archived:
        has_plan = session.outcome == "planned" and session.access == "plan"
        if session.outcome == "paused" or has_plan:
            return "needs you"
        if session.outcome == "failed":
            return "failed"
    if session.unread:
        return "done"
    return "has background jobs" if chats.background_jobs(session.id) else None


def most_urgent(chats: Chats, session_ids: Iterable[str]) -> Mark | None:
    marks = (mark_of(chats, each) for each in filter(None, map(chats.sessions.get, session_ids)))
    return min(filter(None, marks), key=_URGENCY.index, default=None)


class Worktrees(QObject):
    """Keeps the summaries current while the list is on screen. The first paint has none."""

    changed = Signal()

    def __init__(self, chats: Chats, view: QWidget) -> None:
        super().__init__(view)
        self._chats, self._view = chats, view
        self.by_chat: dict[str, WorktreeSummary] = {}
        self._asked: set[str] = set()
        self._afresh: set[str] = set()
        # The machines that are being asked, and those to be asked again at once.
        self._reading: set[str] = set()
        self._wanted: set[str] = set()
        self._timer = QTimer(self, interval=_LOOK_MS)
        self._timer.timeout.connect(self._read)
        chats.started.connect(self._start)

    def may_hold_work(self, session: Session) -> bool:
        """True also until it is known."""
        summary = self.by_chat.get(session.id)
        return summary.may_hold_work if summary else has_own_worktree(session, self._chats.sessions)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.WindowActivate, QEvent.Type.Show):
            # The user is back, perhaps from editing in one of the latest.
            self._afresh.update(self._listed()[:_BATCH])
            self._read()
        return False

    def _start(self) -> None:
        self._view.installEventFilter(self)
        self._chats.bridge.event.connect(self._on_event)
        self._chats.listed.connect(self._read_new_ones)
        self._read()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._afresh.add(event.session_id)
        if isinstance(event, TurnEnded | RepositoryChanged):
            self._read()

    def _listed(self) -> list[str]:
        by_id = self._chats.sessions
        sessions = (each for each in by_id.values() if has_own_worktree(each, by_id))
        return [each.id for each in sorted(sessions, key=lambda each: -each.recency)]

    def _read_new_ones(self) -> None:
        if not self._asked.issuperset(self._listed()):
            self._read()

    def _read(self) -> None:
        listed = self._listed()
        if not listed or not self._view.isVisible():
            self._timer.stop()
            return
        for host in set(map(host_of, listed)):
            if host in self._reading:
                self._wanted.add(host)
            else:
                self._read_on(host, [each for each in listed if host_of(each) == host])

    def _read_on(self, host: str, listed: list[str]) -> None:
        new = [each for each in listed if each not in self._asked]
        later = set(new[_BATCH:])
        ids = [each for each in listed if each not in later]
        self._asked = {each for each in self._asked if host_of(each) != host} | set(ids)
        self._reading.add(host)
        (self._wanted.add if later else self._wanted.discard)(host)
        afresh = tuple(each for each in self._afresh if host_of(each) == host)
        self._afresh.difference_update(afresh)
        bridge = self._chats.bridge
        work = bridge.service.worktree_summaries.read(ids, afresh)
        bridge.run(
            work, partial(self._keep, host), lambda _: self._keep(host, self.by_chat), owner=self
        )

    def _keep(self, host: str, read: dict[str, WorktreeSummary]) -> None:
        summaries = {key: each for key, each in self.by_chat.items() if host_of(key) != host} | read
        self._reading.discard(host)
        self._timer.start()
        if summaries != self.by_chat:
            self.by_chat = summaries
            self.changed.emit()
        if host in self._wanted and (ids := [e for e in self._listed() if host_of(e) == host]):
            self._read_on(host, ids)


def worktree_words(summary: WorktreeSummary) -> list[tuple[str, str]]:
    """What follows the branch, with the colour of each part."""
    if summary.state != "unmerged":
        words = {"empty": "no changes", "unknown": "cannot be read"}
        return [(words.get(summary.state, summary.state), "text_faint")]
    if summary.added or summary.removed:
        return [(f"+{summary.added:,}", "diff_added"), (f"−{summary.removed:,}", "diff_removed")]
    return [(format_count(summary.files, "file"), "text_muted")]
