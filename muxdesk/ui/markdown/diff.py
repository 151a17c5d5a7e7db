"""What each line of a unified diff is."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

LineKind = Literal["added", "removed", "hunk", "meta", "context"]

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_KINDS: dict[str, LineKind] = {"+": "added", "-": "removed", "@": "hunk", "\\": "meta"}


def loose_kind(line: str) -> LineKind:
    """For a diff that a model wrote, whose hunks may be missing or miscounted."""
    if line.startswith(("+++ ", "--- ", "diff ", "index ")):
        return "meta"
    return _KINDS.get(line[:1], "context")


def numbered_kinds(
    lines: Iterable[str], old: int = -1, new: int = -1
) -> Iterator[tuple[LineKind, int | None]]:
    """For an exact diff of one file: each line's kind, and its number in its version."""
    for line in lines:
        kind = _KINDS.get(line[:1], "context")
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            yield "hunk", None
        elif old < 0 or kind == "meta":
            yield "meta", None
        else:
            yield kind, old if kind == "removed" else new
            old += kind != "added"
            new += kind != "removed"


class DiffIndex:
    """What `numbered_kinds` would reach at any line, without the walk to it."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._marks = "".join([line[:1] or " " for line in lines])
        at_signs = (found.start() for found in re.finditer("@", self._marks))
        self._hunks = {at: hunk for at in at_signs if (hunk := _HUNK.match(lines[at]))}
        self._starts = list(self._hunks)

    def count(self, mark: Literal["+", "-"]) -> int:
        return self._marks.count(mark, self._starts[0]) if self._starts else 0

    def numbers_at(self, index: int) -> tuple[int, int]:
        """The numbers that the old and the new version have reached."""
        if not (earlier := bisect_left(self._starts, index)):
            return -1, -1
        start = self._starts[earlier - 1]
        added, removed, notes = (self._marks.count(mark, start, index) for mark in "+-\\")
        hunk, lines = self._hunks[start], index - start - 1 - notes
        return int(hunk[1]) + lines - added, int(hunk[2]) + lines - removed
