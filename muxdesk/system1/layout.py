"""Chosen rows as text, with a marker at each gap."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from itertools import accumulate, pairwise

from muxdesk.base.records import record
from muxdesk.conversation.outputs import LineRange
from muxdesk.system1.ranges import merge_ranges
from muxdesk.system1.rows import CUT_AFTER, CUT_BEFORE, Row

CUT = "[…]"
MARKER_BYTES = 27


@record
class Layout:
    first_line: int
    last_line: int
    # Start each line with `N| `, as the System 1 model reads them.
    numbered: bool = False
    # False where the numbers are not those of a log, and would mislead.
    names_lines: bool = True
    # What stands for a gap in place of its plain marker.
    stand_ins: Mapping[LineRange, str] = field(default_factory=dict)

    def text(self, rows: Sequence[Row]) -> str:
        return "\n".join(self._lines(rows))

    def gaps(self, rows: Sequence[Row]) -> list[LineRange]:
        edges = pairwise([self.first_line - 1, *(row.number for row in rows), self.last_line + 1])
        return [(before + 1, after - 1) for before, after in edges if after > before + 1]

    def _lines(self, rows: Sequence[Row]) -> Iterator[str]:
        previous = self.first_line - 1
        for row, text in join_pieces(rows):
            if row.number > previous + 1:
                yield self._gap((previous + 1, row.number - 1))
            yield f"{row.number}| {text}" if self.numbered else text
            previous = row.number
        if previous < self.last_line:
            yield self._gap((previous + 1, self.last_line))

    def _gap(self, gap: LineRange) -> str:
        return self.stand_ins.get(gap, marker(gap)) if self.names_lines else CUT


def marker(gap: LineRange) -> str:
    first, last = gap
    lines = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[{lines} omitted]"


def size_of(text: str) -> int:
    return len(text.encode())


def fitting_lines(lines: Sequence[str], budget: int, noun: str) -> list[str]:
    """The first lines, and how many more there are."""
    count = sum(size <= budget for size in accumulate(size_of(line) + 1 for line in lines))
    return [*lines[:count], *[f"[{len(lines) - count} more {noun}]"] * (count < len(lines))]


def line_ranges(rows: Sequence[Row]) -> tuple[LineRange, ...]:
    return merge_ranges((row.number, row.number) for row in rows)


def unique(rows: Iterable[Row]) -> list[Row]:
    """Each where it first comes."""
    return list({row.index: row for row in rows}.values())


def first_within(rows: Sequence[Row], budget: int) -> Sequence[Row]:
    """The first rows, as far as their text alone fits."""
    sizes = accumulate(len(row.text) + (not row.flags) for row in rows)
    return rows[: sum(size <= budget for size in sizes)]


def longest_fit(rows: Sequence[Row], fits: Callable[[list[Row]], bool]) -> list[Row]:
    """As many of the first rows as fit, put in the log's order."""

    def first(count: int) -> list[Row]:
        return sorted(rows[:count], key=lambda row: row.index)

    if fits(everything := first(len(rows))):
        return everything
    low, high = 0, len(rows) - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(first(middle)) else (low, middle - 1)
    return first(low)


def join_pieces(rows: Sequence[Row]) -> Iterator[tuple[Row, str]]:
    parts: list[str] = []
    for position, row in enumerate(rows):
        following = rows[position + 1] if position + 1 < len(rows) else None
        if row.flags & CUT_BEFORE and not parts:
            parts.append(CUT)
        parts.append(row.text)
        if row.flags & CUT_AFTER:
            if following is None or following.index != row.index + 1:
                parts.append(CUT)
            if following and following.number == row.number and following.flags & CUT_BEFORE:
                continue
        yield row, "".join(parts)
        parts = []


def within(rows: Iterable[Row], budget: int, marker_bytes: int = MARKER_BYTES) -> list[Row]:
    """Those that fit, each with a marker."""
    kept = []
    for row in rows:
        if (size := row.size + marker_bytes) <= budget:
            kept.append(row)
            budget -= size
    return kept
