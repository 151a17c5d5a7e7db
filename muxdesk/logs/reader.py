"""Reading and writing a log's file."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import write_atomically
from muxdesk.protocol.log_rows import LogReader

T = TypeVar("T")


def read_bytes(path: Path, start: int, end: int) -> bytes:
    """Nothing if the log was deleted."""
    with suppress(OSError), path.open("rb", buffering=0) as log:
        log.seek(max(start, 0))
        return log.read(end - max(start, 0))
    return b""


def open_log(path: Path) -> LogReader:
    """The file is open only during a read, so a kept index holds no deleted log on the disk."""

    def use(action: Callable[[int], T]) -> T:
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                return action(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise MuxdeskError(f"Cannot read {path}: {error.strerror}.") from error

    return LogReader(
        lambda offset, count: use(lambda descriptor: os.pread(descriptor, count, offset)),
        lambda: use(os.fstat).st_size,
    )


def write_log(path: Path, text: str) -> None:
    """Saves a tool's text as a log."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, f"{text.removesuffix(chr(10))}\n".encode(errors="replace"))
    except OSError as error:
        raise MuxdeskError(
            f"The call finished, but its output could not be saved in {path.parent}: "
            f"{error.strerror}."
        ) from error
