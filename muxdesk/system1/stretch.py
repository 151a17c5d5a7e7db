"""Reads the stretch of a log that is being filtered."""

import io
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.outputs import LineRange
from muxdesk.logs.reader import read_bytes
from muxdesk.system1.output import Output
from muxdesk.system1.ranker.cues import is_error_line
from muxdesk.system1.rows import (
    LONG_LINE_BYTES,
    OVERWRITTEN,
    Block,
    Row,
    is_binary,
    only_within,
    read_blocks,
)

_BLOCK_BYTES = 512 * 1024
_PEEK_BYTES, _MOST_PEEKS = 32 * 1024, 128
# Work is counted in bytes, and a row costs as much as several of them.
WORK_ALLOWANCE, _ROW_WORK = 256 * 1024 * 1024, 10
_WINDOWS, _WINDOW_BYTES, _WINDOW_ROWS = 4, 12 * 1024, 120
_END_BYTES, _TAIL_BLOCKS = 2 * _BLOCK_BYTES, 3
# Up to this size a stretch is masked once, and kept.
_KEPT_BYTES = 8 * _BLOCK_BYTES
_ALARM_STEMS, _LATE_ALARMS = (b"rror", b"ERROR", b"FAIL", b"fatal"), 32


class AbandonedError(Exception):
    """Ends a worker thread whose result nobody is waiting for."""


class Stretch:
    """Fixed when it is made, so a log that grows meanwhile reads the same each time."""

    def __init__(
        self, output: Output, abandoned: threading.Event | None = None, masker: Masker | None = None
    ) -> None:
        self.output = output
        self.masker = masker or Masker(enabled=False)
        self._abandoned = abandoned or threading.Event()
        with self._reading():
            end = self._file_size = output.path.stat().st_size
        if output.end_byte is not None:
            end = min(end, output.end_byte)
        self.size = max(0, end - output.start_byte)
        self._total_lines: int | None = None
        self._last_blocks: deque[Block] | None = None
        self._masked_blocks: dict[int, bytes] = {}

    @property
    def total_lines(self) -> int:
        if self._total_lines is None:
            deque(self._chunks(_BLOCK_BYTES), maxlen=0)
        return self._total_lines or 0

    @property
    def last_line(self) -> int:
        return self.output.first_line + self.total_lines - 1

    @cached_property
    def starts_binary(self) -> bool:
        return is_binary(next(self._chunks(_PEEK_BYTES), b""))

    def all_blocks(self) -> Iterator[Block]:
        """Also the lines outside `only_lines`."""
        if self.output.only_lines is not None:
            yield from read_blocks(self._masked_chunks(_BLOCK_BYTES), self.output.first_line)
            return
        last: deque[Block] = deque(maxlen=_TAIL_BLOCKS)
        for block in read_blocks(self._thinned(self._chunks(_BLOCK_BYTES)), self.output.first_line):
            # A copy, which holds none of what readers work out from it.
            last.append(replace(block))
            yield block
        self._last_blocks = last

    def blocks(self) -> Iterator[Block]:
        only = self.output.only_lines
        return self.all_blocks() if only is None else only_within(self.all_blocks(), only)

    def head(self, budget: int, overwritten: bool = False) -> tuple[list[Row], bool]:
        """The first rows, up to and including the one that passes the budget; and if none did."""
        chunks = self._masked_chunks(_PEEK_BYTES)
        # Progress bars can go on for ever without filling a budget.
        gives_up = self.output.only_lines is None and self.size > _PEEK_BYTES * _MOST_PEEKS
        rows = []
        for block in self._blocks(islice(chunks, _MOST_PEEKS if gives_up else None)):
            offsets = range(len(block.numbers))
            for row in map(block.row, offsets) if overwritten else _visible(block, offsets):
                rows.append(row)
                budget -= row.size - bool(row.flags)
                if budget < -1:
                    return rows, False
        return rows, not gives_up

    def tail(self, budget: int) -> list[Row]:
        rows = []
        for block in reversed(self._last_blocks or deque(self.blocks(), maxlen=_TAIL_BLOCKS)):
            for row in _visible(block, range(len(block.numbers))[::-1]):
                rows.append(row)
                budget -= row.size
                if budget < 0:
                    return rows[::-1]
        return rows[::-1]

    @cached_property
    def sample(self) -> list[Row]:
        """Every row of a short stretch. Of a long one, some from its start, middle and end."""
        if self.size <= _WINDOWS * _WINDOW_BYTES or self.output.only_lines is not None:
            return self.head(_WINDOWS * _WINDOW_BYTES, overwritten=True)[0]
        rows: list[Row] = []
        for window in range(_WINDOWS):
            start = (self.size - _WINDOW_BYTES) * window // (_WINDOWS - 1)
            data = self.read(start, _WINDOW_BYTES)
            for block in read_blocks([data[data.find(b"\n") + 1 :] if start else data]):
                offsets = range(len(block.numbers))
                is_last = window == _WINDOWS - 1
                rows += map(
                    block.row, offsets[-_WINDOW_ROWS:] if is_last else offsets[:_WINDOW_ROWS]
                )
        return rows

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        part = replace(self.output, start_byte=self.output.start_byte + start, first_bytes=b"")
        size = self.size if size is None else size
        return next(
            Stretch(part, self._abandoned, self.masker)._masked_chunks(
                min(size, self.size - start)
            ),
            b"",
        )

    def texts_of(self, ranges: Sequence[LineRange], most_bytes: int) -> dict[LineRange, bytes]:
        """The raw lines of each range that is no larger than this. The ranges are in order."""
        found: dict[LineRange, bytes] = {}
        waiting = deque(ranges)
        number, text = self.output.first_line, b""
        size = _BLOCK_BYTES if self.size <= _KEPT_BYTES else _PEEK_BYTES
        for at, chunk in enumerate(chain(self._chunks(size), [b"\n"]) if waiting else ()):
            last = number + chunk.count(b"\n")
            is_read = waiting[0][0] <= last and at * size < self.size
            lines = (self._masked(chunk, at * size) if is_read else b"").split(b"\n")
            while waiting and waiting[0][0] <= last:
                low, high = waiting[0]
                text += b"\n".join(lines[max(0, low - number) : high - number + 1])
                if high >= last and len(text) <= most_bytes:
                    break
                if len(text) <= most_bytes:
                    found[low, high] = text
                waiting.popleft()
                text = b""
            if not waiting:
                break
            number = last
        return found

    def _blocks(self, chunks: Iterable[bytes | int]) -> Iterator[Block]:
        blocks = read_blocks(chunks, self.output.first_line)
        only = self.output.only_lines
        return blocks if only is None else only_within(blocks, only)

    def _thinned(self, chunks: Iterator[bytes]) -> Iterator[bytes | int]:
        """Past an allowance of work, only the end and some chunks that mention errors are read."""
        work, position, alarms_left = 0, 0, _LATE_ALARMS
        for chunk in chunks:
            position += len(chunk)
            if work < WORK_ALLOWANCE or position > self.size - _END_BYTES:
                redraws = chunk.count(b"\r") - chunk.count(b"\r\n") if b"\r" in chunk else 0
                work += len(chunk) + _ROW_WORK * (chunk.count(b"\n") + 8 * redraws)
                yield self._masked(chunk, position - len(chunk))
            elif alarms_left and any(stem in chunk for stem in _ALARM_STEMS):
                alarms_left -= 1
                yield self._masked(chunk, position - len(chunk))
            else:
                yield chunk.count(b"\n")

    def _masked_chunks(self, size: int) -> Iterator[bytes]:
        return (self._masked(chunk, n * size) for n, chunk in enumerate(self._chunks(size)))

    def _masked(self, chunk: bytes, position: int) -> bytes:
        """Before anything is cut. The short lines of a large log wait until they are chosen."""
        if not self.masker.enabled:
            return chunk
        block, rest = divmod(position, _BLOCK_BYTES)
        if self.size > _KEPT_BYTES or rest or len(chunk) < min(_BLOCK_BYTES, self.size - position):
            return self._read_masked(chunk, position)
        if block not in self._masked_blocks:
            self._masked_blocks[block] = self._read_masked(chunk, position)
        return self._masked_blocks[block]

    def _read_masked(self, chunk: bytes, position: int) -> bytes:
        path, start = self.output.path, self.output.start_byte + position

        def read_at(offset: int, count: int) -> bytes:
            # Most logs are one chunk, and have nothing around it.
            if len(chunk) == self._file_size:
                return chunk[offset : offset + count]
            return read_bytes(path, offset, offset + count)

        return self.masker.read(
            read_at,
            start,
            start + len(chunk),
            spare_lines_under=LONG_LINE_BYTES if self.size > _BLOCK_BYTES else 0,
        )

    def _chunks(self, size: int) -> Iterator[bytes]:
        left, line_feeds, ends_line = self.size, 0, True
        known = self.output.first_bytes
        is_known = len(known) >= self.size
        with (
            self._reading(),
            io.BytesIO(known) if is_known else self.output.path.open("rb") as file,
        ):
            file.seek(0 if is_known else self.output.start_byte)
            while chunk := file.read(min(left, size)):
                if self._abandoned.is_set():
                    raise AbandonedError
                left -= len(chunk)
                line_feeds += chunk.count(b"\n")
                ends_line = chunk.endswith(b"\n")
                yield chunk
        self._total_lines = line_feeds + (not ends_line)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MuxdeskError(
                f"Cannot read the log {self.output.path}: {error.strerror}. "
                "Run the command again to get its output."
            ) from error


def _visible(block: Block, offsets: range) -> Iterator[Row]:
    """What a terminal would leave on the screen, and any error that it would have drawn over."""
    for offset in offsets:
        row = block.row(offset)
        if not row.flags & OVERWRITTEN or is_error_line(row.text):
            yield row
