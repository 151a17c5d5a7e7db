"""What each line of a unified diff is."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal

LineKind = Literal["added", "removed", "hunk", "meta", "context"]

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_KINDS: dict[str, LineKind] = {"+": "added", "-": "removed", "@": "hunk", "\\": "meta"}


def loose_kind(line: str) -> LineKind:
    """For a diff that a model wrote, whose hunks may be missing or miscounted."""
    if line.startswith(("+++ ", "--- ", "diff ", "index ")):
        return "meta"
    return _KINDS.get(line[:1], "context")


class DiffIndex:
    """The line numbers at any line of one file's exact diff, without the walk to it."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.marks = "".join([line[:1] or " " for line in lines])
        at_signs = (found.start() for found in re.finditer("@", self.marks))
        self._hunks = {at: hunk for at in at_signs if (hunk := _HUNK.match(lines[at]))}
        self._starts = list(self._hunks)

    def numbers_at(self, index: int) -> tuple[int, int]:
        """The numbers that the old and the new version have reached."""
        if not (earlier := bisect_left(self._starts, index)):
            return -1, -1
        start = self._starts[earlier - 1]
        added, removed, notes = (self.marks.count(mark, start, index) for mark in "+-\\")
        hunk, lines = self._hunks[start], index - start - 1 - notes
        return int(hunk[1]) + lines - added, int(hunk[2]) + lines - removed
