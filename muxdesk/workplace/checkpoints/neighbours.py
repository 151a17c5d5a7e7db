"""How chats in one folder, in any process, learn what the others change while their commands run.

Two snapshots cannot tell who changed a file between them. So each open span has a file, which its
owner holds locked, and to which the other chats append what they change.
"""

import fcntl
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

from muxdesk.base.home import Home
from muxdesk.base.ids import new_id
from muxdesk.workplace.checkpoints.ledger import Change, Origin

# A path, and its digests before and after.
_Report = tuple[str, str | None, str | None]
_UNKNOWN = "?"


class Watch:
    def __init__(self, home: Home, session_id: str, root: Path) -> None:
        self._home, self._session_id = home, session_id
        self._path = _folder(home) / f"{session_id}.{new_id('span')}"
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Named only once it is locked, or it could be taken for that of a dead process.
        unnamed = self._path.with_name(f".{self._path.name}")
        self._file = unnamed.open("a+")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            print(json.dumps(str(root)), file=self._file, flush=True)
            unnamed.rename(self._path)
        except OSError:
            unnamed.unlink(missing_ok=True)
            self.close()
            raise

    def attribute(self, changes: Sequence[Change]) -> tuple[list[Change], list[str]]:
        """The changes that are or may be this chat's, and the paths that others alone changed."""
        busy = [json.loads(file.readline()) for file in _others(self._home, self._session_id)]
        heard: dict[str, list[_Report]] = defaultdict(list)
        for report in self._heard():
            if isinstance(report, list):
                heard[report[0]].append((report[0], report[1], report[2]))
        own, theirs = [], []
        for change in changes:
            path, before, after = _report(change)
            reports = heard.get(path, [])
            chain = [(path, None, before), *reports, (path, after, None)]
            if reports and all(earlier[2] == later[1] for earlier, later in pairwise(chain)):
                theirs.append(path)
            else:
                shared = bool(reports) or any(Path(path).is_relative_to(root) for root in busy)
                own.append(change._replace(shared=shared))
        _tell(self._home, self._session_id, [(each.path, _UNKNOWN, _UNKNOWN) for each in own])
        return own, theirs

    def share(self, origins: Sequence[Origin]) -> list[Origin]:
        """Tells the others where this chat's new content came from. Returns what they have told."""
        _tell(self._home, self._session_id, [each._asdict() for each in origins])
        return [Origin(**each) for each in self._heard() if isinstance(each, dict)]

    def _heard(self) -> Iterator[Any]:
        self._file.seek(0)
        for line in self._file.readlines()[1:]:
            with suppress(ValueError):
                yield json.loads(line)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        with suppress(OSError):
            self._file.close()


@contextmanager
def announced(home: Home, session_id: str, changes: Sequence[Change]) -> Iterator[None]:
    """Around changes that muxdesk makes itself, and so knows exactly."""
    reports = [_report(change) for change in changes]
    told = _tell(home, session_id, reports)
    try:
        yield
    finally:
        # A span may have opened meanwhile, on either side of the change.
        _tell(home, session_id, reports, but=told)


def is_watching(home: Home, session_id: str | None = None) -> bool:
    """Whether that chat, or else any, has a span open."""
    return any(session_id in (None, _owner(file.name)) for file in _others(home, ""))


def _tell(
    home: Home, session_id: str, reports: Sequence[object], but: Sequence[str] = ()
) -> list[str]:
    told = []
    for file in _others(home, session_id) if reports else ():
        if file.name not in but:
            with suppress(OSError), open(file.name, "ab", buffering=0, opener=_existing) as end:
                end.write("".join(f"{json.dumps(each)}\n" for each in reports).encode())
            told.append(file.name)
    return told


def _others(home: Home, session_id: str) -> Iterator[TextIO]:
    for path in _folder(home).glob("[!.]*"):
        with suppress(OSError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if _owner(path.name) != session_id:
                    yield file
            else:
                path.unlink()


def _existing(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_CREAT)


def _report(change: Change) -> _Report:
    return change.path, change.before and change.before.digest, change.after and change.after.digest


def _owner(path: str) -> str:
    return Path(path).stem


def _folder(home: Home) -> Path:
    return home.data / "locks" / "spans"
