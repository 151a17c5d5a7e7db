"""Differences between texts, line by line: shown as a diff, or undone by a merge."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muxdesk.base.alignment import differences

_CONTEXT = 3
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


def unified_diff(name: str, old: str | None, new: str) -> str:
    lines = split_lines(old or "")
    groups: list[list[Hunk]] = []
    for hunk in hunks(lines, split_lines(new)):
        if groups and hunk.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    name = name.lstrip("/")
    out = ["--- /dev/null\n" if old is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    shift = 0
    for group in groups:
        start, end = max(group[0].start - _CONTEXT, 0), min(group[-1].end + _CONTEXT, len(lines))
        growth = sum(len(hunk.lines) - (hunk.end - hunk.start) for hunk in group)
        after = hunk_range(start + shift, end + shift + growth)
        out.append(f"@@ -{hunk_range(start, end)} +{after} @@\n")
        shift += growth
        for hunk in group:
            out += marked(" ", lines[start : hunk.start])
            shown_end = min(hunk.end, hunk.start + _MAX_REMOVED_SHOWN)
            out += marked("-", lines[hunk.start : shown_end])
            if shown_end < hunk.end:
                out.append(f"\\ {hunk.end - shown_end:,} more lines removed\n")
            out += marked("+", hunk.lines)
            start = hunk.end
        out += marked(" ", lines[start:end])
    return "".join(out)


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


def hunk_range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield mark + (line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
