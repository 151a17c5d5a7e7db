"""What is not a message yet: a session's draft, its queue, and its reply in mid-stream.

A draft is saved again at every few keys. So each large attachment is stored apart, once, under the
digest of its content, and drafts hold only that.
"""

import json
import sqlite3
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from muxdesk.conversation.codec import to_plain
from muxdesk.storage import rows

T = TypeVar("T")
Kind = Literal["draft", "queue", "checkpoint", "jobs"]
_DRAFTS = ("draft", "queue")
_LARGE_CHARS = 4096


def read(db: sqlite3.Connection, session_id: str, kind: Kind, shape: type[T]) -> T | None:
    def restored(part: dict[str, Any]) -> Any:
        if "digest" not in part:
            return part
        query = "SELECT json FROM attachments WHERE session_id = ? AND digest = ?"
        found = db.execute(query, (session_id, part["digest"])).fetchone()
        return json.loads(rows.unpack(found[0])) if found else part

    query = "SELECT json FROM pending WHERE session_id = ? AND kind = ?"
    if (row := db.execute(query, (session_id, kind)).fetchone()) is None:
        return None
    if '"digest"' not in rows.unpack(row[0]):
        return rows.load(shape, row[0])
    return rows.load(shape, rows.dump(_with_parts(json.loads(rows.unpack(row[0])), restored)))


def write(db: sqlite3.Connection, session_id: str, kind: Kind, value: object) -> None:
    """None removes it."""

    def set_apart(part: dict[str, Any]) -> Any:
        if part["kind"] == "text" or len(encoded := rows.dump(part)) < _LARGE_CHARS:
            return part
        data = encoded.encode() if isinstance(encoded, str) else encoded
        import hashlib

        digest = hashlib.sha256(data).hexdigest()
        db.execute(
            "INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)", (session_id, digest, encoded)
        )
        return {"digest": digest}

    if value is None:
        db.execute("DELETE FROM pending WHERE session_id = ? AND kind = ?", (session_id, kind))
    else:
        stored = _with_parts(to_plain(value), set_apart) if kind in _DRAFTS else value
        db.execute(
            "INSERT OR REPLACE INTO pending VALUES (?, ?, ?)", (session_id, kind, rows.dump(stored))
        )
    if kind in _DRAFTS:
        db.execute(
            """
            DELETE FROM attachments WHERE session_id = :session AND NOT EXISTS (
                SELECT 1 FROM pending WHERE session_id = :session AND instr(json, digest)
            )
            """,
            {"session": session_id},
        )


def remove_all(db: sqlite3.Connection, session_id: str) -> None:
    for table in ("pending", "attachments"):
        db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))


def _with_parts(plain: Any, change: Callable[[dict[str, Any]], Any]) -> Any:
    """`plain` is a draft or a list of them."""
    if isinstance(plain, list):
        return [_with_parts(each, change) for each in plain]
    return {**plain, "parts": [change(part) for part in plain["parts"]]}
