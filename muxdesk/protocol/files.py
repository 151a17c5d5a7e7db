"""Files that cross between the service's machine and the client's: attachments and exports."""

import stat
from collections.abc import Awaitable, Callable
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record

MAX_FILE_BYTES = 50 * 1024 * 1024
START_BYTES = 8192
# A file of any size crosses in pieces, through a coroutine function of the client's.
PIECE_BYTES = 1 << 20
Sink = Callable[[bytes], Awaitable[object]]
# Gives at most so many bytes, and none at the end.
Source = Callable[[int], Awaitable[bytes]]


@record
class FileContent:
    name: str
    size: int
    # Of a file that is too large, only the start, which tells its kind.
    data: bytes


def read_file(path: Path, name: str = "") -> FileContent:
    name = (name or path.name).encode(errors="replace").decode()
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise MuxdeskError(
                f"{name} is a folder. Attach the files in it, or make it this chat's folder."
            )
        if not stat.S_ISREG(status.st_mode):
            raise MuxdeskError(f"{name} is not an ordinary file, so it cannot be attached.")
        with path.open("rb") as file:
            data = file.read(START_BYTES if status.st_size > MAX_FILE_BYTES else MAX_FILE_BYTES)
    except OSError as error:
        raise MuxdeskError(f"Cannot read {name}: {error.strerror}.") from error
    return FileContent(name, max(status.st_size, len(data)), data)
