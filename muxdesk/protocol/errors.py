"""The failures that a client tells apart from others."""

from muxdesk.base.errors import MuxdeskError


class StorageError(MuxdeskError):
    """Something could not be read or saved. What was stored before is unchanged."""


class DiskFullError(StorageError):
    pass


class NoSessionError(StorageError):
    def __init__(self, session_id: str) -> None:
        super().__init__(f"There is no session {session_id!r}. `muxdesk sessions` lists them.")
        self.session_id = session_id
