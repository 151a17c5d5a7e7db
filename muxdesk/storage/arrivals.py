"""Chats that come from other programs: they arrive in pieces, and may grow with a later import."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import Any

from muxdesk.base.records import record
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.locks import SharedClaim
from muxdesk.storage import rows, session_rows
from muxdesk.storage.database import Database
from muxdesk.storage.tree import Encoded, Tree

_KEY = "origin:"
_DESCENDANTS = """
WITH RECURSIVE family(id) AS (
    SELECT ? UNION SELECT s.id FROM family f JOIN sessions s
    ON s.deleted_at IS NOT NULL AND s.extra LIKE '%"parent_id":"' || f.id || '"%'
)
UPDATE sessions SET deleted_at = NULL WHERE id IN family
"""


@record
class Origin:
    """What the last import of a chat found."""

    program: str
    read_at: float = 0.0
    # What the chat used there, with its sub-agents. It is no part of muxdesk's spending.
    usage: Usage = field(default_factory=Usage)
    # Where these still hold, the user has not changed them, and they follow the next import.
    title: str = ""
    tip_id: str | None = None
    # Its latest time and the count of its records, which tell an older copy from a newer one.
    extent: tuple[float, int] = (0.0, 0)
    # Its last step, which may have been unfinished.
    last_key: str = ""
    last_ids: tuple[str, ...] = ()


class Arrivals:
    def __init__(self, database: Database, restorable: SharedClaim, arriving: set[str]) -> None:
        """The purge spares what is `arriving`, and all while another process holds the claim."""
        self._database, self._restorable, self._arriving = database, restorable, arriving

    def origin(self, session_id: str) -> Origin | None:
        with self._database.reading() as db:
            query = "SELECT value FROM state WHERE key = ?"
            row = db.execute(query, (rows.pack(_KEY + session_id),)).fetchone()
        return rows.load(Origin, row[0], validate=False) if row else None

    def read_times(self) -> dict[str, float]:
        """When each imported chat that is not deleted was last read."""
        query = (
            "SELECT id, value FROM sessions JOIN state ON key = ? || id WHERE deleted_at IS NULL"
        )
        with self._database.reading() as db:
            found = db.execute(query, (_KEY,)).fetchall()
        return {key: rows.load(Origin, value, validate=False).read_at for key, value in found}

    def session_ids(self) -> set[str]:
        """Also those that are deleted or never finished arriving."""
        with self._database.reading() as db:
            return {session_id for (session_id,) in db.execute("SELECT id FROM sessions")}

    def expect(self, session_id: str) -> None:
        """Keeps the purge away from it until `finish`."""
        self._restorable.hold()
        self._arriving.add(session_id)

    def message_ids(self, session_id: str) -> set[str]:
        with self._database.reading() as db:
            found = db.execute("SELECT id FROM messages WHERE session_id = ?", (session_id,))
            return {message_id for (message_id,) in found}

    def receive(self, blank: Session, batch: Sequence[Encoded]) -> None:
        """Parents first. A new session counts as deleted until `finish`, so a purge clears it."""
        with self._database.writing() as db:
            if not _is_listed(db, blank.id, deleted_too=True):
                session_rows.insert(db, blank)
                session_rows.set_column(db, blank.id, "deleted_at", time.time())
            Tree(db, blank.id).add_unchecked(batch)

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """SQLite merges its index and empties its journal less often, which is faster."""
        self._tune(16, 64, 4000)
        try:
            yield
        finally:
            self._tune(4, 16, 1000)

    def _tune(self, automerge: int, crisismerge: int, checkpoint_pages: int) -> None:
        with self._database.writing() as db:
            options = (("automerge", automerge), ("crisismerge", crisismerge))
            db.executemany("INSERT INTO search (search, rank) VALUES (?, ?)", options)
            db.execute(f"PRAGMA wal_autocheckpoint = {checkpoint_pages}")

    def session(self, session_id: str) -> tuple[Session, bool]:
        """Also one that is deleted or still arriving, and whether it is neither."""
        with self._database.reading() as db:
            return session_rows.read(db, session_id, deleted_too=True), _is_listed(db, session_id)

    def finish(
        self, before: Session, changes: Mapping[str, Any], origin: Origin, stale: Sequence[str]
    ) -> Session:
        """Brings the session into the list, also one that was deleted, with its sub-agents.

        `stale` is a step that has been replaced. It stays if anything else follows it.
        """
        with self._database.writing() as db:
            tree = Tree(db, before.id)
            if not _is_listed(db, before.id):
                was_deleted = db.execute("SELECT 1 FROM state WHERE key = ?", (_KEY + before.id,))
                if was_deleted.fetchone():
                    db.execute(_DESCENDANTS, (before.id,))
                session_rows.set_column(db, before.id, "deleted_at", None)
            if session_rows.head_id(db, before.id) != before.head_id:
                changes = {name: each for name, each in changes.items() if name != "head_id"}
            session = session_rows.update(db, before.id, changes)
            if "head_id" in changes:
                tree.move_head(session.head_id)
            tree.remove_end(stale)
            values = _KEY + before.id, rows.dump(origin)
            db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", values)
        self._arriving.discard(before.id)
        return session


def _is_listed(db: sqlite3.Connection, session_id: str, *, deleted_too: bool = False) -> bool:
    query = "SELECT 1 FROM sessions WHERE id = ? AND (? OR deleted_at IS NULL)"
    return db.execute(query, (session_id, deleted_too)).fetchone() is not None
