"""The text of a terminal's rows, and the links in it."""

from collections.abc import Sequence
from typing import NamedTuple

from muxdesk.protocol.file_lines import FileLine, file_lines
from muxdesk.protocol.terminals import Row, Stretch
from muxdesk.ui.markdown.inline import bare_links


class Link(NamedTuple):
    target: FileLine | str
    stretches: tuple[Stretch, ...]


def row_text(row: Row) -> str:
    return "".join(run.text for run in row.runs).rstrip()


def link_at(rows: Sequence[Row], column: int, y: int) -> Link | None:
    """Only what is spelled out on the screen is a link, so its target cannot be disguised."""
    if not 0 <= y < len(rows):
        return None
    first = last = y
    while first > 0 and rows[first - 1].wraps:
        first -= 1
    while last + 1 < len(rows) and rows[last].wraps:
        last += 1
    line = ""
    places: list[Stretch] = []
    for number in range(first, last + 1):
        for run in rows[number].runs:
            for start, width, text in run.cells():
                line += text
                places += [(number, start, start + width)] * len(text)
    found: list[tuple[int, int, FileLine | str]]
    found = [(each.start, each.end, each.target) for each in bare_links(line, 0)]
    for start, end, target in (*found, *file_lines(line)):
        if any(row == y and left <= column < right for row, left, right in places[start:end]):
            return Link(target, tuple(places[start:end]))
    return None
