"""What was spent, by day, project, model and purpose. It outlives the sessions that spent it."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta

from muxdesk.base.records import record
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import Purpose, Usage
from muxdesk.protocol.spending import (
    AMOUNT_FIELDS,
    TOKEN_FIELDS,
    CacheMisses,
    SpendingReport,
    Spent,
)
from muxdesk.storage.rows import pack, unpack
from muxdesk.storage.session_rows import chat_of

_SUMS = ", ".join(f"sum({name})" for name in AMOUNT_FIELDS)
_ADD = (
    f"INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?{', ?' * len(AMOUNT_FIELDS)}) "
    "ON CONFLICT (day, session_id, model, purpose) DO UPDATE SET "
    + ", ".join(f"{name} = {name} + excluded.{name}" for name in AMOUNT_FIELDS)
)


@record
class Charge:
    at: float
    model: str
    purpose: Purpose
    usage: Usage


def add(db: sqlite3.Connection, session: Session, charge: Charge) -> None:
    usage = charge.usage
    if not (usage.total_tokens or usage.cost):
        return
    purpose = "subagent" if session.parent_id and charge.purpose == "main" else charge.purpose
    project, chat_id = session.project or session.folder or "", chat_of(db, session).id
    names = (_day(charge.at), session.id, pack(charge.model), purpose, pack(project), chat_id)
    unpriced = usage.total_tokens if usage.cost is None else 0
    tokens = (getattr(usage, name) for name in TOKEN_FIELDS)
    db.execute(_ADD, (*names, 1, *tokens, usage.cost or 0.0, unpriced))


def note_cache_miss(db: sqlite3.Connection, message: Message) -> None:
    if miss := message.caching and message.caching.miss:
        db.execute(
            "INSERT OR IGNORE INTO cache_misses VALUES (?, ?, ?, ?, ?)",
            (_day(message.created_at), message.id, miss.reason, miss.tokens, miss.cost),
        )


def uncounted(db: sqlite3.Connection) -> list[str]:
    return [session_id for (session_id,) in db.execute("SELECT session_id FROM uncounted")]


def is_uncounted(db: sqlite3.Connection, session_id: str) -> bool:
    return any(db.execute("SELECT 1 FROM uncounted WHERE session_id = ?", (session_id,)))


def charges_in(messages: Iterable[Message]) -> Iterator[Charge]:
    for message in messages:
        if message.usage and message.model:
            purpose: Purpose = "compaction" if message.compaction else "main"
            yield Charge(message.created_at, message.model, purpose, message.usage)
        for output in (each for result in message.results for each in result.outputs):
            if output.usage and output.model:
                yield Charge(message.created_at, output.model, "system1", output.usage)


def itemise(
    db: sqlite3.Connection,
    session: Session,
    found: Iterable[Charge],
    ledger: Mapping[Purpose, tuple[Usage, int]],
) -> None:
    """For a session that has only totals: one from format 1, or an import.

    What its messages do not account for, such as failed attempts, goes to its last day and model.
    """
    for table in ("spending", "uncounted"):
        db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session.id,))
    left = {purpose: usage for purpose, (usage, _) in ledger.items()}
    for charge in found:
        rest = left.get(charge.purpose, Usage())
        # A fork's first messages were paid for by its origin.
        if charge.at >= session.created_at and charge.usage.total_tokens <= rest.total_tokens:
            left[charge.purpose] = _less(rest, charge.usage)
            add(db, session, charge)
    for purpose, rest in left.items():
        if rest.total_tokens:
            add(db, session, Charge(session.updated_at, session.model, purpose, rest))


def of_chat(db: sqlite3.Connection, chat_id: str) -> Spent:
    """With its sub-agents."""
    query = f"SELECT {_SUMS} FROM spending WHERE chat_id = ?"
    return Spent(chat_id, *(each or 0 for each in db.execute(query, (chat_id,)).fetchone()))


def of_subagents(db: sqlite3.Connection, chat_id: str) -> dict[str, Usage]:
    """By the purpose that it had in their own sessions."""
    query = f"SELECT purpose, {_SUMS} FROM spending WHERE chat_id = ? AND session_id != chat_id"
    found = (Spent(*each) for each in db.execute(f"{query} GROUP BY 1", (chat_id,)))
    return {"main" if each.name == "subagent" else each.name: each.usage for each in found}


def report(db: sqlite3.Connection, days: int | None) -> SpendingReport:
    since = (date.today() - timedelta(days - 1)).isoformat() if days else ""

    def by(column: str, order: str = "sum(cost) DESC, sum(input_tokens) DESC") -> tuple[Spent, ...]:
        query = f"SELECT {column}, {_SUMS} FROM spending WHERE day >= ? GROUP BY 1 ORDER BY {order}"
        return tuple(Spent(unpack(name), *rest) for name, *rest in db.execute(query, (since,)))

    by_day = by("day", "day")
    total = Spent.sum_of("total", by_day)
    misses = db.execute(
        "SELECT reason, count(*), sum(tokens), total(cost), sum(tokens * (cost IS NULL)) "
        "FROM cache_misses WHERE day >= ? GROUP BY 1 ORDER BY 4 DESC, 3 DESC",
        (since,),
    )
    missed = tuple(CacheMisses(*each) for each in misses)
    return SpendingReport(
        since or None, total, by_day, by("project"), by("model"), by("purpose"), missed
    )


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def _less(total: Usage, part: Usage) -> Usage:
    tokens = {name: max(0, getattr(total, name) - getattr(part, name)) for name in TOKEN_FIELDS}
    cost = None if total.cost is None else max(0.0, total.cost - (part.cost or 0.0))
    return Usage(**tokens, cost=cost)
