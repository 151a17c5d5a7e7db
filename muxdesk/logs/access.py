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
from muxdesk.logs.reader import open_log, read_bytes
from muxdesk.logs.search import Matcher, matching_rows
from muxdesk.protocol.log_rows import LogReader

T = TypeVar("T")

SEARCH_SECS = 10.0
_STEP_ROWS = 5000
_STEP_SECS = 5.0
# A smaller log is indexed again in a few milliseconds.
_LARGE_BYTES = 4 << 20
_KEPT_INDEXES = 2
# Python hands the GIL over only after 5 ms of waiting, and each short read starts that wait
# again. A real sleep after every slice lets the service's loop in at once.
_SLICE_SECS = 0.002
_SLEEP_SECS = 0.0001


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

    async def run(self, work: Callable[["OpenLog"], T]) -> T:
        """Cancelling this ends the work at its next pause."""
        try:
            return await asyncio.to_thread(work, self)
        finally:
            self.abandoned = True

    def index(self, until: Callable[[], bool] = lambda: False) -> None:
        """As far as the log goes now, or `until` says that it is enough."""
        size = self.reader.current_size()
        while self.reader.extent.size < size and not until():
            with self._indexing:
                if not self.reader.index_more():
                    return
            self.pause()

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
            if self.pause() and time.thread_time() > deadline:
                raise MuxdeskError("This pattern takes too long on this log. Use a simpler one.")

        return list(matching_rows(self.reader, matcher, rows, pause))

    def pause(self) -> bool:
        """Now and then, let other threads have the GIL. True if it did."""
        if self.abandoned:
            raise MuxdeskError("Stopped.")
        if time.monotonic() - self._rested < _SLICE_SECS:
            return False
        time.sleep(_SLEEP_SECS)
        self._rested = time.monotonic()
        return True


async def work_on_text(text: bytes, work: Callable[[OpenLog], T]) -> T:
    reader = await asyncio.to_thread(LogReader.of_bytes, text)
    return await OpenLog(reader, threading.Lock()).run(work)


class LogAccess:
    """Keeps the indexes of the last few large logs, so that their next page comes at once."""

    def __init__(self, most: int = _KEPT_INDEXES, least_bytes: int = _LARGE_BYTES) -> None:
        self._most, self._least_bytes = most, least_bytes
        self._kept: dict[Path, tuple[LogReader, threading.Lock]] = {}

    async def work_on(self, path: Path, work: Callable[[OpenLog], T]) -> T:
        fresh = open_log(path), threading.Lock()
        opened = self._kept.pop(path, fresh)
        size = opened[0].current_size()
        if size < opened[0].extent.size:
            # The file was cut short, so the index no longer describes it.
            opened = fresh
        if size >= self._least_bytes:
            self._kept = dict([*self._kept.items(), (path, opened)][-self._most :])
        return await OpenLog(*opened).run(work)

    def forget(self, path: Path) -> None:
        self._kept.pop(path, None)

    def close(self) -> None:
        self._kept.clear()
