"""Where the directories of snapshots lie, and when one is dropped. Everything here blocks."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.protocol.errors import NoSessionError
from muxdesk.protocol.locks import one_at_a_time
from muxdesk.storage.store import Store
from muxdesk.workplace.checkpoints.neighbours import is_watching

_UNUSED_SECS = 30 * 86_400


def sweep(store: Store, home: Home) -> None:
    """Drops each directory that a deleted chat has used, or that no chat has used for a month."""
    # An open span still needs its first snapshot.
    for directory in () if is_watching(home) else directories(home).glob("*/"):
        with suppress(OSError):
            users = {each.name: each.stat().st_mtime for each in directory.glob("chats/*")}
            used = max(users.values(), default=directory.stat().st_mtime)
            if used < time.time() - _UNUSED_SECS or not all(_exists(store, each) for each in users):
                with one_at_a_time(home, f"snapshots-{directory.name}"):
                    shutil.rmtree(directory)


def _exists(store: Store, session_id: str) -> bool:
    with suppress(NoSessionError):
        return bool(store.session(session_id))
    return False


def directories(home: Home) -> Path:
    return home.data / "checkpoints"
