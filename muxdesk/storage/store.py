"""Sessions, their messages, usage and drafts. Every failure is a `StorageError`."""

import dataclasses
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from muxdesk.base.home import Home
from muxdesk.base.ids import new_id
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Draft, Entry, JobNote, Page, SearchHit, Session, copy_for
from muxdesk.conversation.usage import Purpose, Usage, UsageReport
from muxdesk.protocol.errors import NoSessionError, StorageError
from muxdesk.protocol.locks import SessionLock, SharedClaim
from muxdesk.protocol.spending import SpendingReport, Spent
from muxdesk.storage import log_files, pending, rows, session_rows, spending
from muxdesk.storage.arrivals import Arrivals
from muxdesk.storage.database import Database
from muxdesk.storage.evidence import EvidenceCache
from muxdesk.storage.search import search
from muxdesk.storage.spending import Charge
from muxdesk.storage.tree import Encoded, Tree, batches

T = TypeVar("T")
# For each purpose, what it used and the tokens that it saved.
Ledger = Mapping[Purpose, tuple[Usage, int]]
# Long jobs go in transactions of this many messages, so that other writers never wait long.
_BATCH = 100


class Store:
    """Any thread may call it. Only `add_whole` and `purge_deleted` can take long."""

    def __init__(self, home: Home, *, repair: bool = True) -> None:
        """Without `repair` it moves no file, and shows a copy of what a damaged one still holds."""
        self._home = home
        self._database = Database(home, repair=repair)
        self.evidence = EvidenceCache(self._database)
        # Held by the processes that may still restore a deleted session, or finish adding one.
        self._restorable = SharedClaim(home, "restorable")
        self._arriving: set[str] = set()
        self.arrivals = Arrivals(self._database, self._restorable, self._arriving)
        # The sessions whose heads only this store moves, and those of the heads that it has seen.
        self._driven: set[str] = set()
        self._heads: dict[str, str | None] = {}
        self._chat_ids: dict[str, str] = {}
        self.notices: list[str] = []
        if damaged := self._database.damaged:
            outcome = (
                f"The database was damaged, so it was set aside as {damaged}."
                if repair
                else f"{damaged} is damaged. The window or `muxdesk run` will set it aside."
            )
            self.notices.append(f"{outcome} {self._rescue(damaged)}")

    @property
    def is_cramped(self) -> bool:
        """The disk has no room even for the database's working files."""
        with self._database.reading():
            return self._database.is_cramped

    def close(self) -> None:
        self._database.close()
        self._restorable.release()

    def sync(self) -> None:
        """Waits until all that is stored is on the disk."""
        self._database.sync()

    def sessions(self, *, deleted_too: bool = False) -> list[Session]:
        with self._database.reading() as db:
            return session_rows.all_sessions(db, deleted_too=deleted_too)

    def session(self, session_id: str) -> Session:
        with self._database.one_statement() as db:
            return session_rows.read(db, session_id)

    def head_id(self, session_id: str) -> str | None:
        with suppress(KeyError):
            return self._heads[session_id]
        with self._database.one_statement() as db:
            return session_rows.head_id(db, session_id)

    def set_driven(self, session_id: str, is_driven: bool) -> None:
        """While the caller has the session's lock, the head of its last append needs no query."""
        self._heads.pop(session_id, None)
        (self._driven.add if is_driven else self._driven.discard)(session_id)

    def chat_id(self, session_id: str) -> str:
        """Its own id, or for a sub-agent that of the user's chat. It never changes."""
        if session_id not in self._chat_ids:
            with self._database.reading() as db:
                chat = session_rows.chat_of(db, session_rows.read(db, session_id))
            self._chat_ids[session_id] = chat.id
        return self._chat_ids[session_id]

    def chat_of(self, session_id: str) -> Session:
        """The session itself, or for a sub-agent the user's chat that it works for."""
        session = self.session(session_id)
        if session.parent_id is None:
            return session
        with self._database.reading() as db:
            return session_rows.chat_of(db, session)

    def is_taken(self, session_id: str) -> bool:
        """Also by a session that is deleted but not yet purged."""
        with self._database.reading() as db:
            found = db.execute("SELECT 1 FROM sessions WHERE id = ?", (session_id,))
            return found.fetchone() is not None

    def add_session(self, session: Session) -> None:
        with self._database.writing() as db:
            session_rows.insert(db, session)
            session_rows.put_first(db, session.id, time.time())

    def update_session(self, session_id: str, **changes: Any) -> Session:
        """Writes only the named fields, so it cannot undo another process's change to the rest."""
        with self._database.writing() as db:
            updated = session_rows.update(db, session_id, changes)
            if "head_id" in changes:
                self._heads.pop(session_id, None)
                Tree(db, session_id).move_head(updated.head_id)
            return updated

    def append(self, session_id: str, message: Message) -> Entry:
        """Makes the message the head. It takes the place of any checkpoint."""
        encoded = Encoded.of(message)
        with self._database.writing() as db:
            now = time.time()
            # A turn that winds down in a session just deleted may still save its last words.
            if not session_rows.set_column(db, session_id, "updated_at", now):
                raise NoSessionError(session_id)
            session_rows.put_first(db, session_id, now)
            tree = Tree(db, session_id)
            tree.append(encoded)
            spending.note_cache_miss(db, message)
            pending.write(db, session_id, "checkpoint", None)
            entry = tree.entry(message)
        if session_id in self._driven:
            self._heads[session_id] = message.id
        return entry

    def add_whole(
        self,
        session: Session,
        messages: Iterable[Message],
        ledger: Ledger,
        *,
        is_copy: bool = False,
    ) -> None:
        """A session with all of its branches, parents first. It appears whole or not at all.

        If it `is_copy` of one that is stored, its usage is not counted as spent a second time.
        """
        charges: list[Charge] = []
        self._restorable.hold()
        self._arriving.add(session.id)
        with self._database.writing() as db:
            # It counts as deleted until it is complete, so the purge clears up after a crash.
            session_rows.insert(db, session)
            session_rows.set_column(db, session.id, "deleted_at", time.time())
        try:
            for batch in batches(messages):
                with self._database.writing() as db:
                    for encoded in batch:
                        Tree(db, session.id).add(encoded)
                        spending.note_cache_miss(db, encoded.message)
                        charges += spending.charges_in([encoded.message])
                    session_rows.set_column(db, session.id, "deleted_at", time.time())
            with self._database.writing() as db:
                for purpose, (usage, saved_tokens) in ledger.items():
                    _put_usage(db, session.id, purpose, usage, saved_tokens)
                if not is_copy:
                    spending.itemise(db, session, charges, ledger)
                Tree(db, session.id).move_head(session.head_id)
                session_rows.set_column(db, session.id, "deleted_at", None)
        except BaseException:
            with suppress(StorageError):
                self._remove_rows(session.id)
            raise
        finally:
            self._arriving.discard(session.id)

    def checkpoint(self, session_id: str, message: Message) -> None:
        """Keeps the reply in mid-stream, for `checkpointed` to give back after a crash."""
        with self._database.one_statement() as db:
            pending.write(db, session_id, "checkpoint", message)

    def drop_checkpoint(self, session_id: str) -> None:
        self._save_pending(session_id, "checkpoint", None)

    def checkpointed(self, session_id: str) -> Message | None:
        return self._pending(session_id, "checkpoint", Message)

    def message(self, session_id: str, message_id: str) -> Message:
        with self._database.reading() as db:
            return Tree(db, session_id).message(message_id)

    def branch(self, session_id: str, head_id: str | None = None) -> list[Message]:
        with self._database.reading() as db:
            tip = head_id or session_rows.read(db, session_id).head_id
            bodies = Tree(db, session_id).bodies_up_to(tip) if tip else ()
        return [rows.load(Message, body) for body in bodies]

    def all_messages(self, session_id: str) -> Iterator[Message]:
        """Of every branch, oldest first, read as they are needed."""
        with self._database.reading() as db:
            body_ids = Tree(db, session_id).body_ids()
        for body_id in body_ids:
            with self._database.reading() as db:
                row = db.execute("SELECT json FROM bodies WHERE id = ?", (body_id,)).fetchone()
            if row is None:
                raise NoSessionError(session_id)
            yield rows.load(Message, row[0])

    def page(
        self, session_id: str, start: int | None, count: int, *, validate: bool = True
    ) -> Page:
        """`count` messages of the branch in view from depth `start`, or its last `count`."""
        with self._database.reading() as db:
            session_rows.read(db, session_id)
            return Tree(db, session_id).page(start, count, validate=validate)

    def latest_leaf(self, session_id: str, message_id: str) -> str:
        with self._database.reading() as db:
            return Tree(db, session_id).latest_leaf(message_id)

    def is_on_branch(self, session_id: str, message_id: str) -> bool:
        with self._database.reading() as db:
            return Tree(db, session_id).is_on_branch(message_id)

    def fork(self, session_id: str, message_id: str) -> Session:
        """A new session with the messages up to this one, under the same ids, and their logs."""
        now = time.time()
        fork = dataclasses.replace(
            copy_for("fork", self.session(session_id)),
            id=new_id("ses"),
            head_id=message_id,
            created_at=now,
            updated_at=now,
        )
        history = self.branch(session_id, message_id)
        try:
            log_files.share(self._home, session_id, fork.id, history)
            with self._database.writing() as db:
                session_rows.insert(db, fork)
                Tree(db, session_id).share(message_id, fork.id)
                Tree(db, fork.id).move_head(message_id)
                session_rows.put_first(db, fork.id, time.time())
                return session_rows.read(db, fork.id)
        except BaseException:
            log_files.remove_session(self._home, fork.id)
            raise

    def delete(self, session_id: str) -> None:
        """Hides the session. `restore` brings it back until it is purged."""
        self._restorable.hold()
        self.set_driven(session_id, False)
        with self._database.writing() as db:
            session_rows.read(db, session_id)
            session_rows.set_column(db, session_id, "deleted_at", time.time())

    def restore(self, session_id: str) -> Session:
        with self._database.writing() as db:
            session_rows.set_column(db, session_id, "deleted_at", None)
            return session_rows.read(db, session_id)

    def purge_deleted(self, older_than_secs: float) -> None:
        """Removes them for good, with their logs, unless another process may still restore one."""
        with self._database.reading() as db:
            doomed = db.execute(
                "SELECT id FROM sessions WHERE deleted_at <= ?", (time.time() - older_than_secs,)
            ).fetchall()
        log_files.remove_abandoned_imports(self._home)
        if not doomed or self._restorable.is_held_by_others():
            return
        for session_id in {session_id for (session_id,) in doomed} - self._arriving:
            log_files.remove_session(self._home, session_id)
            self._remove_rows(session_id)
            with suppress(OSError):
                SessionLock(self._home, session_id).path.unlink()

    def add_usage(
        self,
        session_id: str,
        purpose: Purpose,
        usage: Usage,
        *,
        saved_tokens: int = 0,
        model: str | None = None,
    ) -> None:
        """`saved_tokens` is what filtering kept from the main model, before System 1's own."""
        with self._database.writing() as db:
            session = session_rows.read(db, session_id, deleted_too=True)
            so_far, saved = _ledger(db, session_id).get(purpose, (Usage(), 0))
            _put_usage(db, session_id, purpose, so_far + usage, saved + saved_tokens)
            spending.add(db, session, Charge(time.time(), model or session.model, purpose, usage))

    def spending(self, days: int | None = None) -> SpendingReport:
        with self._database.reading() as db:
            return spending.report(db, days)

    def spent(self, session_id: str) -> Spent:
        """By this session and its sub-agents."""
        with self._database.reading() as db:
            is_uncounted = spending.is_uncounted(db, session_id)
        if is_uncounted:
            self._count_spending(session_id)
        with self._database.reading() as db:
            return spending.of_chat(db, session_id)

    def count_older_spending(self, most: int = 200) -> int:
        """Adds some sessions from format 1 to `spending`. Returns how many are left."""
        with self._database.reading() as db:
            waiting = spending.uncounted(db)
        for session_id in waiting[:most]:
            self._count_spending(session_id)
        return len(waiting[most:])

    def ledger(self, session_id: str) -> Ledger:
        with self._database.reading() as db:
            return _ledger(db, session_id)

    def usage(self, session_id: str) -> UsageReport:
        ledger = self.ledger(session_id)
        saved = sum(tokens for _, tokens in ledger.values()) - ledger["system1"][0].total_tokens
        with self._database.reading() as db:
            children = spending.of_subagents(db, session_id)
        main, system1, compaction, search = (
            ledger.get(purpose, (Usage(), 0))[0] + children.get(purpose, Usage())
            for purpose in get_args(Purpose)
        )
        origin = self.arrivals.origin(session_id)
        past = (origin.program, origin.usage) if origin else None
        by_children = sum(children.values(), Usage())
        return UsageReport(main, system1, compaction, saved, by_children, past, search)

    def draft(self, session_id: str) -> Draft | None:
        """The empty session id stands for the composer of a session yet to be made."""
        return self._pending(session_id, "draft", Draft)

    def save_draft(self, session_id: str, draft: Draft | None) -> None:
        self._save_pending(session_id, "draft", draft)

    def queue(self, session_id: str) -> tuple[Draft, ...]:
        return self._pending(session_id, "queue", tuple[Draft, ...]) or ()

    def save_queue(self, session_id: str, queue: Sequence[Draft]) -> None:
        self._save_pending(session_id, "queue", tuple(queue) or None)

    def job_notes(self, session_id: str) -> tuple[JobNote, ...]:
        return self._pending(session_id, "jobs", tuple[JobNote, ...]) or ()

    def save_job_notes(self, session_id: str, notes: Sequence[JobNote]) -> None:
        self._save_pending(session_id, "jobs", tuple(notes))

    def search(
        self, query: str, *, session_id: str | None = None, limit: int = 50
    ) -> list[SearchHit]:
        with self._database.reading() as db:
            return search(db, query, session_id, limit)

    def state(self, key: str) -> str | None:
        with self._database.reading() as db:
            row = db.execute("SELECT value FROM state WHERE key = ?", (rows.pack(key),)).fetchone()
        return rows.unpack(row[0]) if row else None

    def set_state(self, key: str, value: str) -> None:
        """A key that ends in a colon and a session's id is purged with that session."""
        with self._database.writing() as db:
            db.execute(
                "INSERT OR REPLACE INTO state VALUES (?, ?)", (rows.pack(key), rows.pack(value))
            )

    def _count_spending(self, session_id: str) -> None:
        charges: list[Charge] = []
        # After a damaged message, the totals still count.
        with suppress(StorageError):
            charges += spending.charges_in(self.all_messages(session_id))
        with suppress(NoSessionError), self._database.writing() as db:
            session = session_rows.read(db, session_id, deleted_too=True)
            spending.itemise(db, session, charges, _ledger(db, session_id))

    def _rescue(self, damaged: Path) -> str:
        """Returns a sentence about the outcome."""
        from muxdesk.storage.rescue import UNREADABLE, readable_sessions

        sessions = messages = 0
        for found in readable_sessions(damaged):
            with suppress(*UNREADABLE):
                self.add_whole(found.session, found.messages, found.ledger)
                sessions, messages = sessions + 1, messages + len(found.messages)
                self.save_draft(found.session.id, found.draft)
                self.save_queue(found.session.id, found.queue)
        if not sessions:
            return "No session in it could be read. Logs are untouched."
        return f"Rescued from it: {sessions:,} session(s) with {messages:,} message(s)."

    def _pending(self, session_id: str, kind: pending.Kind, shape: type[T]) -> T | None:
        with self._database.reading() as db:
            return pending.read(db, session_id, kind, shape)

    def _save_pending(self, session_id: str, kind: pending.Kind, value: object) -> None:
        with self._database.writing() as db:
            pending.write(db, session_id, kind, value)

    def _remove_rows(self, session_id: str) -> None:
        more = True
        while more:
            with self._database.writing() as db:
                if more := Tree(db, session_id).remove_some(_BATCH):
                    # Each call hands one free page back to the file system.
                    for _ in range(db.execute("PRAGMA freelist_count").fetchone()[0]):
                        db.execute("PRAGMA incremental_vacuum(1)").fetchall()
                else:
                    pending.remove_all(db, session_id)
                    db.execute("DELETE FROM state WHERE key GLOB '*:' || ?", (session_id,))
                    db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
            # Python's locks are not fair: without a pause this thread would take the next turn too.
            time.sleep(0.001)


def _put_usage(
    db: sqlite3.Connection, session_id: str, purpose: Purpose, usage: Usage, saved_tokens: int
) -> None:
    values = (session_id, purpose, rows.dump(usage), saved_tokens)
    db.execute("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?)", values)


def _ledger(db: sqlite3.Connection, session_id: str) -> Ledger:
    # An export lists these three, and searches only if there were any.
    always: tuple[Purpose, ...] = ("main", "system1", "compaction")
    ledger = dict.fromkeys(always, (Usage(), 0))
    for purpose, usage, saved_tokens in db.execute(
        "SELECT purpose, json, saved_tokens FROM usage WHERE session_id = ?", (session_id,)
    ):
        ledger[purpose] = (rows.load(Usage, usage), saved_tokens)
    return ledger
