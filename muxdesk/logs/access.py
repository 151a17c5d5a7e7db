"""Reading logs from the service's loop: small pieces at once, the rest in a thread."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.logs.reader import LogReader, read_bytes
from muxdesk.logs.search import Matcher, matching_rows

T = TypeVar("T")

SEARCH_SECS = 10.0
_STEP_ROWS = 5000
_STEP_SECS = 5.0
# An index is worth keeping, with its open file, only for a log this large.
_LARGE_BYTES = 4 << 20
_KEPT_INDEXES = 2
_GIL_SECS = 0.002


def last_lines(path: Path, size: int, most_bytes: int, masker: Masker | None = None) -> list[str]:
    """The end of a log, rendered and masked. A line is cut only if it alone is too long."""
    start = max(size - most_bytes - 1, 0)
    data = (masker or Masker()).read(
        lambda at, count: read_bytes(path, at, at + count), start, size
    )
    lines = data.removesuffix(b"\n").split(b"\n") if data else []
    if size > most_bytes and len(lines) > 1:
        del lines[0]
    elif size > most_bytes and lines:
        lines[0] = "…".encode() + lines[0].lstrip(bytes(range(0x80, 0xC0)))
    return [render_line(decode_line(line)) for line in lines]


def whole_characters(data: bytes) -> bytes:
    """Without a UTF-8 character that is cut off at the end."""
    for back, byte in enumerate(reversed(data[-3:]), start=1):
        if byte < 0x80:
            break
        if byte >= 0xC0:
            needed = 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
            return data[:-back] if back < needed else data
    return data


class OpenLog:
    """One piece of work on a log, in a thread."""

    def __init__(self, reader: LogReader, indexing: threading.Lock) -> None:
        self.reader = reader
        self.abandoned = False
        self._indexing = indexing
        self._rested = time.monotonic()

    def index(self, until: Callable[[], bool] = lambda: False) -> None:
        """As far as the log goes now, or `until` says that it is enough."""
        size = self.reader.current_size()
        with self._indexing:
            while self.reader.extent.size < size and not until() and self.reader.index_more():
                self._pause()

    def line_start(self, line: int) -> int:
        return self.reader.offset_of_row(self.reader.row_of_line(line))

    def search(self, matcher: Matcher, rows: range) -> Iterator[tuple[list[int], int]]:
        """In steps: the rows that match, and the row up to which the search has come."""
        for start in range(rows.start, rows.stop, _STEP_ROWS):
            step = range(start, min(start + _STEP_ROWS, rows.stop))
            yield self._search_step(matcher, step), step.stop

    def _search_step(self, matcher: Matcher, rows: range) -> list[int]:
        deadline = time.thread_time() + _STEP_SECS

        def pause() -> None:
            if self._pause() and time.thread_time() > deadline:
                raise MuxdeskError("This pattern takes too long on this log. Use a simpler one.")

        return list(matching_rows(self.reader, matcher, rows, pause))

    def _pause(self) -> bool:
        """Now and then, let the window's thread have the GIL. True if it did."""
        if self.abandoned:
            raise MuxdeskError("Stopped.")
        if time.monotonic() - self._rested < _GIL_SECS:
            return False
        time.sleep(0)
        self._rested = time.monotonic()
        return True


class LogAccess:
    """Keeps the indexes of the last few large logs, so that their next page comes at once."""

    def __init__(self) -> None:
        self._kept: dict[Path, tuple[LogReader, threading.Lock]] = {}

    async def work_on(self, path: Path, work: Callable[[OpenLog], T]) -> T:
        opened = self._kept.pop(path, None) or (LogReader.open(path), threading.Lock())
        if opened[0].current_size() >= _LARGE_BYTES:
            self._kept = dict([*self._kept.items(), (path, opened)][-_KEPT_INDEXES:])
        log = OpenLog(*opened)
        try:
            return await asyncio.to_thread(work, log)
        finally:
            log.abandoned = True

    def close(self) -> None:
        self._kept.clear()
