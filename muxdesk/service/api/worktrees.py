"""Chats in worktrees of their own: giving one, bringing its work back, and removing it."""

import asyncio
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.sessions import Session, WorktreeStart
from muxdesk.service.api import session_options
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes
from muxdesk.workplace.worktrees.bringing import bring_back_changes, merge_back
from muxdesk.workplace.worktrees.records import Worktree, all_worktrees, find_worktree
from muxdesk.workplace.worktrees.removal import TRASH_PREFIX, Work, remove_worktree, work_in

# Another process may still be making a younger one, or about to give it a chat.
_UNCLAIMED_SECS = 3600


@record
class WorktreeStatus:
    worktree: Worktree
    chats: tuple[Session, ...]
    # None if git cannot tell, and then `problem` says why.
    work: Work | None
    problem: str = ""
    # The branches that it and its source are on now.
    branch: str = ""
    target: str = ""

    @property
    def is_empty(self) -> bool:
        return self.work is not None and not self.work


class Worktrees:
    """A worktree is named by a chat's id, or by its own path."""

    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def move_into_one(self, session_id: str, start: WorktreeStart = "clean") -> Session:
        with self._runtimes[session_id].driving():
            session = self._core.store.session(session_id)
            options = await session_options.in_new_worktree(
                self._core, session, start, session.title
            )
            return self._core.journal.update(session_id, **options)

    async def status(self, which: str) -> WorktreeStatus:
        worktree = self._find(which)
        return await asyncio.to_thread(_status, worktree, self._chats_in(worktree))

    async def all(self) -> list[WorktreeStatus]:
        found = await asyncio.to_thread(all_worktrees, self._core.home)
        return [await self.status(each.path) for each in found if each.complete]

    async def bring_back(self, which: str, how: Literal["merge", "changes"]) -> list[str]:
        """Returns the files that changed in the source. Raises ConflictError if none could."""
        worktree = self._find(which)
        with self._driving(self._chats_in(worktree)):
            bring = merge_back if how == "merge" else bring_back_changes
            return await asyncio.to_thread(bring, worktree)

    async def remove(self, which: str, *, discard: bool = False) -> None:
        """Refuses to lose work, unless told to `discard` it. Its chats return to the source."""
        worktree = self._find(which)
        chats = self._chats_in(worktree)
        with self._driving(chats):
            await asyncio.to_thread(remove_worktree, worktree, discard=discard)
            for chat in chats:
                # This ends its jobs, whose folder is gone.
                await self._runtimes[chat.id].close()
                folder = worktree.in_source(chat.folder or worktree.path)
                home = str(folder) if folder.is_dir() else worktree.source
                project = session_options.project_of(self._core, home)
                self._core.journal.update(chat.id, folder=home, project=project)

    async def sweep(self) -> None:
        """Removes those that hold no work and that no chat, even a restorable one, works in."""
        await asyncio.to_thread(self._sweep)

    def _sweep(self) -> None:
        home = self._core.home
        folders = [each.folder for each in self._core.store.sessions(deleted_too=True)]
        worktrees = all_worktrees(home)
        in_use = [*folders, *(each.source for each in worktrees)]
        for worktree in worktrees:
            with suppress(MuxdeskError, OSError):
                age = time.time() - worktree.record_file.stat().st_mtime
                if age > _UNCLAIMED_SECS and not any(map(worktree.holds, in_use)):
                    remove_worktree(worktree, discard=not worktree.complete)
        for trash in home.worktrees.glob(f"*/{TRASH_PREFIX}-*"):
            shutil.rmtree(trash, ignore_errors=True)

    def _find(self, which: str) -> Worktree:
        folder = which if Path(which).is_absolute() else self._core.store.session(which).folder
        worktree = find_worktree(self._core.home, folder)
        if worktree is None:
            raise MuxdeskError("This chat has no worktree of its own.")
        return worktree

    def _chats_in(self, worktree: Worktree) -> tuple[Session, ...]:
        return tuple(each for each in self._core.store.sessions() if worktree.holds(each.folder))

    def _driving(self, chats: Sequence[Session]) -> ExitStack:
        if any(self._runtimes[chat.id].busy for chat in chats):
            raise MuxdeskError("A chat is working in this worktree. Stop it, or wait for it.")
        with ExitStack() as locks:
            for chat in chats:
                locks.enter_context(self._runtimes[chat.id].driving())
            return locks.pop_all()


def _status(worktree: Worktree, chats: tuple[Session, ...]) -> WorktreeStatus:
    work = None
    try:
        work = work_in(worktree)
        own, source = worktree.checkouts()
        return WorktreeStatus(worktree, chats, work, "", own.head().label, source.head().label)
    except MuxdeskError as error:
        return WorktreeStatus(worktree, chats, work, str(error), worktree.branch, worktree.base)
