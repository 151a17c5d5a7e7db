"""Opens the SQLite file safely and lends out its connection, one transaction at a time."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.locks import FileLock, one_at_a_time
from muxdesk.storage.aside import set_aside, unused_name
from muxdesk.storage.errors import damage_error, explained, is_damage, lacks_shared_memory
from muxdesk.storage.migrations import APPLICATION_ID, MIGRATIONS, has_schema, migrate

_BUSY_SECS = 10.0
_JOURNAL_KEPT_BYTES = 16 * 1024 * 1024


class Database:
    """Any thread may use it, and any number of processes may have the same file open."""

    def __init__(
        self, home: Home, migrations: Sequence[str] = MIGRATIONS, *, repair: bool = True
    ) -> None:
        """Without `repair`, a damaged file stays in place and a temporary database stands in."""
        self.path = home.database
        # Where the damaged file is, if opening found one.
        self.damaged: Path | None = None
        # The disk is too full to share the file, so each transaction opens it for itself alone.
        self.is_cramped = False
        self._turn = threading.RLock()
        # Checking every page would take seconds, so a query that meets damage leaves this mark.
        self._damage_mark = self.path.with_name(f"{self.path.name}.is-damaged")
        self._in_use = FileLock(home, "database-in-use")
        home.create()
        try:
            with explained(self.path), one_at_a_time(home, "database-opening"):
                self._connection = self._open(migrations, repair)
                if self.damaged != self.path:
                    self._in_use.take(shared=True, wait=True)
        except BaseException:
            self._in_use.release()
            raise

    def close(self) -> None:
        with self._turn:
            self.is_cramped = False
            self._connection.close()
            self._in_use.release()

    def sync(self) -> None:
        """Makes the commits so far survive a power cut. It blocks, but holds no writer up."""
        # Closing the main file would drop SQLite's locks. It takes none on these two.
        for path in (f"{self.path}-wal", self.path.parent):
            with suppress(OSError):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        # A deferred transaction that finds another writer fails at once, where this one waits.
        return self._transaction("BEGIN IMMEDIATE")

    def one_statement(self) -> AbstractContextManager[sqlite3.Connection]:
        """For a single read or write, which is a transaction by itself."""
        return self._transaction(None)

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[sqlite3.Connection]:
        with self._turn, explained(self.path):
            try:
                if self.is_cramped:
                    self._connection = self._connect()
                with self._connection:
                    if begin:
                        self._connection.execute(begin)
                    yield self._connection
            except (sqlite3.Error, ValueError) as error:
                if not is_damage(error):
                    raise
                with suppress(OSError):
                    self._damage_mark.touch(mode=0o600)
                raise damage_error(self.path) from error
            finally:
                if self.is_cramped:
                    self._connection.close()

    def _open(self, migrations: Sequence[str], repair: bool) -> sqlite3.Connection:
        version = self._inspect(migrations)
        if version is None and not repair:
            self.damaged = self.path
            stand_in = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            migrate(stand_in, 0, migrations)
            return stand_in
        if version is None:
            self._have_alone("is damaged and must be set aside")
            self.damaged = set_aside(self.path, ("-wal", "-shm", "-journal"))
            version = 0
        self._damage_mark.unlink(missing_ok=True)
        if not self.path.exists():
            # SQLite gives its journals the mode of the main file.
            self.path.touch(mode=0o600)
        connection = self._connect()
        try:
            if version < len(migrations):
                with self._backed_up(connection, version) if version else nullcontext():
                    # A step that rebuilds a table must not take the rows that refer to it along.
                    connection.execute("PRAGMA foreign_keys = OFF")
                    migrate(connection, version, migrations)
                    connection.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            connection.close()
            raise
        if self.is_cramped:
            connection.close()
        return connection

    def _connect(self, *, alone: bool = False) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECS, isolation_level=None, check_same_thread=False
        )
        try:
            if alone:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            if not connection.execute("PRAGMA page_count").fetchone()[0]:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("PRAGMA journal_mode = WAL")
            # Commits survive a killed process. A power cut may undo the last few, but no more.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"PRAGMA journal_size_limit = {_JOURNAL_KEPT_BYTES}")
            connection.execute("PRAGMA foreign_keys = ON")
        except BaseException as error:
            connection.close()
            if alone or not (isinstance(error, sqlite3.Error) and lacks_shared_memory(error)):
                raise
            return self._connect(alone=True)
        self.is_cramped = alone
        return connection

    def _inspect(self, migrations: Sequence[str]) -> int | None:
        """The file's format, or None if it is damaged. Writes nothing to it."""
        newest = len(migrations)
        if _size(self.path) == 0:
            return None if _size(Path(f"{self.path}-wal")) else 0
        try:
            with closing(self._connect_to_inspect()) as connection:
                (owner,) = connection.execute("PRAGMA application_id").fetchone()
                version: int = connection.execute("PRAGMA user_version").fetchone()[0]
                if owner == APPLICATION_ID and version > newest:
                    raise StorageError(
                        f"{self.path} was written by a newer muxdesk (format {version}; this one "
                        f"reads up to {newest}) and was left as it is. Upgrade muxdesk, or set "
                        "MUXDESK_HOME to another folder."
                    )
                if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                    return 0
                is_ours = owner == APPLICATION_ID and version > 0
                if not is_ours or not has_schema(connection, migrations[:version]):
                    return None
                connection.execute("SELECT count(*) FROM sessions NOT INDEXED").fetchone()
                return None if self._damage_mark.exists() else version
        except (sqlite3.Error, ValueError) as error:
            if is_damage(error):
                return None
            raise

    def _connect_to_inspect(self) -> sqlite3.Connection:
        connection = connect_read_only(self.path)
        try:
            connection.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            connection.close()
            if not lacks_shared_memory(error):
                raise
            return self._connect()
        return connection

    def _have_alone(self, reason: str) -> None:
        if not self._in_use.take():
            raise StorageError(
                f"{self.path} {reason}, but another muxdesk has it open. "
                "Close that one, then try again."
            )

    @contextmanager
    def _backed_up(self, connection: sqlite3.Connection, version: int) -> Iterator[None]:
        """An upgrade that fails has changed nothing, so its backup would only fill the disk."""
        self._have_alone("must be upgraded")
        backup = unused_name(self.path, f"format-{version}")
        backup.touch(mode=0o600, exist_ok=False)
        try:
            with closing(sqlite3.connect(backup)) as copy:
                connection.backup(copy)
            yield
        except BaseException:
            backup.unlink()
            raise


def connect_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=_BUSY_SECS)


def _size(path: Path) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0
