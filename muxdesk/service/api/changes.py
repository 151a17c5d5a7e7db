"""What a session changed in its files, and taking that back."""

import asyncio

from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes
from muxdesk.tools.files.ledger import FileLedger
from muxdesk.tools.files.reverts import ChangedFile, ChangedTurn, FileHistory


class Changes:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def changes(self, session_id: str) -> list[ChangedFile]:
        return await asyncio.to_thread(self._history(session_id).files)

    async def changes_by_turn(self, session_id: str) -> list[ChangedTurn]:
        return await asyncio.to_thread(self._history(session_id).turns)

    async def revert_file(
        self, session_id: str, path: str, user_message_id: str | None = None
    ) -> None:
        """All of the session's writes to the file, or only those of one turn."""
        await self._revert(session_id, path, user_message_id)

    async def revert_turn(self, session_id: str, user_message_id: str) -> None:
        await self._revert(session_id, None, user_message_id)

    def _history(self, session_id: str) -> FileHistory:
        folder = self._core.store.session(session_id).folder or self._core.home.scratch(session_id)
        return FileHistory(FileLedger(self._core.home, session_id), str(folder))

    async def _revert(self, session_id: str, path: str | None, turn_id: str | None) -> None:
        history = self._history(session_id)
        runtime = self._runtimes[session_id]
        with runtime.driving():
            names = await asyncio.to_thread(history.revert, path=path, turn_id=turn_id)
            which = "the changes made" if turn_id is None else "one turn's changes"
            text = f"The user reverted {which} to {', '.join(names)}. Read before editing again."
            # A message sent just now has started a turn, which must not be written into.
            while runtime.busy:
                await runtime.wait()
            self._core.journal.note(session_id, "files_reverted", text)
