"""Reviewing what has changed in a session's files, and taking that back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.repositories import is_repository
from muxdesk.conversation.events import Alert
from muxdesk.conversation.messages import Message, Notice
from muxdesk.conversation.parts import Text
from muxdesk.protocol.changes import (
    ChangedFile,
    FileDiff,
    Review,
    Scope,
    UndoPreview,
    UndoSelection,
)
from muxdesk.protocol.errors import NoSessionError
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtime, Runtimes
from muxdesk.workplace.checkout import checkout_at
from muxdesk.workplace.checkpoints import undo
from muxdesk.workplace.checkpoints.history import History
from muxdesk.workplace.checkpoints.ledger import (
    FileLedger,
    Reversal,
    chats_in_mid_undo,
    chats_with_open_span,
)
from muxdesk.workplace.checkpoints.notices import told_to_model, told_to_user
from muxdesk.workplace.checkpoints.recorder import recover
from muxdesk.workplace.checkpoints.sweeping import sweep
from muxdesk.workplace.review import listing, uncommitted
from muxdesk.workplace.review.diffs import chat_diff, diff_of
from muxdesk.workplace.review.listing import review_chat, review_turn
from muxdesk.workplace.review.preview import preview
from muxdesk.workplace.workplace import Workplace
from muxdesk.workplace.worktrees.records import find_worktree

_RECORDING_SECS = 0.5


class Changes:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def review(
        self, session_id: str, scope: Scope = "turn", turn_id: str | None = None
    ) -> Review:
        """The files that differ. Without `turn_id`, a turn is the last that changed any."""
        ledger, folder = await self._sources(session_id)
        root = self._workplace(session_id).root

        def list_files() -> Review:
            if scope == "uncommitted":
                return uncommitted.review_uncommitted(checkout_at(root))
            if scope == "branch":
                worktree = find_worktree(self._core.home, folder)
                return uncommitted.review_branch(
                    checkout_at(root), (worktree and worktree.base) or None
                )
            history = History(ledger, root)
            review = review_turn(history, turn_id) if scope == "turn" else review_chat(history)
            return replace(review, checkout=str(root) if is_repository(root) else None)

        return await asyncio.to_thread(list_files)

    async def diffs(
        self, session_id: str, review: Review, entries: Sequence[ChangedFile]
    ) -> list[FileDiff]:
        """Of some of a review's entries, so that a view can ask for the first screen first."""

        def read_all() -> list[FileDiff]:
            if review.scope in ("turn", "chat"):
                ledger = FileLedger(self._core.home, session_id)
                return [chat_diff(ledger, entry) for entry in entries]
            read = uncommitted.reader(Path(review.checkout or ""), entries)
            return [diff_of(entry, read, committed=True) for entry in entries]

        return await asyncio.to_thread(read_all)

    async def versions(
        self, session_id: str, review: Review, entry: ChangedFile
    ) -> list[bytes | None]:
        """A file's bytes before and after, for a picture. None where there was no file."""

        def read_both() -> list[bytes | None]:
            ends = entry.file.runs[0].before, entry.file.runs[-1].after
            if review.scope in ("turn", "chat"):
                ledger = FileLedger(self._core.home, session_id)
                return [ledger.snapshot(each.digest) if each else None for each in ends]
            read = uncommitted.reader(Path(review.checkout or ""), [entry])
            return [read(entry.path, each).data if each else None for each in ends]

        return await asyncio.to_thread(read_both)

    async def counts(self, session_id: str) -> dict[str, int | None]:
        """For each turn that changed files, how many stand. None if its checkpoint is missing."""
        return await asyncio.to_thread(listing.counts, await self._history(session_id))

    async def last_turn(self, session_id: str, *, with_shared: bool = False) -> UndoSelection:
        """For undoing the last turn whose changes still stand."""
        history = await self._history(session_id)
        return await asyncio.to_thread(listing.last_turn, history, with_shared=with_shared)

    async def last_undo(self, session_id: str) -> UndoSelection:
        """For redoing it."""
        if undone := listing.last_undo(await self._history(session_id)):
            return undone.redo
        raise MuxdeskError("There is nothing to redo: no change has been undone.")

    async def preview(self, session_id: str, selection: UndoSelection) -> UndoPreview:
        """What `undo` would do to each file, or why it cannot. It writes nothing."""
        return await asyncio.to_thread(preview, await self._history(session_id), selection)

    async def preview_rewind(self, session_id: str, message_id: str) -> UndoPreview:
        """For all that this message and those after it changed, as before an edit or a retry."""
        history = await self._history(session_id)
        if not (turns := history.turns()):
            return UndoPreview(UndoSelection(()), (), ())
        depth = self._core.store.message(session_id, message_id).depth
        later = set()
        async for message in self._core.journal.newest_first(session_id):
            if message.depth < depth:
                break
            later.add(message.id)
        # Format 1 did not record which reply made a write.
        edits = (e for e in history.edits if (e.source.reply_id or e.source.turn_id) in later)
        gaps = [turn.id for turn in turns if turn.has_gap and turn.id in later]
        selection = UndoSelection(tuple(edit.key for edit in edits))
        return await asyncio.to_thread(preview, history, selection, gaps)

    async def undo(self, session_id: str, selection: UndoSelection) -> str:
        """Or redo, in all of the files or none. Returns what was done, as the chat tells it."""
        return await self._reverse(session_id, selection)

    async def tidy_up(self) -> None:
        """Finishes the undos and checkpoints that a crash cut short, and drops unused snapshots."""
        for session_id in await asyncio.to_thread(chats_in_mid_undo, self._core.home):
            with suppress(NoSessionError):
                await self._try_to_finish_undo(session_id)
        for session_id in await asyncio.to_thread(chats_with_open_span, self._core.home):
            await asyncio.to_thread(recover, FileLedger(self._core.home, session_id))
        await asyncio.to_thread(sweep, self._core.store, self._core.home)

    async def finish_undo(self, session_id: str) -> None:
        """One that a crash has cut short. Raises if another process has the chat."""
        await self._reverse(session_id, None)

    async def _try_to_finish_undo(self, session_id: str) -> None:
        runtime, ledger = self._runtimes[session_id], FileLedger(self._core.home, session_id)
        if ledger.unfinished() and not runtime.undoing.locked():
            with suppress(MuxdeskError):
                await self.finish_undo(session_id)

    async def _sources(self, session_id: str) -> tuple[FileLedger, Path]:
        runtime, home = self._runtimes[session_id], self._core.home
        if not runtime.busy:
            await runtime.files_settled()
            await self._try_to_finish_undo(session_id)
            await asyncio.to_thread(recover, FileLedger(home, session_id))
        elif runtime.file_work:
            # The calls that have just ended are being recorded, unless it is a first snapshot.
            await asyncio.wait(runtime.file_work, timeout=_RECORDING_SECS)
        return FileLedger(home, session_id), self._workplace(session_id).folder

    def _workplace(self, session_id: str) -> Workplace:
        return Workplace.of(self._core.store.session(session_id), self._core.home)

    async def _history(self, session_id: str) -> History:
        """It names files from the root, as git does."""
        ledger, _ = await self._sources(session_id)
        return await asyncio.to_thread(History, ledger, self._workplace(session_id).root)

    async def _reverse(self, session_id: str, selection: UndoSelection | None) -> str:
        runtime, home = self._runtimes[session_id], self._core.home
        ledger = FileLedger(home, session_id)
        workplace = self._workplace(session_id)
        done: list[tuple[str, str]] = []

        def conclude(reversal: Reversal, left: Sequence[str] = ()) -> None:
            # The user knows files from the root, as Changes does, and the model from its folder.
            history, models = History(ledger, workplace.root), History(ledger, workplace.folder)
            names = tuple(models.name(str(workplace.root / name)) for name in reversal.names)
            to_model = told_to_model(models, replace(reversal, names=names), left)
            done.append((to_model, told_to_user(history, reversal, left)))

        def change_files() -> None:
            if unfinished := ledger.unfinished():
                conclude(unfinished, undo.resume(ledger, unfinished))
            if selection is not None:
                conclude(undo.apply(History(ledger, workplace.root), selection))

        with runtime.driving():
            async with runtime.undoing:
                await runtime.files_settled()
                try:
                    # A thread cannot be stopped, so a caller that gives up must not end the task.
                    await asyncio.shield(runtime.track_file_work(asyncio.to_thread(change_files)))
                finally:
                    await self._tell(runtime, ledger, done)
        if selection is None and done:
            title = self._core.store.session(session_id).title
            text = f"muxdesk was ended in the middle of an undo in “{title}”, and has finished it."
            self._core.events.emit(Alert("info", text))
        return done[-1][1] if done else ""

    async def _tell(
        self, runtime: Runtime, ledger: FileLedger, done: Sequence[tuple[str, str]]
    ) -> None:
        # A message sent just now has started a turn, which must not be written into.
        while done and runtime.busy:
            await runtime.wait()
        for to_model, to_user in done:
            notice = Notice("files_reverted", shown=to_user)
            self._core.journal.append(
                runtime.session_id, Message("notice", (Text(to_model),), notice=notice)
            )
        if done and ledger.unfinished() in ledger.reversals():
            ledger.finish()
