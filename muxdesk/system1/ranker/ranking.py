"""The ranker's verdict on one log, and the choices that follow from it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from muxdesk.system1.layout import MARKER_BYTES, Layout, longest_fit, unique
from muxdesk.system1.ranker import cues as cue
from muxdesk.system1.ranker.evidence import Evidence
from muxdesk.system1.ranker.forest import Tree
from muxdesk.system1.ranker.landmarks import Landmarks
from muxdesk.system1.ranker.selection import select
from muxdesk.system1.ranker.sieve import sift
from muxdesk.system1.ranker.values import LEAST_PRICE, row_values
from muxdesk.system1.rows import Block, Row

_SHORT_MARKER_BYTES = 6
_NUMBER_BYTES = 7
_SURE_ERRORS = 5
_DETAIL = cue.FRAME | cue.GUTTER | cue.DIFF | cue.LOCATION | cue.COMPARISON | cue.TALLY | cue.ITEM
_FILLER = cue.BLANK | cue.GUTTER
_DOUBTFUL = cue.WARNING | cue.GUTTER | cue.CONFLICT


class Ranking:
    def __init__(self, evidence: Evidence, values: list[float], landmarks: Landmarks) -> None:
        self._evidence = evidence
        self._rows = evidence.rows
        self._values = values
        self._landmarks = landmarks

    @cached_property
    def proves_failure(self) -> bool:
        """Whether the text shows a failure, though a pipe may have hidden the exit code."""
        return bool(sure_errors(self._evidence))

    def is_plain(self, row: Row) -> bool:
        """Whether it has no odd number, and is no detail of an error."""
        return row.index not in self._telling

    @cached_property
    def _telling(self) -> set[int]:
        evidence = self._evidence
        pairs = zip(self._rows, evidence.cues, strict=True)
        return evidence.pool.odd | {row.index for row, cues in pairs if cues & _DETAIL}

    def choose(self, budget: int, layout: Layout, thrifty: bool = True) -> list[Row]:
        """Rows whose text, markers included, fits the budget. A thrifty choice may leave room."""
        rows = [row for some in self.preferred(budget, layout, thrifty) for row in some]
        return longest_fit(rows, lambda some: len(layout.text(some).encode()) <= budget)

    def preferred(
        self, budget: int, layout: Layout, thrifty: bool = True
    ) -> tuple[list[Row], list[Row]]:
        """The rows that must stay, and the others that are worth their bytes, best first."""
        extra = _NUMBER_BYTES if layout.numbered else 0
        pinned = {row.index: row for row in self._landmarks.rows(budget, self._evidence.failed)}
        room = budget - sum(row.size + extra for row in pinned.values())
        # What is pinned is paid for already.
        sizes = [1 if row.index in pinned else row.size + extra for row in self._rows]
        values = [v if size < budget else 0 for v, size in zip(self._values, sizes, strict=True)]
        marker = MARKER_BYTES if layout.names_lines else _SHORT_MARKER_BYTES
        price = LEAST_PRICE if thrifty else LEAST_PRICE / 10_000
        chosen = select(values, sizes, self._evidence.breaks, max(room, 0), marker, price)
        sure = self._surest(len(sizes), budget // 2)
        wanted = dict.fromkeys([*sure, *chosen])
        for at in sorted(wanted):
            # Quoted source means nothing without the line that introduces it.
            opens_run = at - 1 not in wanted or self._evidence.breaks[at]
            if opens_run and self._evidence.cues[at] & _FILLER and self._evidence.alarm[at] < 0.5:
                del wanted[at]
        must = {self._rows[at].index: self._rows[at] for at in sure[:2]} | pinned
        rest = (self._rows[at] for at in wanted if sizes[at] < budget)
        return list(must.values()), [row for row in rest if row.index not in must]

    def choose_blocks(self, budget: int, layout: Layout, first: Sequence[Row] = ()) -> list[Row]:
        """For a reader with room to judge: the best rows, whole failures and surroundings."""
        best = self.choose(budget // 2, layout, thrifty=False)
        indexes = {row.index for row in best}
        # How far each row of the pool lies from a chosen one. What follows an error explains it.
        distances = [0 if row.index in indexes else len(self._rows) for row in self._rows]
        breaks = self._evidence.breaks
        for at in range(1, len(distances)):
            if not breaks[at]:
                distances[at] = min(distances[at], distances[at - 1] + 1)
        for at in range(len(distances) - 1, 0, -1):
            if not breaks[at]:
                distances[at - 1] = min(distances[at - 1], distances[at] + 2)
        nearest = sorted((far, at) for at, far in enumerate(distances) if far)
        failures = chain.from_iterable(self._landmarks.failures)
        ordered = (*first, *best, *failures, *(self._rows[at] for _, at in nearest))
        return longest_fit(unique(ordered), lambda some: len(layout.text(some).encode()) <= budget)

    def surest(self, most_rows: int, most_bytes: int) -> list[Row]:
        """Conflicts, the few best lines that are errors beyond doubt, and the landmarks."""
        errors = [self._rows[at] for at in self._surest(most_rows, most_bytes // 2)]
        room = most_bytes - sum(row.size for row in errors)
        rows = (*errors, *self._landmarks.rows(room, self._evidence.failed))
        return unique(rows)[:most_rows]

    def best_first(self, rows: Sequence[Row]) -> list[Row]:
        values = {row.index: value for row, value in zip(self._rows, self._values, strict=True)}
        return sorted(rows, key=lambda row: -values.get(row.index, 0))

    def _surest(self, most_rows: int, most_bytes: int) -> list[int]:
        evidence = self._evidence
        conflicts = [at for at, cues in enumerate(evidence.cues) if cues & cue.CONFLICT]
        errors = sorted(sure_errors(evidence), key=lambda at: -self._values[at])[:_SURE_ERRORS]
        sure: list[int] = []
        for at in (*errors[:2], *conflicts, *errors[2:]):
            size = self._rows[at].size + (0 if at - 1 in sure else MARKER_BYTES)
            if size <= most_bytes and len(sure) < most_rows:
                sure.append(at)
                most_bytes -= size
        return sure


def rank(
    blocks: Iterable[Block],
    exit_code: int | None,
    trees: Sequence[Tree] | None = None,
    landmarks: Landmarks | None = None,
) -> Ranking:
    landmarks = landmarks or Landmarks()
    evidence = Evidence(sift(landmarks.watch(blocks), failed=bool(exit_code)), exit_code)
    return Ranking(evidence, row_values(evidence, trees), landmarks)


def sure_errors(evidence: Evidence) -> list[int]:
    """Where the first error of each kind stands. Beyond doubt, they stay whatever else is chosen.

    Without a failing exit code, as in `make; echo done` or a job that still runs, a row must
    prove the failure by itself.
    """
    errors = [
        at
        for at, cues in enumerate(evidence.cues)
        if cues & cue.VERDICT and not cues & _DOUBTFUL and evidence.gist_seen[at] == 0
    ]
    if evidence.failed:
        return errors
    passed_at = _last_pass(evidence.cues)
    return [at for at in errors if _proves_failure(evidence.cues[at], suite_passed=at < passed_at)]


def _last_pass(rows: list[int]) -> int:
    """The position of the last tally, if it says that all passed. Otherwise 0."""
    for at in reversed(range(len(rows))):
        if rows[at] & cue.TALLY and rows[at] & (cue.PASSING | cue.FAILURE):
            return 0 if rows[at] & cue.FAILURE else at
    return 0


def _proves_failure(cues: int, suite_passed: bool) -> bool:
    """Programs log errors that they survive, and passing tests provoke them on purpose."""
    if cues & cue.LOGGED:
        return False
    if cues & cue.TEST_FAILURE or (cues & cue.DIAGNOSIS and cues & cue.LOCATION):
        return True
    return bool(cues & (cue.DIAGNOSIS | cue.EXCEPTION)) and not suite_passed
