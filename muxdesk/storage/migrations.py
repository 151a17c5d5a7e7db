"""The schema, as numbered steps. A released step never changes: add the next one to the list."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

# "muxd", which tells muxdesk's databases from any other.
APPLICATION_ID = 0x6D757864

_FORMAT_1 = """
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    thinking TEXT NOT NULL,
    title TEXT NOT NULL,
    folder TEXT,
    access TEXT NOT NULL,
    tools TEXT,
    mcp_servers TEXT NOT NULL,
    head_id TEXT,
    pinned INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    unread INTEGER NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    deleted_at REAL
);

-- Whole messages. A fork shares them with its origin, and so shares their search index.
CREATE TABLE bodies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    json TEXT NOT NULL
);
CREATE VIRTUAL TABLE search USING fts5(text, tokenize='trigram case_sensitive 1', columnsize=0);

-- Each session's tree. Body ids only grow, so they also give the order of arrival.
CREATE TABLE messages (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    parent_id TEXT,
    depth INTEGER NOT NULL,
    body_id INTEGER NOT NULL REFERENCES bodies,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;
CREATE INDEX messages_by_parent ON messages (session_id, parent_id, body_id);
CREATE INDEX messages_by_body ON messages (body_id);

-- The path from the root to the head, spelled out so that any page of it is one range.
CREATE TABLE branch (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    depth INTEGER NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (session_id, depth)
) WITHOUT ROWID;

CREATE TABLE usage (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    purpose TEXT NOT NULL,
    json TEXT NOT NULL,
    saved_tokens INTEGER NOT NULL,
    PRIMARY KEY (session_id, purpose)
) WITHOUT ROWID;

-- A draft, a queue or a reply in mid-stream. The session id is empty for a session yet to be made.
CREATE TABLE pending (
    session_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (session_id, kind)
);

CREATE TABLE state (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
"""

_FORMAT_2 = """
-- The fields of a session that have no column, as a JSON object.
ALTER TABLE sessions ADD COLUMN extra TEXT NOT NULL DEFAULT '{}';

-- The large attachments of drafts and queued messages, which name them by digest.
CREATE TABLE attachments (
    session_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (session_id, digest)
);

-- One row: the latest time at which a session was used. It never goes back.
CREATE TABLE clock (latest REAL NOT NULL);
INSERT INTO clock SELECT coalesce(max(updated_at), 0) FROM sessions;

-- The day is the local one, as YYYY-MM-DD. These rows outlive their session.
CREATE TABLE spending (
    day TEXT NOT NULL,
    session_id TEXT NOT NULL,
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    project TEXT NOT NULL,
    -- The session itself, or for a sub-agent the chat that it works for.
    chat_id TEXT NOT NULL,
    requests INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    reasoning_tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    unpriced_tokens INTEGER NOT NULL,
    PRIMARY KEY (day, session_id, model, purpose)
) WITHOUT ROWID;
CREATE INDEX spending_by_session ON spending (session_id);
CREATE INDEX spending_by_chat ON spending (chat_id);

CREATE TABLE cache_misses (
    day TEXT NOT NULL,
    message_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL,
    PRIMARY KEY (day, message_id)
) WITHOUT ROWID;

-- Sessions whose spending is yet to be worked out from their messages, which takes too long here.
CREATE TABLE uncounted (
    session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO uncounted SELECT id FROM sessions WHERE id IN (SELECT session_id FROM usage);

-- What the experiments did. All three follow from the messages, and are filled on demand.
CREATE TABLE weighed (
    session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    updated_at REAL NOT NULL,
    basis TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE tallies (
    session_id TEXT NOT NULL REFERENCES weighed ON DELETE CASCADE,
    experiment TEXT NOT NULL,
    size INTEGER NOT NULL,
    model TEXT NOT NULL,
    calls INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    misses INTEGER NOT NULL,
    bytes_before INTEGER NOT NULL,
    bytes_after INTEGER NOT NULL,
    seconds REAL NOT NULL,
    fresh INTEGER NOT NULL,
    written INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (experiment, size, model, session_id)
) WITHOUT ROWID;
CREATE INDEX tallies_by_session ON tallies (session_id);
CREATE TABLE misses (
    experiment TEXT NOT NULL,
    session_id TEXT NOT NULL REFERENCES weighed ON DELETE CASCADE,
    message_id TEXT NOT NULL,
    log_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    by_user INTEGER NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (session_id, experiment, message_id)
) WITHOUT ROWID;
"""

# The step at index N takes a database from format N to format N + 1.
MIGRATIONS: Sequence[str] = (_FORMAT_1, _FORMAT_2)


def migrate(connection: sqlite3.Connection, version: int, steps: Sequence[str]) -> None:
    """Applies every step after `version`, or none of them."""
    script = "\n".join(steps[version:])
    with connection:
        connection.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID}; "
            f"PRAGMA user_version = {len(steps)}; COMMIT"
        )


def has_schema(connection: sqlite3.Connection, steps: Sequence[str]) -> bool:
    """Whether every table and column that these steps make is there."""
    columns = (
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name NOT GLOB 'search_*'"
    )
    with closing(sqlite3.connect(":memory:")) as fresh:
        migrate(fresh, 0, steps)
        expected = set(fresh.execute(columns))
    try:
        return expected <= set(connection.execute(columns))
    except sqlite3.OperationalError as error:
        # The same query has just worked, so a plain error means a garbled definition.
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:
            return False
        raise
