"""The rows that stay whatever the ranker thinks of them.

They are the first failure, the closing tallies, and the lines just before a traceback. The ranker's
pool may hold none of them, so they are picked out as the blocks go by.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise

from muxdesk.system1.layout import unique, within
from muxdesk.system1.ranker import cues as cue
from muxdesk.system1.rows import Block, Row, without_escapes

# Later blocks are not searched. The ranker keeps the end anyway.
_WATCHED_BYTES = 16 * 1024 * 1024
# How test runners open the report of one failed test, surest first, and then how a crash or a
# compiler's error opens.
_OPENING = re.compile(
    r"(?:.{0,80}?\d\d:\d\d:\d\d\.\d+Z )?"
    r"(?:(_+ \S.* _+$|(?:FAIL|ERROR): \S+ \(|---- \S+ stdout ----| *● (?!Console)| FAIL  \S+ > "
    r"|.{0,200} <<< (?:FAILURE|ERROR)!)"
    r"|( *1\) \S| *--- FAIL: | *not ok \d|\S+:\d+: Failure$|  Failed \S+ \[| *✖ )"
    r"|(Traceback \(most|Exception in thread|panic: |thread '.*panicked|error(?:\[\w+\])?: "
    r"|\S+:\d+(?::\d+)?: (?:fatal )?error: ))"
)
# Searching a block for plain bytes is far faster than trying a pattern on each of its lines.
_TRACEBACK_STEMS = (b"Traceback (most", b"Exception in thread", b"\npanic: ", b"panicked at")
_OPENING_STEMS = (
    *(b"_\n", b"FAIL: ", b"ERROR: ", b" stdout ----", "●".encode(), b" FAIL  ", b" <<< ", b"1) "),
    *(b"not ok ", b": Failure", b"  Failed ", "✖".encode(), b"error: ", b"error["),
    *_TRACEBACK_STEMS,
)
_REPORT, _LISTED_REPORT, _CRASH, _NO_FAILURE = 1, 2, 3, 4
_SECTION_END = re.compile(r"={5,} \S|Ran \d+ test|failures:$|\s*2\) \S|=== RUN")
_CAPTURED = re.compile(r"-{5,} Captured")
_MOST_FAILURE_ROWS, _MOST_TRIES = 200, 40
_TALLY = re.compile(
    r"(?:^|[\s=(])\d+ (?:(?:tests? |specs? )?(?:pass|fail)(?:ed|ing)(?:$|[,;.]| in | \(| \|)"
    r"|(?:examples|tests|runs), \d+ (?:fail|assert)|problems? \()"
    r"|^(?:Ran \d+ tests? |(?:OK|FAILED) \(\w+[= ]|Found \d+ errors?|[#ℹ] (?:pass|fail) \d+$)"
    r"|Tests(?: run)?: +\d|% tests passed|Passed: +\d+, "
)
_TALLY_STEMS = (
    *(b" pass", b" fail", b"Ran ", b"OK (", b"FAILED (", b" tests", b"Tests", b" examples, "),
    *(b" runs, ", b"Found ", b" problem", b"Passed: "),
)
_MOST_TALLIES, _LAST_TALLIES, _MOST_TALLY_TRIES = 40, 3, 100
_ROWS_BEFORE_TRACEBACK = 3


def is_tally(text: str) -> bool:
    return len(text) < 300 and _TALLY.search(text) is not None


class Landmarks:
    def __init__(self, most_failures: int = 1) -> None:
        self._most_failures = most_failures
        # The first failures, of the surest sort that the log has.
        self.failures: list[list[Row]] = []
        self._sort = _NO_FAILURE
        self._tallies: deque[Row] = deque(maxlen=_MOST_TALLIES + 1)
        # Before the first traceback, and before the last.
        self._lead_ups: list[list[Row]] = []
        self._watched = 0

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if self._watched < _WATCHED_BYTES:
                self._watched += len(block.text)
                plain = without_escapes(block.text)
                self._find_failure(block, plain)
                self._find_tallies(block, plain)
                self._find_lead_ups(block, plain)
            yield block

    def rows(self, budget: int, failed: bool) -> list[Row]:
        """Those that fit, most needed first. Some of the budget is always left."""
        tallies = list(self._tallies)[::-1]
        if len(tallies) > _MOST_TALLIES:
            # So many are one for each file or class, and close nothing.
            tallies = tallies[:_LAST_TALLIES]
        rows = within(tallies, budget // 4, marker_bytes=0)
        room = budget * 7 // 8 - sum(row.size for row in rows)
        # Programs survive tracebacks, and passing tests provoke them.
        if self._sort == _REPORT or (self.failures and failed):
            most = min(room, budget // 4 if self._sort == _CRASH else budget * 3 // 4)
            rows += _fitted_failure(self.failures[0], most)
        for lead_up in self._lead_ups[::-1]:
            rows += within(lead_up[::-1], budget // 12, marker_bytes=0)
        return unique(rows)

    def _find_failure(self, block: Block, text: bytes) -> None:
        if self._sort == _REPORT and len(self.failures) == self._most_failures:
            return
        stems = _possible(_OPENING_STEMS, text)
        places = (at for stem in stems for at in islice(_places(text, stem), _MOST_TRIES))
        for offset in _offsets(text, places):
            sort = _sort_of(block.row(offset))
            is_another = sort == self._sort and 0 < len(self.failures) < self._most_failures
            if sort < self._sort or is_another:
                rows = _failure(block, offset, sort)
                # A line that only names a failed test is no report.
                if len(rows) > 1 or sort == _CRASH:
                    self.failures = [*self.failures, rows] if is_another else [rows]
                    self._sort = sort

    def _find_tallies(self, block: Block, text: bytes) -> None:
        stems = _possible(_TALLY_STEMS, text)
        found = (islice(_places_backwards(text, stem), _MOST_TALLY_TRIES) for stem in stems)
        rows = map(block.row, _offsets(text, chain.from_iterable(found)))
        self._tallies.extend(row for row in rows if is_tally(row.text))

    def _find_lead_ups(self, block: Block, text: bytes) -> None:
        stems = [stem for stem in _possible(_TRACEBACK_STEMS, text) if stem in text]
        places = [find(stem) + 1 for stem in stems for find in (text.find, text.rfind)]
        for end in _offsets(text, places):
            before = range(max(0, end - _ROWS_BEFORE_TRACEBACK), end + 1)
            self._lead_ups[1:] = [[block.row(offset) for offset in before]]


def _possible(stems: Sequence[bytes], text: bytes) -> list[bytes]:
    """Looking for one byte is ten times faster than looking for several."""
    return [stem for stem in stems if all(byte in text for byte in stem)]


def _places(text: bytes, stem: bytes) -> Iterator[int]:
    """The first in each row. A stem that opens with a line feed belongs to the row after it."""
    at = text.find(stem)
    while at >= 0:
        yield at + stem.startswith(b"\n")
        end = text.find(b"\n", at + 1)
        at = text.find(stem, end) if end >= 0 else -1


def _places_backwards(text: bytes, stem: bytes) -> Iterator[int]:
    at = len(text)
    while (at := text.rfind(stem, 0, at)) >= 0:
        yield at


def _offsets(text: bytes, places: Iterable[int]) -> list[int]:
    """The rows that hold the places, in order."""
    edges = pairwise([0, *sorted(places)])
    return list(dict.fromkeys(accumulate(text.count(b"\n", low, high) for low, high in edges)))


def _sort_of(row: Row) -> int:
    opening = _OPENING.match(row.text)
    return (opening.lastindex or 0) if opening and row.text.strip("_ ") else _NO_FAILURE


def _failure(block: Block, start: int, sort: int) -> list[Row]:
    """From its opening to the next report, or to where the run goes on."""
    rows = [block.row(start)]
    indent = cue.read_line(rows[0].text).indent
    is_traceback = "Traceback (" in rows[0].text
    for offset in range(start + 1, min(len(block.numbers), start + _MOST_FAILURE_ROWS)):
        row = block.row(offset)
        if _sort_of(row) <= sort or _SECTION_END.match(row.text) or is_tally(row.text):
            break
        reading = cue.read_line(row.text)
        belongs = reading.indent > indent or reading.cues & (cue.GUTTER | cue.FRAME | cue.CAUSE)
        if sort == _CRASH and not belongs:
            rows += [row] * is_traceback
            break
        if reading.cues & cue.PASSED and reading.cues & cue.PASSING and sort == _LISTED_REPORT:
            break
        rows.append(row)
    while len(rows) > 1 and not rows[-1].text.strip("=-⎯ "):
        rows.pop()
    return rows


def _fitted_failure(rows: Sequence[Row], budget: int) -> list[Row]:
    """What the test printed comes after the report itself, and may take only a little room."""
    end = next((at for at, row in enumerate(rows) if _CAPTURED.match(row.text)), len(rows))
    report = _both_ends(rows[:end], budget)
    left = budget - sum(row.size for row in report)
    return report + _both_ends(rows[end:], min(left, budget // 3))


def _both_ends(rows: Sequence[Row], budget: int) -> list[Row]:
    """All that fit. A failure says what it is at its start and what went wrong at its end."""
    kept = []
    for at in sorted(range(len(rows)), key=lambda at: min(2 * at, len(rows) - at)):
        if (budget := budget - rows[at].size) < 0:
            break
        kept.append(rows[at])
    return kept
