"""A session as a row of the `sessions` table.

The fields of format 1 have a column each. Every later field of `Session` goes in the JSON column
`extra`, unless it is at its default, so adding one needs no change here and no migration.
"""

import dataclasses
import json
import math
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from muxdesk.base.ids import is_id
from muxdesk.conversation.codec import trusted_fields
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.errors import NoSessionError, StorageError
from muxdesk.storage.rows import dump, pack, unpack

_FIELDS = dataclasses.fields(Session)
_FORMAT_1_FIELDS = 14
FORMAT_1_COLUMNS = tuple(each.name for each in _FIELDS[:_FORMAT_1_FIELDS])
_EXTRA = {each.name: each for each in _FIELDS[_FORMAT_1_FIELDS:]}
_COLUMNS = ", ".join((*FORMAT_1_COLUMNS, "extra"))
_SELECT = f"SELECT {_COLUMNS} FROM sessions WHERE deleted_at IS NULL"


def all_sessions(db: sqlite3.Connection, *, deleted_too: bool = False) -> list[Session]:
    query = f"{_SELECT} OR ? ORDER BY updated_at DESC, rowid DESC"
    found = db.execute(query, (deleted_too,)).fetchall()
    return sorted(map(session_from, found), key=lambda session: session.recency, reverse=True)


def read(db: sqlite3.Connection, session_id: str, *, deleted_too: bool = False) -> Session:
    query = f"SELECT {_COLUMNS} FROM sessions WHERE id = ? AND (? OR deleted_at IS NULL)"
    row = db.execute(query, (pack(session_id), deleted_too)).fetchone()
    if row is None:
        raise NoSessionError(session_id)
    return session_from(row)


def head_id(db: sqlite3.Connection, session_id: str) -> str | None:
    query = "SELECT head_id FROM sessions WHERE id = ? AND deleted_at IS NULL"
    if (row := db.execute(query, (pack(session_id),)).fetchone()) is None:
        raise NoSessionError(session_id)
    return None if row[0] is None else str(row[0])


def chat_of(db: sqlite3.Connection, session: Session) -> Session:
    """The session itself, or for a sub-agent the chat at the top of those that led to it."""
    with suppress(NoSessionError):
        while session.parent_id:
            session = read(db, session.parent_id, deleted_too=True)
    return session


def insert(db: sqlite3.Connection, session: Session) -> None:
    if not is_id(session.id):
        raise StorageError(f"{session.id!r} cannot be a session's id.")
    values = [*(_column(getattr(session, name)) for name in FORMAT_1_COLUMNS), _extra(session)]
    db.execute(f"INSERT INTO sessions ({_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values)


def update(db: sqlite3.Connection, session_id: str, changes: Mapping[str, Any]) -> Session:
    updated = dataclasses.replace(read(db, session_id), **changes)
    for name, value in changes.items():
        if name in _EXTRA:
            name, value = "extra", _extra(updated)
        set_column(db, session_id, name, value)
    return updated


def put_first(db: sqlite3.Connection, session_id: str, now: float) -> None:
    """Keeps a session that is being used at the top of the list, also on a clock set back."""
    (latest,) = db.execute("SELECT latest FROM clock").fetchone()
    if now <= latest:
        now = math.nextafter(latest, math.inf)
        with suppress(NoSessionError):
            update(db, session_id, {"listed_at": now})
    db.execute("UPDATE clock SET latest = ?", (now,))


def set_column(db: sqlite3.Connection, session_id: str, name: str, value: object) -> bool:
    """False if there is no such session, deleted or not."""
    query = f"UPDATE sessions SET {name} = ? WHERE id = ?"
    return db.execute(query, (_column(value), session_id)).rowcount > 0


def session_from(row: Sequence[Any]) -> Session:
    """By hand, because the session list is on the way to the first paint and pydantic is not."""
    model, thinking, session_id, title, folder, access, tools, servers, head_id = row[:9]
    pinned, archived, unread, created_at, updated_at, extra = row[9:]
    return Session(
        unpack(model),
        thinking,
        session_id,
        unpack(title),
        folder and unpack(folder),
        access,
        tools and _names(tools),
        _names(servers),
        head_id,
        bool(pinned),
        bool(archived),
        bool(unread),
        created_at,
        updated_at,
        **({} if extra == "{}" else trusted_fields(Session, json.loads(unpack(extra)))),
    )


def _column(value: object) -> object:
    if isinstance(value, tuple | list):
        return dump(value)
    return pack(value) if isinstance(value, str) else value


def _extra(session: Session) -> str | bytes:
    values = {name: getattr(session, name) for name in _EXTRA}
    return dump({name: value for name, value in values.items() if value != _EXTRA[name].default})


def _names(value: str | bytes) -> tuple[str, ...]:
    return () if value == "[]" else tuple(json.loads(unpack(value)))
