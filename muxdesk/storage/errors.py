"""Turns what SQLite and the operating system report into errors that say what to do."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muxdesk.protocol.errors import DENIED, DISK_FULL, StorageError, file_error, storage_error

_DAMAGED = "{path} is damaged. Restart muxdesk: it will set the file aside and rescue what it can."
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: DISK_FULL,
    sqlite3.SQLITE_READONLY: DENIED,
    sqlite3.SQLITE_CANTOPEN: DENIED,
    sqlite3.SQLITE_PERM: DENIED,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_BUSY: "Another program keeps {path} locked. Close it, then try again.",
    sqlite3.SQLITE_IOERR: "Cannot read or write {path}. Check that its disk works and is not full.",
}


def is_damage(error: Exception) -> bool:
    return _BY_SQLITE_CODE.get(_primary_code(error)) == _DAMAGED


def lacks_shared_memory(error: sqlite3.Error) -> bool:
    """There is no room for the small file through which SQLite's connections work together."""
    codes = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)
    return getattr(error, "sqlite_errorcode", 0) in codes


def damage_error(path: Path) -> StorageError:
    return StorageError(_DAMAGED.format(path=path))


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        template = _BY_SQLITE_CODE.get(_primary_code(error), "Cannot use {path}: {cause}.")
        raise storage_error(
            DISK_FULL if lacks_shared_memory(error) else template, path, error
        ) from error
    except OSError as error:
        raise file_error(path, error) from error


def _primary_code(error: Exception) -> int:
    # Garbled text, in a column or in SQLite's own message, comes with no code.
    garbled = isinstance(error, UnicodeDecodeError | json.JSONDecodeError)
    if garbled or str(error).startswith("Could not decode"):
        return sqlite3.SQLITE_CORRUPT
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
