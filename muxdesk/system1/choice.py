"""Chooses the rows of noise to send, from the ranker's verdict and the account of kinds."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf

from muxdesk.system1.account.account import Account
from muxdesk.system1.account.census import Census
from muxdesk.system1.account.gravity import ERROR, ROUTINE, TROUBLE, WARNING
from muxdesk.system1.account.grouping import LineKind
from muxdesk.system1.layout import MARKER_BYTES, Layout, size_of, unique, within
from muxdesk.system1.ranker.landmarks import Landmarks
from muxdesk.system1.ranker.ranking import Ranking, rank
from muxdesk.system1.rows import Row, only_within
from muxdesk.system1.stretch import Stretch
from muxdesk.system1.wanted import Wanted

_FIRST_RARE = 8
_LARGE_KIND, _CONTEXT_ROWS = 20, 3
# A compiler's warning or a notice of deprecation is the same remark at each of its places.
_ABOUT_SOURCE = re.compile(rb"\.\w+[:(]#\)?:? [Ww]arn|^warning: .*`|(?i:deprecat)")
_MANY_NOTES, _MANY_TROUBLES = 10, 100
_MOST_LINE_BYTES = 256 * 1024


class Choice:
    """Reads the stretch once, when it is first asked. Each list is in order of preference."""

    def __init__(self, stretch: Stretch, most_failures: int = 1) -> None:
        self._stretch = stretch
        self._output = stretch.output
        self._most_failures = most_failures
        self._census = Census()
        self._wanted = Wanted(self._output.looking_for)

    @cached_property
    def ranking(self) -> Ranking:
        blocks = self._stretch.all_blocks()
        if not self._census.is_taken:
            blocks = self._wanted.watch(self._census.watch(blocks))
        if self._output.only_lines is not None:
            blocks = only_within(blocks, self._output.only_lines)
        return rank(blocks, self._output.exit_code, landmarks=Landmarks(self._most_failures))

    @cached_property
    def account(self) -> Account:
        if not self._census.is_taken:
            for _ in self._wanted.watch(self._census.watch(self._stretch.all_blocks())):
                pass
        stretch = self._stretch
        return Account(
            self._census, lambda lines: stretch.texts_of(lines, _MOST_LINE_BYTES), stretch.masker
        )

    @property
    def wanted(self) -> Wanted:
        _ = self.account
        return self._wanted

    def of_noise(self, room: int, layout: Layout, is_logging: bool) -> list[Row]:
        """What was looked for, the ranker's best, a line of each kind that matters, and more."""
        ranking = self.ranking
        asked = self.asked(room * 3 // 4)
        room -= cost(asked)
        sure, rest = ranking.preferred(room, layout)
        alarms = self.alarms(is_logging)
        if self._output.exit_code or (ranking.proves_failure and not is_logging):
            telling, rare = self.telling(is_logging, [*asked, *sure, *rest])
            first = self._before_the_cause(telling, room, is_logging)
            if size_of(layout.text(_in_order([*sure, *rest, *first]))) > room:
                sure, rest = ranking.preferred(room - cost(first), layout)
            return [*asked, *sure, *first, *self.thinned(rest, sure), *telling, *alarms, *rare]
        telling, rare = self.telling(is_logging, [*asked, *sure])
        ending = filter(self._is_ending, rest)
        first = unique([*sure, *ending, *telling])
        rest = self.thinned(rest, sure)
        rest = unique([*within(rest, room // 6), *rare, *rest])
        # Where warnings would overflow any budget, other news is worth more than the last of them.
        is_flood = cost(unique([*first, *alarms])) > 2 * room
        return [*asked, *first, *within(rest, room // 3 * is_flood), *alarms, *rest]

    def of_picks(
        self,
        picks: Sequence[Row],
        kinds: Sequence[LineKind],
        room: int,
        most_lines: int,
        is_logging: bool,
    ) -> list[Row]:
        """System 1's rows and kinds, after the rows that a poor pick must not hide."""
        ranking = self.ranking
        picks = ranking.best_first(picks)
        sure = [*self.asked(room // 2), *ranking.surest(max(1, most_lines // 2), room // 2)]
        telling, rare = self.telling(is_logging, sure)
        # Where the pick shows a kind, that line will do as its example.
        picked = {self.account.kind_of(row): row for row in reversed(picks) if not row.flags}
        telling = [
            picked.get(self.account.kind_of(row), row) if self._gravity(row) else row
            for row in telling
        ]
        first = telling
        if self._output.exit_code:
            first = self._before_the_cause(telling, room, is_logging)
        whole_kinds = self._allowed(self.account.further(kinds))
        best = self.thinned(picks, sure)
        rest = (*telling, *whole_kinds, *picks, *self.alarms(is_logging), *rare)
        return unique([*sure, *first, *best, *rest])

    def asked(self, budget: int) -> list[Row]:
        """The rows that hold what the caller looks for."""
        return self._allowed(within(self.wanted.rows(), budget))

    def telling(self, is_logging: bool, beside: Sequence[Row] = ()) -> tuple[list[Row], list[Row]]:
        """A line of each alarming kind, the first rare lines and the course of each report.

        Then the other rare lines.
        """
        account = self.account
        alarming = account.alarming(is_logging)
        grave = [kind for kind in alarming if kind.gravity >= WARNING]
        rare = account.rare(only_if_few=not is_logging)
        rows = [
            *account.examples(grave, beside),
            *(account.wordings(grave) if is_logging else ()),
            *account.examples(alarming[len(grave) :], beside),
        ]
        shown = {row.number for row in rows}
        rare = [row for row in rare if row.number not in shown]
        courses = account.courses() if is_logging or not self._output.exit_code else []
        rows += (*rare[:_FIRST_RARE], *courses)
        return self._allowed(unique(rows)), self._allowed(rare[_FIRST_RARE:])

    def alarms(self, is_logging: bool) -> list[Row]:
        """Every alarming line, but for the floods that an example and a count tell as well."""
        kinds = [
            kind
            for kind in self.account.alarming(is_logging)
            if kind.count <= _most_lines(kind, is_logging)
        ]
        return self._allowed(self.account.further(kinds))

    def thinned(self, rows: Sequence[Row], sure: Sequence[Row]) -> list[Row]:
        """Without the routine lines that a count tells as well, unless they lead to others."""
        kinds = {row.index: self.account.kind_of(row) for row in rows}
        routine = {
            row.index
            for row in rows
            if (kind := kinds[row.index])
            and kind.gravity == ROUTINE
            and kind.count >= _LARGE_KIND
            and self.ranking.is_plain(row)
            and not self._is_ending(row)
        }
        others = {row.index for row in (*rows, *sure)} - routine
        steps = range(-_CONTEXT_ROWS, _CONTEXT_ROWS + 1)
        near = {index + step for index in others for step in steps}
        return [row for row in rows if row.index not in routine or row.index in near]

    def _before_the_cause(self, telling: Sequence[Row], room: int, is_logging: bool) -> list[Row]:
        """The cause of a failure needs most of the room, and warnings on the way to it yield.

        In a program's own log, any of them may be the cause.
        """
        if is_logging:
            return within((row for row in telling if self._gravity(row)), room // 2)
        errors = within((row for row in telling if self._gravity(row) >= ERROR), room // 4)
        others = (row for row in telling if self._gravity(row) < ERROR)
        return errors + within(others, room // 8 - cost(errors))

    def _is_ending(self, row: Row) -> bool:
        return row.number >= self._stretch.last_line - 1

    def _gravity(self, row: Row) -> int:
        kind = self.account.kind_of(row)
        return kind.gravity if kind else ROUTINE

    def _allowed(self, rows: list[Row]) -> list[Row]:
        if (only := self._output.only_lines) is None:
            return rows
        return [row for row in rows if any(low <= row.number <= high for low, high in only)]


def _most_lines(kind: LineKind, is_logging: bool) -> float:
    if kind.gravity == TROUBLE:
        return _MANY_TROUBLES
    is_style = not is_logging and _ABOUT_SOURCE.search(kind.templates[0].text)
    return _MANY_NOTES if kind.gravity == WARNING and is_style else inf


def cost(rows: Iterable[Row]) -> int:
    return sum(row.size + MARKER_BYTES for row in rows)


def _in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(unique(rows), key=lambda row: row.index)
