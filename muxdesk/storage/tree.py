"""One session's tree of messages, within one transaction."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from muxdesk.base.records import record
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Entry, Page
from muxdesk.protocol.errors import StorageError
from muxdesk.storage.rows import dump, load, pack
from muxdesk.storage.search import index_text

# A transaction holds other writers up, so a long job's are no larger than this.
_BATCH_MESSAGES, _BATCH_CHARS = 100, 250_000
# Each walk also compares depths, so that it ends even if damage has bent the tree into a loop.
_ANCESTRY = """
WITH RECURSIVE ancestry AS (
    SELECT * FROM messages WHERE session_id = :session AND id = :tip
    UNION ALL
    SELECT m.* FROM ancestry a JOIN messages m ON m.session_id = :session AND m.id = a.parent_id
    WHERE m.depth < a.depth
)
"""
# Climbs only until it meets the branch in view, so a short detour costs little in a long session.
_DETOUR = """
WITH RECURSIVE detour AS (
    SELECT * FROM messages WHERE session_id = :session AND id = :tip
    UNION ALL
    SELECT m.* FROM detour d JOIN messages m ON m.session_id = :session AND m.id = d.parent_id
    WHERE m.depth < d.depth AND m.id IS NOT (
        SELECT message_id FROM branch WHERE session_id = :session AND depth = m.depth
    )
)
INSERT OR REPLACE INTO branch SELECT session_id, depth, id FROM detour
"""
_NEWEST_DESCENDANT = """
WITH RECURSIVE below AS (
    SELECT * FROM messages WHERE session_id = :session AND id = :tip
    UNION ALL
    SELECT m.* FROM below b
    CROSS JOIN messages m INDEXED BY messages_by_parent
    ON m.session_id = :session AND m.parent_id = b.id
    WHERE m.depth > b.depth
)
SELECT id, max(body_id) FROM below
"""


@record
class Encoded:
    """A message made ready for storing, which is best done before the write lock is taken."""

    message: Message
    json: str | bytes
    searchable: str

    @classmethod
    def of(cls, message: Message) -> "Encoded":
        return cls(message, dump(message), index_text(message))


def batches(messages: Iterable[Message]) -> Iterator[list[Encoded]]:
    batch, chars = list[Encoded](), 0
    for encoded in map(Encoded.of, messages):
        batch.append(encoded)
        chars += len(encoded.json)
        if len(batch) == _BATCH_MESSAGES or chars > _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


@record
class Tree:
    db: sqlite3.Connection
    session_id: str

    def add(self, encoded: Encoded) -> None:
        message = encoded.message
        depth = 0 if message.parent_id is None else self.depth_of(message.parent_id) + 1
        if message.depth != depth:
            raise StorageError(f"Message {message.id} has depth {message.depth}, not {depth}.")
        self.add_unchecked([encoded])

    def add_unchecked(self, batch: Sequence[Encoded]) -> None:
        """In three statements, since a thread must wait for the interpreter after each one."""

        def insert(into: str, rows: Sequence[tuple[object, ...]]) -> int:
            marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
            values = [value for row in rows for value in row]
            return self.db.execute(f"INSERT INTO {into} VALUES {marks}", values).lastrowid or 0

        last = insert("bodies (json)", [(each.json,) for each in batch])
        numbered = list(enumerate(batch, last - len(batch) + 1))
        places = ((body_id, each.message) for body_id, each in numbered)
        insert("messages", [(self.session_id, m.id, m.parent_id, m.depth, at) for at, m in places])
        insert("search (rowid, text)", [(body_id, each.searchable) for body_id, each in numbered])

    def append(self, encoded: Encoded) -> None:
        """Adds the message and makes it the head."""
        message = encoded.message
        self.add(encoded)
        follows_the_head = self.db.execute(
            "UPDATE sessions SET head_id = ? WHERE id = ? AND head_id IS ?",
            (message.id, self.session_id, message.parent_id),
        ).rowcount
        if follows_the_head:
            row = self.session_id, message.depth, message.id
            self.db.execute("INSERT OR REPLACE INTO branch VALUES (?, ?, ?)", row)
        else:
            self.move_head(message.id)

    def move_head(self, message_id: str | None) -> None:
        depth = -1 if message_id is None else self.depth_of(message_id)
        self.db.execute(
            "DELETE FROM branch WHERE session_id = ? AND depth > ?", (self.session_id, depth)
        )
        self.db.execute(_DETOUR, {"session": self.session_id, "tip": message_id})
        self.db.execute(
            "UPDATE sessions SET head_id = ? WHERE id = ?", (message_id, self.session_id)
        )

    def depth_of(self, message_id: str) -> int:
        return self._locate(message_id)[0]

    def message(self, message_id: str) -> Message:
        _, body_id = self._locate(message_id)
        row = self.db.execute("SELECT json FROM bodies WHERE id = ?", (body_id,)).fetchone()
        return load(Message, row[0])

    def bodies_up_to(self, message_id: str) -> Sequence[str | bytes]:
        self._locate(message_id)
        rows = self.db.execute(
            f"{_ANCESTRY} SELECT json FROM ancestry a CROSS JOIN bodies b ON b.id = a.body_id",
            {"session": self.session_id, "tip": message_id},
        )
        return [body for (body,) in rows][::-1]

    def body_ids(self) -> list[int]:
        """Of every branch, oldest first, so that parents come before their children."""
        rows = self.db.execute(
            "SELECT body_id FROM messages WHERE session_id = ? ORDER BY body_id", (self.session_id,)
        )
        return [body_id for (body_id,) in rows]

    def page(self, start: int | None, count: int, *, validate: bool = True) -> Page:
        (last,) = self.db.execute(
            "SELECT max(depth) FROM branch WHERE session_id = ?", (self.session_id,)
        ).fetchone()
        total = 0 if last is None else last + 1
        first = total - count if start is None else start
        rows = self.db.execute(
            """
            SELECT json FROM branch
            CROSS JOIN messages m ON m.session_id = branch.session_id AND m.id = branch.message_id
            CROSS JOIN bodies b ON b.id = m.body_id
            WHERE branch.session_id = ? AND branch.depth >= ? AND branch.depth < ?
            ORDER BY branch.depth
            """,
            (self.session_id, first, first + count),
        ).fetchall()
        messages = (load(Message, body, validate=validate) for (body,) in rows)
        return Page(tuple(map(self.entry, messages)), total)

    def entry(self, message: Message) -> Entry:
        rows = self.db.execute(
            "SELECT id FROM messages INDEXED BY messages_by_parent "
            "WHERE session_id = ? AND parent_id IS ? ORDER BY body_id",
            (self.session_id, message.parent_id),
        )
        return Entry(message, tuple(sibling for (sibling,) in rows))

    def latest_leaf(self, message_id: str) -> str:
        self._locate(message_id)
        found = self.db.execute(_NEWEST_DESCENDANT, {"session": self.session_id, "tip": message_id})
        return str(found.fetchone()[0])

    def is_on_branch(self, message_id: str) -> bool:
        row = self.db.execute(
            "SELECT 1 FROM messages m JOIN branch USING (session_id, depth) "
            "WHERE session_id = ? AND m.id = ? AND message_id = m.id",
            (self.session_id, pack(message_id)),
        ).fetchone()
        return row is not None

    def share(self, message_id: str, other_session_id: str) -> None:
        """Gives another session this message and all that leads up to it."""
        self.db.execute(
            f"{_ANCESTRY} INSERT INTO messages "
            "SELECT :other, id, parent_id, depth, body_id FROM ancestry",
            {"session": self.session_id, "tip": message_id, "other": other_session_id},
        )

    def remove_some(self, count: int) -> bool:
        """Deletes up to `count` messages for good. False once there are none."""
        rows = self.db.execute(
            "SELECT id, body_id FROM messages WHERE session_id = ? LIMIT ?",
            (self.session_id, count),
        ).fetchall()
        return self._remove(rows)

    def remove_end(self, message_ids: Sequence[str]) -> None:
        """Deletes a branch's last messages, unless they are in view or others follow them."""
        marks = ", ".join("?" * len(message_ids))
        rows = self.db.execute(
            "SELECT id, body_id FROM messages "
            f"WHERE session_id = ? AND (id IN ({marks}) OR parent_id IN ({marks}))",
            (self.session_id, *message_ids, *message_ids),
        ).fetchall()
        if rows and len(rows) == len(message_ids) and not self.is_on_branch(message_ids[0]):
            self._remove(rows)

    def _remove(self, rows: Sequence[tuple[str, int]]) -> bool:
        before = self.db.total_changes
        # In rising order, or the search index would write a segment for each one.
        for message_id, body_id in sorted(rows, key=lambda row: row[1]):
            self.db.execute(
                "DELETE FROM messages WHERE session_id = ? AND id = ?",
                (self.session_id, message_id),
            )
            shared = self.db.execute("SELECT 1 FROM messages WHERE body_id = ?", (body_id,))
            if shared.fetchone() is None:
                self.db.execute("DELETE FROM search WHERE rowid = ?", (body_id,))
                self.db.execute("DELETE FROM bodies WHERE id = ?", (body_id,))
        # A damaged table can list a row that it then cannot find to delete.
        return self.db.total_changes > before

    def _locate(self, message_id: str) -> tuple[int, int]:
        row = self.db.execute(
            "SELECT depth, body_id FROM messages WHERE session_id = ? AND id = ?",
            (self.session_id, pack(message_id)),
        ).fetchone()
        if row is None:
            raise StorageError(f"Session {self.session_id} has no message {message_id!r}.")
        return row[0], row[1]
