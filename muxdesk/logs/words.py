"""Finds the lines of a log that hold the words of a query, in any order and case."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import MAX_QUERY_CHARS
from muxdesk.base.records import record
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.terminal import decode_line, render_line

if TYPE_CHECKING:
    from muxdesk.logs.access import OpenLog

_EXCERPT_CHARS, _BEFORE_CHARS = 200, 60
_MOST_WORDS, _LEAST_STEM = 16, 4
# What a question or a regular expression puts around its words.
_AROUND_WORDS = re.compile(r"""\\[bswdBSWD][*+]?|\.[*+]|[\s|,;"`()\[\]^?\\]""")
_ENDING = re.compile(r"(?:ing|ed|es|s|e)$")
_VAGUE_WORDS = """
    a about all an and any are as at be been by can did do does each earlier for from had has have
    how i if in into is it its line lines me my not of on or our output said say than that the then
    there this to us was we were what when where whether which who why with you your
"""
VAGUE_WORDS = frozenset(_VAGUE_WORDS.split())


@record
class Hit:
    line: int
    text: str
    # Those of the query that the line holds.
    words: frozenset[str] = frozenset()


class Words:
    """Matches the lines that hold every word."""

    def __init__(self, query: str) -> None:
        if not query.strip() or len(query) > MAX_QUERY_CHARS:
            raise MuxdeskError(f"Search for words of at most {MAX_QUERY_CHARS:,} characters.")
        self.words = query.lower().split()

    def may_match(self, lines: str) -> bool:
        lower = lines.lower()
        return all(word in lower for word in self.words)

    def matches(self, text: str, before: int) -> bool:
        return self.may_match(text) and text.lower().find(self.words[0]) <= before

    def hit(self, number: int, line: str) -> Hit:
        """Of a long line, it has the part where the words begin."""
        line = line.strip()
        places = {word: at for word in self.words if (at := line.lower().find(word)) >= 0}
        if len(line) > _EXCERPT_CHARS:
            start = max(0, min(places.values(), default=0) - _BEFORE_CHARS)
            end = start + _EXCERPT_CHARS
            line = "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
        return Hit(number, line, frozenset(places))

    def in_log(
        self, most: int, deadline: float, masker: Masker | None = None
    ) -> Callable[["OpenLog"], list[Hit]]:
        """Work for `LogAccess`. It gives up at the deadline, which is on the monotonic clock."""

        def work(log: "OpenLog") -> list[Hit]:
            log.index(until=lambda: time.monotonic() > deadline)
            reader, hits = log.reader, dict[int, Hit]()
            for found, _ in log.search(self, range(reader.extent.rows)):
                for row in map(reader.row, found[:most]):
                    end = row.offset + len(row.data)
                    data = masker.read(reader.read_at, row.offset, end) if masker else row.data
                    hits.setdefault(row.line, self.hit(row.line, render_line(decode_line(data))))
                if len(hits) >= most or self._has_enough() or time.monotonic() > deadline:
                    break
            return list(hits.values())[:most]

        return work

    def _has_enough(self) -> bool:
        return False


class SomeWords(Words):
    """Matches lines with any telling word of a question, and a few of each combination."""

    def __init__(self, query: str, most_alike: int) -> None:
        super().__init__(query)
        words = [word.strip("'.:!$") for word in _AROUND_WORDS.split(query.lower())]
        telling = [_stem(word) for word in words if word and word not in VAGUE_WORDS]
        self.words = list(dict.fromkeys(telling or self.words))[:_MOST_WORDS]
        # Then a line with any one of them is a full answer.
        self.are_alternatives = "|" in query
        self._most_alike = most_alike
        self._alike: Counter[frozenset[str]] = Counter()
        self._lines_with: Counter[str] = Counter()

    def may_match(self, lines: str) -> bool:
        lower = lines.lower()
        return any(word in lower for word in self.words)

    def matches(self, text: str, before: int) -> bool:
        lower = text.lower()
        if not (held := frozenset(word for word in self.words if 0 <= lower.find(word) <= before)):
            return False
        self._lines_with.update(held)
        self._alike[held] += 1
        return self._alike[held] <= self._most_alike

    def start_anew(self) -> None:
        """For each text or log, so that each has its few lines of every combination."""
        self._alike.clear()

    def in_text(self, text: str) -> list[Hit]:
        self.start_anew()
        lines = enumerate(text.split("\n") if self.may_match(text) else (), 1)
        return [self.hit(at, line) for at, line in lines if self.matches(line, len(line))]

    def weight(self, words: Iterable[str]) -> float:
        """Each word counts, and a rare one more. Final only once all has been searched."""
        return sum(1 / math.log(2 + self._lines_with[word]) for word in sorted(words))

    def _has_enough(self) -> bool:
        return self._alike[frozenset(self.words)] >= self._most_alike


def _stem(word: str) -> str:
    """`timeouts` finds `timeout`, and `failed` finds `failing`."""
    stem = _ENDING.sub("", word)
    return stem if word.isalpha() and len(stem) >= _LEAST_STEM else word
