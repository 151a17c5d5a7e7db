"""What of each file the model has seen, so that it cannot replace lines that it never read."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path

from muxdesk.base.alignment import differences
from muxdesk.base.files import write_atomically
from muxdesk.base.records import record
from muxdesk.tools.files.in_view import View
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.lines import split_lines


@record
class Sight:
    # Of the file as the model last read or wrote it.
    digest: str
    # Lines `start:end` of that version, from 0, each with the call that last showed them.
    shown: Sequence[tuple[int, int, str]] = ()
    # The model's last write left it invalid in its format.
    broken: bool = False

    @classmethod
    def of(cls, data: bytes, earlier: "Sight | None") -> "Sight":
        """What was seen of another version does not count."""
        digest = hashlib.sha256(data).hexdigest()
        return earlier if earlier and earlier.digest == digest else cls(digest)

    def with_lines(self, lines: Iterable[int], source: str) -> "Sight":
        return self._with_sources({**self._sources(), **dict.fromkeys(lines, source)})

    def within(self, view: View) -> "Sight":
        return replace(self, shown=[each for each in self.shown if view.has(each[2])])

    def unseen(self, line_count: int) -> list[tuple[int, int]]:
        lines = set(range(line_count)) - self._sources().keys()
        return [(start, end) for start, end, _ in _runs(dict.fromkeys(lines, ""))]

    def edited(self, data: bytes, old: str, new: str, source: str) -> "Sight":
        """Lines move with the edit. A new one is seen unless it replaces one that was not."""
        lines = split_lines(old)
        sources = list(map(self._sources().get, range(len(lines))))
        moved, position = [], 0
        for a, b, c, d in differences(lines, split_lines(new)):
            moved += sources[position:a] + [source if all(sources[a:b]) else None] * (d - c)
            position = b
        moved += sources[position:]
        return Sight.of(data, None)._with_sources({at: by for at, by in enumerate(moved) if by})

    def _sources(self) -> dict[int, str]:
        return {line: source for start, end, source in self.shown for line in range(start, end)}

    def _with_sources(self, sources: Mapping[int, str]) -> "Sight":
        return replace(self, shown=_runs(sources))


def last_sight(path: Path, context: CallContext) -> Sight | None:
    with suppress(OSError, ValueError, TypeError):
        stored = _record_of(path, context).read_text()
        # Format 1 kept only the digest.
        fields = json.loads(stored) if stored.startswith("{") else {"digest": stored}
        # Format 2 did not say which call had shown a range, so those are read again.
        fields.pop("ranges", None)
        return Sight(**fields)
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


def _runs(sources: Mapping[int, str]) -> list[tuple[int, int, str]]:
    runs = groupby(enumerate(sorted(sources)), lambda pair: (pair[1] - pair[0], sources[pair[1]]))
    return [
        (lines[0], lines[-1] + 1, source)
        for (_, source), pairs in runs
        for lines in [[line for _, line in pairs]]
    ]
