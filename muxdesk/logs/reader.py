"""Random access to a log of any size, in flat memory, while it grows.

Lines are counted by line feeds. A *row* is a line or, for a line of more than a kilobyte or
two, a piece of it, so that nobody ever has to hold a whole line. A row ends at each line feed,
and after each aligned kilobyte that has none. That rule needs no context, so the index is just
two running counts per block.
"""

import os
import re
import weakref
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from muxdesk.base.errors import MuxdeskError

BLOCK_BYTES = 32 * 1024
_PIECE_BYTES = 1024
_TAIL_BYTES = 32
MAX_ROW_BYTES = 2 * _PIECE_BYTES + _TAIL_BYTES
# A piece does not end inside an escape sequence or a UTF-8 character.
_UNFINISHED = re.compile(
    rb"(?:\x1b(?:\[[0-9;?]*)?|[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})?\Z"
)


def read_bytes(path: Path, start: int, end: int) -> bytes:
    """Nothing if the log was deleted."""
    with suppress(OSError), path.open("rb", buffering=0) as log:
        log.seek(max(start, 0))
        return log.read(end - max(start, 0))
    return b""


class Extent(NamedTuple):
    """How much of the log is indexed. Every answer is about that much."""

    size: int = 0
    lines: int = 0
    rows: int = 0


class Row(NamedTuple):
    # 1-based.
    line: int
    offset: int
    # Without the line feed.
    data: bytes
    starts_line: bool
    ends_line: bool


class _Breaks(NamedTuple):
    """For each row that ends in one block: where the next starts, and the line feeds so far."""

    offsets: list[int]
    feeds: list[int]


class LogReader:
    """One thread at a time may call `index_more`, while any others read."""

    def __init__(self, read: Callable[[int, int], bytes], size: Callable[[], int]) -> None:
        self.read_at = read
        self.current_size = size
        self.extent = Extent()
        # Line feeds and row ends before each block.
        self._feeds = array("q", [0])
        self._ends = array("q", [0])
        self._breaks = lru_cache(maxsize=8)(lambda *place: _find_breaks(read, *place))

    @classmethod
    def open(cls, path: Path) -> "LogReader":
        """The file stays open as long as the reader lives, so no thread loses it in mid-read."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_CLOEXEC)
        except OSError as error:
            raise MuxdeskError(f"Cannot read {path}: {error.strerror}.") from error

        def read(offset: int, count: int) -> bytes:
            try:
                return os.pread(descriptor, count, offset)
            except OSError as error:
                raise MuxdeskError(f"Cannot read {path}: {error.strerror}.") from error

        weakref.finalize(read, os.close, descriptor)
        return cls(read, lambda: os.fstat(descriptor).st_size)

    @classmethod
    def of_bytes(cls, data: bytes) -> "LogReader":
        reader = cls(lambda offset, count: data[offset : offset + count], lambda: len(data))
        while reader.index_more():
            pass
        return reader

    def index_more(self) -> bool:
        """Index up to one more block. False when there was nothing new."""
        start = (len(self._feeds) - 1) * BLOCK_BYTES
        data = self.read_at(start, BLOCK_BYTES)
        if start + len(data) <= self.extent.size:
            return False
        found = data.count(b"\n")
        feeds = self._feeds[-1] + found
        ends = self._ends[-1] + found + len(_unbroken_pieces(data))
        if len(data) == BLOCK_BYTES:
            # In this order, a reader that finds the block in `_ends` finds it in both.
            self._feeds.append(feeds)
            self._ends.append(ends)
        unfinished = not data.endswith(b"\n")
        self.extent = Extent(start + len(data), feeds + unfinished, ends + unfinished)
        return True

    def read(self, start: int, end: int) -> bytes:
        start = max(start, 0)
        return self.read_at(start, max(min(end, self.extent.size) - start, 0))

    def row(self, index: int) -> Row:
        if (found := next(self.rows(index, index + 1), None)) is None:
            raise IndexError(f"The log has no row {index}")
        return found

    def rows(self, first: int, stop: int) -> Iterator[Row]:
        extent = self.extent
        start, feeds = self._row_start(first, extent)
        starts_line = first == 0 or self._row_start(first - 1, extent)[1] < feeds
        window_start, window = start, b""
        for index in range(first, min(stop, extent.rows)):
            end, feeds_after = self._row_start(index + 1, extent)
            if end > window_start + len(window):
                wanted = min(BLOCK_BYTES, (stop - index) * MAX_ROW_BYTES)
                window_start, window = start, self.read_at(start, wanted)
            fed = feeds_after > feeds
            data = window[start - window_start : end - window_start - fed]
            yield Row(feeds + 1, start, data, starts_line, fed or index == extent.rows - 1)
            start, feeds, starts_line = end, feeds_after, fed

    def row_of_line(self, line: int) -> int:
        """The line's first row, or the number of rows if the log is not that long."""
        extent = self.extent
        if line <= 1:
            return 0
        if line > extent.lines:
            return extent.rows
        block = bisect_left(self._feeds, line - 1) - 1
        within = bisect_left(self._block(block, extent).feeds, line - 1)
        return self._ends[block] + within + 1

    def offset_of_row(self, index: int) -> int:
        return self._row_start(index, self.extent)[0]

    def block_of_row(self, index: int) -> int:
        """The block in which the row ends."""
        last = max(self.extent.size - 1, 0) // BLOCK_BYTES
        return min(bisect_right(self._ends, index) - 1, last)

    def rows_of_block(self, block: int) -> range:
        extent = self.extent
        is_last = (block + 1) * BLOCK_BYTES >= extent.size
        return range(self._ends[block], extent.rows if is_last else self._ends[block + 1])

    def _row_start(self, index: int, extent: Extent) -> tuple[int, int]:
        """The row's offset and the line feeds before it."""
        if index <= 0:
            return 0, 0
        block = bisect_left(self._ends, index) - 1
        breaks = self._block(block, extent)
        within = index - self._ends[block] - 1
        if within >= len(breaks.offsets):
            return extent.size, max(extent.lines - 1, 0)
        return breaks.offsets[within], breaks.feeds[within]

    def _block(self, block: int, extent: Extent) -> _Breaks:
        start = block * BLOCK_BYTES
        count = max(min(BLOCK_BYTES, extent.size - start), 0)
        return self._breaks(start, count, self._feeds[block])


def _unbroken_pieces(block: bytes) -> list[int]:
    """The ends of the whole pieces that hold no line feed."""
    ends = range(_PIECE_BYTES, len(block) + 1, _PIECE_BYTES)
    return [end for end in ends if block.find(b"\n", end - _PIECE_BYTES, end) < 0]


def _find_breaks(read: Callable[[int, int], bytes], start: int, count: int, feeds: int) -> _Breaks:
    data = read(start, count)
    lengths = [len(line) + 1 for line in data.split(b"\n")[:-1]]
    offsets = list(accumulate(lengths, initial=start))[1:]
    counts = list(range(feeds + 1, feeds + 1 + len(offsets)))
    for end in _unbroken_pieces(data):
        unfinished = _UNFINISHED.search(data, end - _TAIL_BYTES, end)
        offset = start + (unfinished.start() if unfinished else end)
        place = bisect_left(offsets, offset)
        offsets.insert(place, offset)
        counts.insert(place, counts[place - 1] if place else feeds)
    return _Breaks(offsets, counts)
