"""One bounded page of a log's numbered lines. It blocks."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import Query
from muxdesk.base.records import record
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.logs import access as log_access
from muxdesk.logs.access import OpenLog, whole_characters

# Among other lines, a long one is cut to this. Read alone, it gets the whole page.
LINE_BYTES = 4096
# Up to this size a log is indexed whole, so that a page can say how many lines there are.
_COUNTED_BYTES = 32 << 20
_FOOTER_BYTES = 160
_MARKERS_BYTES = 160


@record
class PageRequest:
    # Negative lines count from the end.
    start_line: int
    end_line: int | None
    offset: int
    query: Query | None
    budget: int
    masker: Masker
    # How many lines to show before and after each match.
    context_lines: int = 0


@record
class LogPage:
    text: str
    lines: tuple[int, ...] = ()


def read_page(request: PageRequest, log: OpenLog) -> LogPage:
    reader, size = log.reader, log.reader.current_size()
    if request.query or min(request.start_line, request.end_line or 0) < 0:
        log.index()
    else:
        # No page holds more lines than bytes.
        needed = min(request.end_line or size, request.start_line + request.budget)
        needed = max(needed, request.start_line)
        log.index(lambda: reader.extent.lines > needed and reader.extent.size >= _COUNTED_BYTES)
    extent = reader.extent
    if extent.lines == 0:
        return LogPage("The log is empty.")
    first = max(1, _counted(request.start_line, extent.lines))
    last = min(extent.lines, _counted(request.end_line or -1, extent.lines))
    if first > extent.lines:
        raise MuxdeskError(f"There is no line {first}: the log ends at line {extent.lines}.")
    if last < first:
        raise MuxdeskError(f"end_line {request.end_line} is before start_line {first}.")
    total = f"{'' if extent.size >= size else 'at least '}{extent.lines}"
    return _Pager(request, log, first, last).page(total)


def _counted(line: int, total: int) -> int:
    return line if line > 0 else total + line + 1


class _Pager:
    def __init__(self, request: PageRequest, log: OpenLog, first: int, last: int) -> None:
        self._request, self._log, self._first, self._last = request, log, first, last
        self._room = request.budget - _FOOTER_BYTES
        self._shown_to = 0
        self._matched: set[int] = set()
        # The line, and the offset in it, at which the next page starts.
        self._next: tuple[int, int] | None = None

    def page(self, total: str) -> LogPage:
        request = self._request
        start, end = self._bounds(self._first)
        if request.offset and request.offset >= end - start:
            raise MuxdeskError(f"Line {self._first} has only {end - start} bytes.")
        alone = request.query is None and (self._first == self._last or request.offset > 0)
        most = self._room - _MARKERS_BYTES
        texts: list[str] = []
        lines: list[int] = []
        for line, offset in (
            self._in_context(request.query) if request.query else self._every_line()
        ):
            text = self._entry(line, offset, most if alone and not lines else min(most, LINE_BYTES))
            self._room -= len(text.encode()) + 1
            if self._room < 0:
                self._next = line, offset
                break
            texts.append(text)
            lines.append(line)
        return LogPage("\n".join([*texts, self._footer(lines, total)]), tuple(lines))

    def _footer(self, lines: list[int], total: str) -> str:
        reached = self._next[0] - (self._next[1] == 0) if self._next else self._last
        scope = f"{self._first}-{reached} of {total}"
        told = (
            f"{len(self._matched.intersection(lines))} matching among lines"
            if self._request.query
            else "Lines"
        )
        if self._next is None:
            return f"[{told} {scope}]"
        line, offset = self._next
        return (
            f"[{told} {scope}. Go on with start_line={line}{f', offset={offset}' * (offset > 0)}]"
        )

    def _every_line(self) -> Iterator[tuple[int, int]]:
        yield self._first, self._request.offset
        yield from ((line, 0) for line in range(self._first + 1, self._last + 1))

    def _in_context(self, query: Query) -> Iterator[tuple[int, int]]:
        around, previous = self._request.context_lines, None
        for line, offset in self._matches(query):
            self._matched.add(line)
            after = range(previous + 1, min(line, previous + around + 1)) if previous else range(0)
            before = range(max(self._first, after.stop, line - around), line)
            yield from ((each, 0) for each in chain(after, before))
            yield line, offset
            previous = line
        if previous:
            last = min(self._last, previous + around)
            yield from ((each, 0) for each in range(previous + 1, last + 1))

    def _matches(self, query: Query) -> Iterator[tuple[int, int]]:
        """A long line is shown from each piece of it that matches."""
        log, reader = self._log, self._log.reader
        deadline = time.monotonic() + log_access.SEARCH_SECS
        rows = range(reader.row_of_line(self._first), reader.row_of_line(self._last + 1))
        wanted = log.line_start(self._first) + self._request.offset
        rows = rows[bisect_right(rows, wanted, key=reader.offset_of_row) - 1 :]
        for found, reached in log.search(query, rows):
            for row in map(reader.row, found):
                if row.offset + len(row.data) >= self._shown_to:
                    start, end = self._bounds(row.line)
                    yield row.line, 0 if end - start <= LINE_BYTES else row.offset - start
            if reached < rows.stop and time.monotonic() > deadline:
                row = reader.row(reached)
                self._next = row.line, row.offset - log.line_start(row.line)
                return

    def _bounds(self, line: int) -> tuple[int, int]:
        """Without the line feed."""
        start, end = self._log.line_start(line), self._log.line_start(line + 1)
        return start, end - (self._log.reader.read(end - 1, end) == b"\n")

    def _entry(self, line: int, offset: int, most_bytes: int) -> str:
        start, end = self._bounds(line)
        reader, masker = self._log.reader, self._request.masker
        data = reader.read(start + offset, min(end, start + offset + most_bytes))
        while True:
            if start + offset + len(data) < end:
                data = whole_characters(data)
            shown = masker.read(reader.read_at, start + offset, start + offset + len(data))
            text = render_line(decode_line(shown))
            # A stray byte becomes a character of two or three, and a mask may be longer too.
            if len(text.encode()) <= most_bytes:
                break
            data = data[: len(data) // 2]
        reached = offset + len(data)
        self._shown_to = start + reached + (start + reached == end)
        if offset:
            text = f"[from offset {offset}] {text}"
        if start + reached < end:
            text += f" [{end - start - reached} more bytes: start_line={line}, offset={reached}]"
        return f"{line}| {text}"
