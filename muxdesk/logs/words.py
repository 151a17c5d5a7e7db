"""Finds the lines of a log that hold all the words of a query, in any order and case."""

import time
from collections.abc import Callable

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.logs.access import OpenLog
from muxdesk.logs.search import MAX_QUERY_CHARS

_EXCERPT_CHARS, _BEFORE_CHARS = 200, 60


@record
class Hit:
    line: int
    text: str


class Words:
    def __init__(self, query: str) -> None:
        if not query.strip() or len(query) > MAX_QUERY_CHARS:
            raise MuxdeskError(f"Search for words of at most {MAX_QUERY_CHARS:,} characters.")
        self._words = query.lower().split()

    def may_match(self, lines: str) -> bool:
        lower = lines.lower()
        return all(word in lower for word in self._words)

    def matches(self, text: str, before: int) -> bool:
        return self.may_match(text) and text.lower().find(self._words[0]) <= before

    def excerpt(self, line: str) -> str:
        """The line, or the part of a long one where the words begin."""
        line = line.strip()
        if len(line) <= _EXCERPT_CHARS:
            return line
        start = max(0, min(line.lower().find(word) for word in self._words) - _BEFORE_CHARS)
        end = start + _EXCERPT_CHARS
        return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))

    def in_text(self, text: str, most: int) -> list[Hit]:
        lines = enumerate(text.split("\n") if self.may_match(text) else (), 1)
        return [Hit(at, self.excerpt(line)) for at, line in lines if self.may_match(line)][:most]

    def in_log(
        self, most: int, deadline: float, masker: Masker | None = None
    ) -> Callable[[OpenLog], list[Hit]]:
        """Work for `LogAccess`. It gives up at the deadline, which is on the monotonic clock."""

        def work(log: OpenLog) -> list[Hit]:
            log.index(until=lambda: time.monotonic() > deadline)
            reader, hits = log.reader, dict[int, Hit]()
            for found, _ in log.search(self, range(reader.extent.rows)):
                for row in map(reader.row, found[:most]):
                    end = row.offset + len(row.data)
                    data = masker.read(reader.read_at, row.offset, end) if masker else row.data
                    hit = Hit(row.line, self.excerpt(render_line(decode_line(data))))
                    hits.setdefault(row.line, hit)
                if len(hits) >= most or time.monotonic() > deadline:
                    break
            return list(hits.values())[:most]

        return work
