"""Reads what can still be read from a damaged database, of any format."""

import dataclasses
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from muxdesk.base.records import record
from muxdesk.conversation.codec import from_plain, to_plain
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Draft, Session
from muxdesk.conversation.usage import Purpose, Usage
from muxdesk.protocol.errors import StorageError
from muxdesk.storage import pending, rows
from muxdesk.storage.database import connect_read_only
from muxdesk.storage.session_rows import FORMAT_1_COLUMNS, session_from

T = TypeVar("T")
# A damaged page can yield any value in any column.
UNREADABLE = (sqlite3.Error, StorageError, ValueError, TypeError, AttributeError)


@record
class Rescued:
    session: Session
    messages: Sequence[Message]
    ledger: Mapping[Purpose, tuple[Usage, int]]
    draft: Draft | None
    queue: tuple[Draft, ...]


def readable_sessions(damaged: Path) -> Iterator[Rescued]:
    with suppress(sqlite3.Error), closing(connect_read_only(damaged)) as db:
        # Lets SQLite read a file that is shorter than its header says.
        db.execute("PRAGMA writable_schema = ON")
        has_extra = any(_rows(db, "SELECT extra FROM sessions LIMIT 1"))
        columns = ", ".join((*FORMAT_1_COLUMNS, "extra" if has_extra else "'{}'"))
        for row in list(_rows(db, f"SELECT {columns} FROM sessions WHERE deleted_at IS NULL")):
            with suppress(*UNREADABLE):
                yield _rescued(db, from_plain(Session, to_plain(session_from(row))))


def _rescued(db: sqlite3.Connection, session: Session) -> Rescued:
    kept = _messages(db, session.id)
    head_id = session.head_id if session.head_id in kept else next(reversed(kept), None)
    return Rescued(
        dataclasses.replace(session, head_id=head_id),
        list(kept.values()),
        _ledger(db, session.id),
        _pending(db, session.id, "draft", Draft),
        _pending(db, session.id, "queue", tuple[Draft, ...]) or (),
    )


def _messages(db: sqlite3.Connection, session_id: str) -> dict[str, Message]:
    kept: dict[str, Message] = {}
    body_ids = _rows(db, "SELECT body_id FROM messages WHERE session_id = ?", session_id)
    for body_id in sorted(body_id for (body_id,) in body_ids):
        for (body,) in _rows(db, "SELECT json FROM bodies WHERE id = ?", body_id):
            with suppress(*UNREADABLE):
                message = rows.load(Message, body)
                # What followed a lost message hangs on to the last one that was saved.
                parent = kept.get(message.parent_id or "")
                if message.parent_id and parent is None:
                    parent = next(reversed(kept.values()), None)
                kept[message.id] = dataclasses.replace(
                    message,
                    parent_id=parent.id if parent else None,
                    depth=parent.depth + 1 if parent else 0,
                )
    return kept


def _ledger(db: sqlite3.Connection, session_id: str) -> dict[Purpose, tuple[Usage, int]]:
    ledger = {}
    for purpose, usage, saved_tokens in _rows(
        db, "SELECT purpose, json, saved_tokens FROM usage WHERE session_id = ?", session_id
    ):
        with suppress(*UNREADABLE):
            if purpose in get_args(Purpose):
                ledger[purpose] = (rows.load(Usage, usage), int(saved_tokens))
    return ledger


def _pending(
    db: sqlite3.Connection, session_id: str, kind: pending.Kind, shape: type[T]
) -> T | None:
    with suppress(*UNREADABLE):
        return pending.read(db, session_id, kind, shape)
    return None


def _rows(db: sqlite3.Connection, query: str, *parameters: object) -> Iterator[Sequence[Any]]:
    """Those that come before the damage."""
    with suppress(*UNREADABLE):
        yield from db.execute(query, parameters)
