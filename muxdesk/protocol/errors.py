"""The failures that a client tells apart from others, and what to say of a file that fails."""

import errno
from pathlib import Path

from muxdesk.base import advice
from muxdesk.base.errors import MuxdeskError

DISK_FULL = "Cannot write to {path}: the disk is full. Free some space, then try again."
DENIED = (
    "Cannot use {path}: it is read-only, or belongs to another user. "
    "Fix its permissions, or set MUXDESK_HOME to a folder that you can write to."
)
_BY_ERRNO = {
    errno.ENOSPC: DISK_FULL,
    errno.EDQUOT: DISK_FULL,
    errno.EROFS: DENIED,
    errno.EACCES: DENIED,
    errno.EPERM: DENIED,
}


class StorageError(MuxdeskError):
    """Something could not be read or saved. What was stored before is unchanged."""


class DiskFullError(StorageError):
    pass


class NoSessionError(StorageError):
    def __init__(self, session_id: str) -> None:
        listing = advice.command("sessions")
        super().__init__(f"There is no session {session_id!r}. `{listing}` lists them.")
        self.session_id = session_id


def file_error(path: Path, error: OSError) -> StorageError:
    template = _BY_ERRNO.get(error.errno or 0, "Cannot use {path}: {cause}.")
    return storage_error(template, path, error.strerror or error)


def storage_error(template: str, path: Path, cause: object) -> StorageError:
    kind = DiskFullError if template == DISK_FULL else StorageError
    return kind(template.format(path=path, cause=cause))
