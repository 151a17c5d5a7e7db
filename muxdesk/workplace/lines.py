"""Differences between texts, line by line: shown as a diff, or undone by a merge."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from muxdesk.base.alignment import differences
from muxdesk.protocol.changes import CONTEXT_LINES, ChangedLines

_MAX_REMOVED_SHOWN = 2000
_HIDDEN = re.compile(r"\n\\ ([\d,]+) more")


class Hunk(NamedTuple):
    """Old lines `start:end` became `lines`."""

    start: int
    end: int
    lines: Sequence[str]


def split_lines(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, it splits at line feeds only, as editors count."""
    *ended, rest = text.split("\n")
    return [line + "\n" for line in ended] + ([rest] if rest else [])


def hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    return [Hunk(a, b, new[c:d]) for a, b, c, d in differences(old, new)]


def grouped(blocks: Iterable[ChangedLines]) -> tuple[tuple[ChangedLines, ...], ...]:
    """Blocks whose context would touch go under one `@@` line."""
    groups: list[list[ChangedLines]] = []
    for block in blocks:
        if groups and block.start - groups[-1][-1].end <= 2 * CONTEXT_LINES:
            groups[-1].append(block)
        else:
            groups.append([block])
    return tuple(map(tuple, groups))


def diff_body(
    old: Sequence[str],
    new: Sequence[str],
    groups: Iterable[Sequence[ChangedLines]],
    max_removed: int = sys.maxsize,
) -> Iterator[str]:
    """A unified diff from its first `@@` line on."""
    for group in groups:
        first, last = group[0], group[-1]
        above, below = min(CONTEXT_LINES, first.start), min(CONTEXT_LINES, len(old) - last.end)
        position = first.start - above
        after = _range(first.new_start - above, last.new_end + below)
        yield f"@@ -{_range(position, last.end + below)} +{after} @@\n"
        for block in group:
            shown_end = min(block.end, block.start + max_removed)
            yield from _marked(" ", old[position : block.start])
            yield from _marked("-", old[block.start : shown_end])
            if shown_end < block.end:
                yield f"\\ {block.end - shown_end:,} more lines removed\n"
            yield from _marked("+", new[block.new_start : block.new_end])
            position = block.end
        yield from _marked(" ", old[position : position + below])


def unified_diff(name: str, old: str | None, new: str | None, old_name: str = "") -> str:
    """None is no file."""
    before, after = split_lines(old or ""), split_lines(new or "")
    groups = grouped(ChangedLines(*each, id="") for each in differences(before, after))
    header = [
        "--- /dev/null\n" if old is None else f"--- a/{(old_name or name).lstrip('/')}\n",
        "+++ /dev/null\n" if new is None else f"+++ b/{name.lstrip('/')}\n",
    ]
    return "".join([*header, *diff_body(before, after, groups, _MAX_REMOVED_SHOWN)])


def count_changes(diff: str) -> tuple[int, int]:
    """The lines added and removed by one result of `unified_diff`."""
    body = diff.partition("\n@@")[2]
    hidden = sum(int(count.replace(",", "")) for count in _HIDDEN.findall(body))
    return body.count("\n+"), body.count("\n-") + hidden


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Both sides' changes to `base`, or None where they overlap or touch, as in git."""
    lines = split_lines(base)
    our_hunks = hunks(lines, split_lines(ours))
    their_hunks = hunks(lines, split_lines(theirs))
    unique = {(hunk.start, hunk.end, "".join(hunk.lines)) for hunk in our_hunks + their_hunks}
    merged, position = [], -1
    for start, end, text in sorted(unique):
        if start <= position:
            return None
        merged += [*lines[max(position, 0) : start], text]
        position = end
    return "".join(merged + lines[max(position, 0) :])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield mark + (line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
