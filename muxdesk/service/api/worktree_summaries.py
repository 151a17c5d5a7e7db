"""Summaries of chats' worktrees, which are cheap to ask for again and again."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.worktree_summary import WorktreeSummary
from muxdesk.service.core import Core
from muxdesk.workplace.worktrees.records import find_worktree
from muxdesk.workplace.worktrees.summary import summarise, watched_files

# Only git can tell that another program has edited a file. Asking it gets this share of the time.
_SHARE_OF_TIME = 0.01
# And this share while a chat is at work in it.
_SHARE_AT_WORK = 0.03


class _Known(NamedTuple):
    summary: WorktreeSummary
    watched: Sequence[Path]
    stamp: object
    head_id: str | None
    read_at: float
    seconds: float


class WorktreeSummaries:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._known: dict[str, _Known] = {}

    async def read(
        self, session_ids: Sequence[str], afresh: Sequence[str] = ()
    ) -> dict[str, WorktreeSummary]:
        """Git runs for a chat that has gone on, or whose repository has, and else only rarely."""
        return await asyncio.to_thread(self._read, session_ids, afresh)

    def _read(self, ids: Sequence[str], afresh: Sequence[str]) -> dict[str, WorktreeSummary]:
        patience = len(ids) / _SHARE_OF_TIME
        found = {each: self._summary(each, 0 if each in afresh else patience) for each in ids}
        return {each: summary for each, summary in found.items() if summary}

    def _summary(self, session_id: str, patience: float) -> WorktreeSummary | None:
        try:
            session = self._core.store.session(session_id)
        except MuxdeskError:
            return None
        known, began = self._known.get(session_id), time.monotonic()
        if known and known.head_id != session.head_id:
            patience = min(patience, 1 / _SHARE_AT_WORK)
        is_recent = known and began - known.read_at < known.seconds * patience
        if known and is_recent and known.stamp == (session.folder, _stamps(known.watched)):
            return known.summary
        if (worktree := find_worktree(self._core.home, session.folder)) is None:
            return None
        summary, watched = WorktreeSummary(worktree.branch, "unknown"), [worktree.record_file]
        stamps = _stamps(watched)
        with suppress(MuxdeskError, OSError):
            checkouts = worktree.checkouts()
            watched += watched_files(*checkouts)
            stamps += _stamps(watched[1:])
            summary = summarise(worktree, *checkouts)
        now = time.monotonic()
        stamp = session.folder, stamps
        self._known[session_id] = _Known(summary, watched, stamp, session.head_id, now, now - began)
        return summary


def _stamps(paths: Sequence[Path]) -> list[object]:
    stamps: list[object] = [None] * len(paths)
    for place, path in enumerate(paths):
        with suppress(OSError):
            facts = path.stat()
            stamps[place] = facts.st_mtime_ns, facts.st_size, facts.st_ino
    return stamps
