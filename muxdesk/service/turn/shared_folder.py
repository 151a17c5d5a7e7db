"""Warns when a turn starts where another chat is at work, in this process or another."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.base.repositories import is_repository
from muxdesk.conversation.events import FolderShared
from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.locks import FileLock
from muxdesk.service.turn.hooks import Turn, TurnHook


def folder_lock(home: Home, root: Path) -> FileLock:
    return FileLock(home, f"folder-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}")


class SharedFolder(TurnHook):
    """Each turn that may write holds a shared lock, so only a turn that is alone can get it all."""

    _lock: FileLock | None = None

    @classmethod
    def applies_to(cls, turn: Turn) -> bool:
        """A sub-agent works there because its parent does."""
        return turn.runtime.delegation is None

    async def start(self) -> None:
        turn, root = self.turn, self.turn.workplace.root
        session = turn.setup.session
        if not session.folder or session.access not in ("ask", "sandbox", "full"):
            return
        self._lock = folder_lock(turn.core.home, root)
        with suppress(StorageError):
            alone = self._lock.take()
            self._lock.take(shared=True)
            if not alone:
                turn.core.events.emit(FolderShared(turn.session_id, str(root), is_repository(root)))

    async def end(self) -> None:
        if self._lock is not None:
            self._lock.release()
