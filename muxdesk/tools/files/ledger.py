"""What a session's file tools have written, kept beside its logs.

It belongs to the session and not to a branch: regenerating a reply does not undo its writes.
Each fact is a file of its own that is only ever replaced, so forks can share them as hard links.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import write_atomically
from muxdesk.base.home import Home
from muxdesk.base.records import record


@record
class Write:
    path: str
    # Snapshots. None means that there was no file.
    before: str | None
    after: str
    # The user message that led to it, and the start of its text.
    turn_id: str
    prompt: str
    nanoseconds: int
    reverted: bool = False


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class FileLedger:
    def __init__(self, home: Home, session_id: str) -> None:
        self._root = home.session_logs(session_id) / "files"

    def add(
        self, path: Path, before: bytes | None, after: bytes, turn_id: str, prompt: str
    ) -> Write:
        old = None if before is None else self._keep(before)
        write = Write(str(path), old, self._keep(after), turn_id, prompt, time.time_ns())
        self._store(write)
        return write

    def discard(self, write: Write) -> None:
        with suppress(OSError):
            self._write_file(write).unlink()

    def mark_reverted(self, write: Write) -> None:
        self._store(replace(write, reverted=True))

    def writes(self) -> list[Write]:
        """Oldest first. One whose record is damaged cannot be reverted, and is left out."""
        found = []
        for file in sorted((self._root / "changes").glob("*.json")):
            with suppress(OSError, ValueError, TypeError):
                found.append(Write(**json.loads(file.read_bytes())))
        return found

    def snapshot(self, name: str) -> bytes:
        with suppress(OSError):
            data = (self._root / "snapshots" / name).read_bytes()
            if digest(data) == name:
                return data
        raise MuxdeskError("muxdesk's copy of an earlier version is missing or damaged.")

    def _keep(self, data: bytes) -> str:
        file = self._root / "snapshots" / digest(data)
        if not file.exists():
            self._save(file, data)
        return file.name

    def _store(self, write: Write) -> None:
        self._save(self._write_file(write), json.dumps(asdict(write)).encode())

    def _write_file(self, write: Write) -> Path:
        return (
            self._root
            / "changes"
            / f"{write.nanoseconds:020}-{digest(os.fsencode(write.path))[:8]}.json"
        )

    def _save(self, file: Path, data: bytes) -> None:
        try:
            for folder in (self._root.parent, self._root, file.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(file, data)
        except OSError as error:
            raise MuxdeskError(
                f"Cannot keep the file's history in {self._root}: {error.strerror}. "
                "Free some space there, or fix its permissions."
            ) from error
