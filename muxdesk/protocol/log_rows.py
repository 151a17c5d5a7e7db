"""Random access to a log of any size, in flat memory, while it grows.

Lines are counted by line feeds. A *row* is a line or, for a line of more than a kilobyte or
two, a piece of it, so that nobody ever has to hold a whole line. A row ends at each line feed,
and after each aligned kilobyte that has none. That rule needs no context, so the index is just
two running counts per block. The service and its clients count rows alike, by this module.
"""

import copy
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from muxdesk.base.terminal import decode_line, render_line

BLOCK_BYTES = 32 * 1024
_PIECE_BYTES = 1024
_TAIL_BYTES = 32
MAX_ROW_BYTES = 2 * _PIECE_BYTES + _TAIL_BYTES
# A piece does not end inside an escape sequence or a UTF-8 character.
_UNFINISHED = re.compile(
    rb"(?:\x1b(?:\[[0-9;?]*)?|[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})?\Z"
)
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x06\x10-\x1a\x1c-\x1f]")
_DOTTED = bytes(code if 32 <= code < 127 else ord("·") for code in range(256))
_STYLE_CODE = re.compile(rb"\x1b\[[0-9;:]{0,64}m")
_LOOK_BACK_BYTES = 8192
_MOST_CODES = 16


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


class ShownRow(NamedTuple):
    """A row as a client draws it."""

    line: int
    starts_line: bool
    # With its escape codes.
    text: str
    # Those that earlier rows left in force, as far as a short look back can tell.
    style_codes: str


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
    def of_bytes(cls, data: bytes) -> "LogReader":
        reader = cls(lambda offset, count: data[offset : offset + count], lambda: len(data))
        while reader.index_more():
            pass
        return reader

    def frozen(self) -> "LogReader":
        """A reader whose extent stays as it is now, while this one is indexed further."""
        return copy.copy(self)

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


def decode_row(row: Row) -> str:
    """Binary data keeps its ASCII and gets a dot for each other byte, as in a hex dump."""
    try:
        return row.data.decode()
    except UnicodeDecodeError:
        if _NEVER_IN_TEXT.search(row.data):
            return row.data.translate(_DOTTED).decode("latin-1")
        return decode_line(row.data)


def row_text(row: Row) -> str:
    return render_line(decode_row(row))


def shown_rows(reader: LogReader, first: int, stop: int) -> Iterator[tuple[int, ShownRow]]:
    rows = list(reader.rows(first, stop)) if 0 <= first < reader.extent.rows else []
    if not rows:
        return
    start = max(rows[0].offset - _LOOK_BACK_BYTES, 0)
    data = reader.read(start, rows[-1].offset)
    for index, row in enumerate(rows, first):
        end = row.offset - start
        since_reset = data[max(end - _LOOK_BACK_BYTES, 0) : end].rpartition(b"\x1b[0m")[2]
        codes = b"".join(_STYLE_CODE.findall(since_reset)[-_MOST_CODES:]).decode()
        yield index, ShownRow(row.line, row.starts_line, decode_row(row), codes)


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
