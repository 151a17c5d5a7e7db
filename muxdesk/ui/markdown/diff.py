"""What each line of a unified diff is."""

import re
from bisect import bisect_left
from itertools import accumulate
from typing import Literal

LineKind = Literal["added", "removed", "hunk", "meta", "context"]

_HUNK = re.compile(r"@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_NO_NEWLINE = "\n\\ No newline at end of file"
_KINDS: dict[str, LineKind] = {"+": "added", "-": "removed", "@": "hunk", "\\": "meta"}


def loose_kind(line: str) -> LineKind:
    """For a diff that a model wrote, whose hunks may be missing or miscounted."""
    if line.startswith(("+++ ", "--- ", "diff ", "index ")):
        return "meta"
    return _KINDS.get(line[:1], "context")


class DiffIndex:
    """One file's exact diff from its first hunk on, with the line numbers at any of its lines."""

    def __init__(self, diff: str) -> None:
        body = f"\n{diff}".removesuffix("\n")
        *ended, rest = (
            body[start:].split(_NO_NEWLINE) if (start := body.find("\n@@")) >= 0 else [""]
        )
        # The lines that have no line break.
        self.unended = [*accumulate((each.count("\n") for each in ended), initial=-1)][1:]
        parts = re.split(r"\n(.)", "".join([*ended, rest]))
        self.marks, self.texts = "".join(parts[1::2]), parts[2::2]
        at_signs = (found.start() for found in re.finditer("@", self.marks))
        self._hunks = {at: hunk for at in at_signs if (hunk := _HUNK.match(self.texts[at]))}
        self._starts = list(self._hunks)

    def numbers_at(self, index: int) -> tuple[int, int]:
        """The numbers that the old and the new version have reached."""
        if not (earlier := bisect_left(self._starts, index)):
            return -1, -1
        start = self._starts[earlier - 1]
        added, removed, notes = (self.marks.count(mark, start, index) for mark in "+-\\")
        hunk, lines = self._hunks[start], index - start - 1 - notes
        return int(hunk[1]) + lines - added, int(hunk[2]) + lines - removed
