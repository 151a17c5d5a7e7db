"""What of each file the model has seen, so that it cannot replace lines that it never read."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path

from muxdesk.base.files import write_atomically
from muxdesk.base.records import record
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.alignment import differences
from muxdesk.workplace.lines import split_lines


@record
class Sight:
    # Of the file as the model last read or wrote it.
    digest: str
    # Lines `start:end` of that version, from 0.
    ranges: Sequence[Sequence[int]] = ()
    # The model's last write left it invalid in its format.
    broken: bool = False

    @classmethod
    def of(cls, data: bytes, earlier: "Sight | None") -> "Sight":
        """What was seen of another version does not count."""
        digest = hashlib.sha256(data).hexdigest()
        return earlier if earlier and earlier.digest == digest else cls(digest)

    def with_lines(self, lines: Iterable[int]) -> "Sight":
        return replace(self, ranges=_as_ranges({*self._lines(), *lines}))

    def unseen(self, line_count: int) -> list[tuple[int, int]]:
        return _as_ranges(set(range(line_count)) - self._lines())

    def edited(self, data: bytes, old: str, new: str) -> "Sight":
        """Lines move with the edit. A new one is seen unless it replaces one that was not."""
        seen, lines = self._lines(), split_lines(old)
        flags = [line in seen for line in range(len(lines))]
        moved, position = [], 0
        for a, b, c, d in differences(lines, split_lines(new)):
            moved += flags[position:a] + [all(flags[a:b])] * (d - c)
            position = b
        moved += flags[position:]
        return Sight.of(data, None).with_lines(line for line, flag in enumerate(moved) if flag)

    def _lines(self) -> set[int]:
        return {line for start, end in self.ranges for line in range(start, end)}


def last_sight(path: Path, context: CallContext) -> Sight | None:
    with suppress(OSError, ValueError, TypeError):
        stored = _record_of(path, context).read_text()
        # Format 1 kept only the digest.
        return Sight(**json.loads(stored)) if stored.startswith("{") else Sight(stored)
    return None


def keep_sight(path: Path, sight: Sight, context: CallContext) -> None:
    file = _record_of(path, context)
    # On a full disk the model can still read. Only `file_write` will ask for it again.
    with suppress(OSError):
        for folder in reversed(file.parents[:3]):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(file, json.dumps(asdict(sight)).encode())


def _record_of(path: Path, context: CallContext) -> Path:
    name = hashlib.sha256(os.fsencode(path)).hexdigest()
    return context.home.session_logs(context.session.id) / "files" / "seen" / name


def _as_ranges(lines: set[int]) -> list[tuple[int, int]]:
    runs = groupby(enumerate(sorted(lines)), key=lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1] + 1) for run in (list(pairs) for _, pairs in runs)]
