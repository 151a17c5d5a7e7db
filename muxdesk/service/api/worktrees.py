"""Chats in worktrees of their own: giving one, bringing its work back, and removing it."""

import asyncio
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.conversation.sessions import Session, WorktreeStart
from muxdesk.protocol.worktrees import WorktreeStatus
from muxdesk.service.api import session_options
from muxdesk.service.api.chat import Chat
from muxdesk.service.core import Core
from muxdesk.service.git_work import GitWork
from muxdesk.service.runtime import Runtimes
from muxdesk.tools.host import Author
from muxdesk.tools.places import Places
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.checkpoints.recorder import record_all
from muxdesk.workplace.worktrees.backup import Written
from muxdesk.workplace.worktrees.bringing import bring_back_changes
from muxdesk.workplace.worktrees.loose import loose_in
from muxdesk.workplace.worktrees.merging import can_undo_merge, merge_back, undo_merge
from muxdesk.workplace.worktrees.records import Worktree, all_worktrees, find_worktree
from muxdesk.workplace.worktrees.removal import TRASH_PREFIX, remove_worktree, work_in

# Another process may still be making a younger one, or about to give it a chat.
_UNCLAIMED_SECS = 3600
_BRINGING_BACK = "Bring the work back"


@record
class HandedBack:
    """What became of a sub-agent's worktree. Names start at its root."""

    files: tuple[str, ...] = ()
    # What it still holds, in words, and what went wrong. Empty if it has been removed.
    left: str = ""
    problem: str = ""
    # The dependencies and build output that went with it.
    generated: tuple[str, ...] = ()


class Worktrees(GitWork):
    """A worktree is named by a chat's id, or by its own path."""

    def __init__(self, core: Core, runtimes: Runtimes, chat: Chat) -> None:
        super().__init__(core, runtimes)
        self._chat = chat

    async def move_into_one(
        self, session_id: str, start: WorktreeStart = "clean", base: str = ""
    ) -> Session:
        with self._runtimes[session_id].driving():
            session = self._core.store.session(session_id)
            options = await session_options.in_new_worktree(
                self._core, session, start, session.title, base
            )
            return self._core.journal.update(session_id, **options)

    async def carry_on_in_one(self, session_id: str, start: WorktreeStart, base: str = "") -> None:
        """As `move_into_one`, but a running turn is stopped, and goes on in the worktree."""
        was_running = self._runtimes[session_id].busy
        await self._chat.stop(session_id)
        await self.move_into_one(session_id, start, base)
        if was_running:
            await self._chat.resume(session_id)

    async def status(self, which: str) -> WorktreeStatus:
        worktree = self._find(which)
        return await asyncio.to_thread(_status, worktree, self._chats_in(worktree))

    async def all(self) -> list[WorktreeStatus]:
        found = await asyncio.to_thread(all_worktrees, self._core.home)
        return [await self.status(each.path) for each in found if each.complete]

    async def bring_back(self, which: str, how: Literal["merge", "changes"]) -> list[str]:
        """Returns the source's changed files. Raises WorktreeConflictError if none could come.

        Changes count as a turn of the worktree's chat, which undo can take back.
        """
        worktree = self._find(which)
        chats = self._chats_in(worktree)
        chat = min(chats, key=lambda c: (c.id != which, bool(c.parent_id)), default=None)
        with self._driving(chats):
            own, target = await asyncio.to_thread(_branches_of, worktree)
            if how == "merge":
                self._refuse_under_a_turn(Path(worktree.source))
                files = await asyncio.to_thread(merge_back, worktree)
                said = f"Merged {own} into {target}."
            else:
                author = Author(chat.id, new_id("msg"), _BRINGING_BACK, "") if chat else None
                on_written = partial(self._record, author) if author else None
                files = await asyncio.to_thread(bring_back_changes, worktree, on_written)
                count = format_count(len(files), "file")
                said = f"Brought {count} back to {target}, uncommitted." * bool(files)
            self._tell(chat.id if chat else which, said, worktree.path, worktree.source)
        return files

    async def undo_merge(self, which: str) -> None:
        worktree = self._find(which)
        self._refuse_under_a_turn(Path(worktree.source))
        await asyncio.to_thread(undo_merge, worktree)
        self._tell(which, "Undid the merge.", worktree.path, worktree.source)

    def _record(self, author: Author, written: Written) -> None:
        ledger = FileLedger(self._core.home, author.session_id)
        turn, began = (author.turn_id, author.prompt, author.reply_id), ledger.now()
        record_all(ledger, written.steps, *turn)
        # The change stands from here on. Without these, undo is only less tidy.
        with suppress(MuxdeskError):
            for write in ledger.writes(since=began):
                if made := written.new_folders.intersection(map(str, Path(write.path).parents)):
                    ledger.save(replace(write, new_folders=tuple(made)))
            if left_out := dict.fromkeys(written.too_large, "too large"):
                ledger.save(replace(ledger.begin_span(*turn), seconds=0, left_out=left_out))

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
        for top in home.worktree_folders:
            for trash in top.glob(f"*/{TRASH_PREFIX}-*"):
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


class ChildWorktrees(Worktrees):
    """With what only the service itself may do, for a sub-agent."""

    async def hand_back(self, session_id: str, author: Author | None) -> HandedBack:
        """Ends a sub-agent's worktree. Its work becomes the author's change, if there is one.

        The worktree goes only if nothing is left in it afterwards.
        """
        files: list[str] = []
        worktree, problem = self._find(session_id), ""
        with self._driving(self._chats_in(worktree)):
            try:
                if author is not None:
                    check = partial(self._refuse_hooks, worktree, author)
                    bring = partial(bring_back_changes, again=False, check=check)
                    files = await asyncio.to_thread(bring, worktree, partial(self._record, author))
            except MuxdeskError as error:
                problem = str(error)
        try:
            left = await asyncio.to_thread(work_in, self._find(session_id), less_shared=True)
            if left:
                return HandedBack(tuple(files), left.describe_by_name(), problem)
            generated = (await asyncio.to_thread(loose_in, worktree)).generated
            await self.remove(session_id, discard=True)
        except MuxdeskError as error:
            return HandedBack(tuple(files), "work that git cannot list", problem or str(error))
        return HandedBack(tuple(files), generated=tuple(sorted(generated)))

    def _refuse_hooks(self, worktree: Worktree, author: Author, paths: list[Path]) -> None:
        """A harmless file in the worktree may be one that the user's checkout runs."""
        if self._core.store.session(author.session_id).access == "full":
            return
        places = Places(Path(worktree.source), self._core.home, author.session_id)
        own = Places(Path(worktree.path), self._core.home, author.session_id)
        for path in paths:
            name = str(path.relative_to(worktree.source))
            was_asked = name in worktree.authored and own.of(own.folder / name) == "hook"
            if places.of(path) != "inside" and not was_asked:
                raise MuxdeskError(
                    f"{name} can make other programs run code, so the user has to bring it back."
                )


def _branches_of(worktree: Worktree) -> tuple[str, str]:
    own, source = worktree.checkouts()
    return own.head().label, source.head().label


def _status(worktree: Worktree, chats: tuple[Session, ...]) -> WorktreeStatus:
    work, status = None, partial(WorktreeStatus, worktree.path, worktree.source, chats)
    try:
        work = work_in(worktree)
        can_undo = can_undo_merge(worktree, worktree.checkouts()[1])
        return status(work, "", *_branches_of(worktree), can_undo)
    except MuxdeskError as error:
        return status(work, str(error), worktree.branch, worktree.base)
