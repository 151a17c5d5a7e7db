"""Logs of any size for a client to show, search and copy. The work is done in threads."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.parts import Attachment
from muxdesk.logs.access import LogAccess, OpenLog, work_on_text
from muxdesk.logs.reader import open_log
from muxdesk.logs.search import Matcher, next_match
from muxdesk.protocol.files import PIECE_BYTES, Sink
from muxdesk.protocol.log_rows import LogReader, Row, row_text, shown_rows
from muxdesk.protocol.logs import (
    ErrorSearch,
    Excerpt,
    LogOrText,
    LogPart,
    LogSearch,
    RowRange,
    StoredLog,
)

T = TypeVar("T")

_KEPT_INDEXES = 4
# This much is indexed before the first answer. The rest is done in the background.
_INDEX_AT_ONCE_BYTES = 8 << 20
_COUNT_SECS = 0.25
_MAX_COPY_BYTES = 16 << 20
_MAX_ATTACHMENT_BYTES = 256 << 10


class Logs:
    """No call depends on an earlier one, so a client can go on after the service has restarted."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._access = LogAccess(_KEPT_INDEXES, least_bytes=0)
        self._paths: dict[str, Path] = {}
        self._indexers: dict[Path, asyncio.Task[None]] = {}

    async def read(
        self,
        log: StoredLog,
        rows: tuple[RowRange, ...] = (),
        lines: tuple[int, ...] = (),
        tail: int = 0,
    ) -> LogPart | None:
        """How far the log goes, these rows, and where these lines start. None if it is gone.

        If it goes further than the client knows, its last `tail` rows come too.
        """
        try:
            path = await self._path_of(log)
        except MuxdeskError:
            return None
        at_once = 0 if path in self._indexers else _INDEX_AT_ONCE_BYTES

        def read(opened: OpenLog) -> LogPart:
            size = max(opened.reader.extent.size + at_once, log.extent.size)
            opened.index(until=lambda: opened.reader.extent.size >= size)
            reader = opened.reader.frozen()
            end = reader.extent.rows
            wanted = (
                (*rows, (max(end - tail, 0), end)) if tail and reader.extent != log.extent else rows
            )
            shown = dict(each for first, stop in wanted for each in shown_rows(reader, first, stop))
            starts = {n: reader.row_of_line(n) for n in lines if n <= reader.extent.lines}
            return LogPart(path, reader.current_size(), reader.extent, shown, starts)

        part = await self._access.work_on(path, read)
        if part.extent.size < part.file_size and path not in self._indexers:
            self._indexers[path] = asyncio.create_task(self._index(path))
        return part

    async def count(
        self, log: LogOrText, search: LogSearch, rows: RowRange, most: int
    ) -> tuple[list[int], int]:
        """The rows that match, and the row that a moment's search has reached. Ask on from it."""

        def count(opened: OpenLog) -> tuple[list[int], int]:
            matcher, deadline = _matcher(search), time.monotonic() + _COUNT_SECS
            found: list[int] = []
            for more, reached in opened.search(matcher, range(*rows)):
                found += more
                if len(found) >= most or time.monotonic() > deadline:
                    return found[:most], reached
            return found, rows[1]

        return await self._work_on(log, count)

    async def next_match(
        self, log: LogOrText, search: LogSearch | ErrorSearch, start: int, step: int
    ) -> int | None:
        """The first row from `start` on, or back with a step of -1, going round the log's end."""
        return await self._work_on(
            log,
            lambda opened: next_match(opened.reader, _matcher(search), start, step, opened.pause),
        )

    async def copy(self, log: LogOrText, excerpt: Excerpt) -> str:
        """The text as it is shown."""
        refusal = "That is more than 16 MiB. Select less, or save the log to a file."

        def pieces(opened: OpenLog) -> Iterator[str]:
            (first_row, first_column), (last_row, last_column) = excerpt.start, excerpt.end
            for index, row in _rows_of(opened, excerpt, _MAX_COPY_BYTES, refusal):
                first = first_column if index == first_row else 0
                last = last_column if index == last_row else None
                yield row_text(row)[first:last] + "\n" * (row.ends_line and index < last_row)

        return await self._work_on(log, lambda opened: "".join(pieces(opened)))

    async def attachment(self, log: StoredLog, excerpt: Excerpt) -> Attachment:
        """Whole lines with their numbers, so that the model can ask for their neighbours."""
        refusal = "That is more than 256 KiB, too much for a message. Select less."

        def gather(opened: OpenLog) -> dict[int, str]:
            lines: dict[int, str] = {}
            for _, row in _rows_of(opened, excerpt, _MAX_ATTACHMENT_BYTES, refusal):
                before = lines.get(row.line, "" if row.starts_line else "…")
                lines[row.line] = before + row_text(row)
            return lines

        if not (lines := await self._work_on(log, gather)):
            raise MuxdeskError("Select some lines first. Open a gap to select the lines in it.")
        first, last = min(lines), max(lines)
        where = f"Line {first}" if first == last else f"Lines {first}–{last}"
        text = "\n".join(f"{number}| {text}" for number, text in lines.items())
        return Attachment(f"{where} of {log.log_id}", text)

    async def send(self, log: LogOrText, sink: Sink) -> None:
        """Every byte as it was written, up to the log's present end."""
        if isinstance(log, bytes):
            reader = await asyncio.to_thread(LogReader.of_bytes, log)
        else:
            reader = open_log(await self._path_of(log))
        for offset in range(0, reader.current_size(), PIECE_BYTES):
            await sink(await asyncio.to_thread(reader.read_at, offset, PIECE_BYTES))

    def forget(self, path: Path) -> None:
        """For a file that has been rewritten, which a log never is."""
        self._access.forget(path)

    async def _path_of(self, log: StoredLog) -> Path:
        if log.is_file:
            if not Path(log.log_id).is_file():
                raise MuxdeskError(f"There is no file {log.log_id}.")
            return Path(log.log_id)
        path = self._paths.get(log.log_id)
        if path is None or not path.exists():
            path = await asyncio.to_thread(self._home.find_log, log.log_id)
            self._paths[log.log_id] = path
        return path

    async def _work_on(self, log: LogOrText, work: Callable[[OpenLog], T]) -> T:
        if isinstance(log, bytes):
            return await work_on_text(log, work)

        def index_and_work(opened: OpenLog) -> T:
            size = max(log.extent.size, _INDEX_AT_ONCE_BYTES)
            opened.index(until=lambda: opened.reader.extent.size >= size)
            return work(opened)

        return await self._access.work_on(await self._path_of(log), index_and_work)

    async def _index(self, path: Path) -> None:
        # The next read reports a log that cannot be read.
        with suppress(MuxdeskError):
            await self._access.work_on(path, OpenLog.index)
        del self._indexers[path]


class _ErrorLines:
    def __init__(self) -> None:
        # Importing it compiles the ranker's patterns, so the searching thread does that.
        from muxdesk.system1.ranker import cues

        self._cues = cues

    def may_match(self, lines: str) -> bool:
        return self._cues.may_hold_error(lines)

    def matches(self, text: str, before: int) -> bool:
        return self._cues.is_error_line(text[: before + 1])


def _matcher(search: LogSearch | ErrorSearch) -> Matcher:
    return _ErrorLines() if isinstance(search, ErrorSearch) else search.query()


def _rows_of(
    opened: OpenLog, excerpt: Excerpt, most_bytes: int, refusal: str
) -> Iterator[tuple[int, Row]]:
    offset = opened.reader.offset_of_row
    if sum(offset(stop) - offset(first) for first, stop in excerpt.stretches) > most_bytes:
        raise MuxdeskError(refusal)
    for first, stop in excerpt.stretches:
        for index, row in enumerate(opened.reader.rows(first, stop), first):
            opened.pause()
            yield index, row
