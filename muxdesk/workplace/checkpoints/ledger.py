"""What a chat has changed on disk and what was undone, kept beside its logs.

It belongs to the chat and not to a branch: regenerating a reply does not undo its writes.
Each fact is a file of its own that is only ever replaced, so forks can share them as hard links.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import write_atomically
from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.protocol.changes import Version
from muxdesk.workplace.checkpoints.contents import Content, Step, digest

T = TypeVar("T")
_PROMPT_CHARS = 200
_WRITES, _SPANS, _REVERSALS = "changes", "spans", "reversals"
_UNFINISHED, _OPEN_SPAN = "unfinished-undo.json", "open-span.jsonl"
_UNSAVED = ".unsaved"
_NO_ROOM = "It could not be saved. The disk may have been full."


class Change(NamedTuple):
    """None is no file."""

    path: str
    before: Version | None
    after: Version | None
    renamed_from: str | None = None
    # Nothing shows that the turn made it, so it may be the user's work or another chat's.
    shared: bool = False

    @classmethod
    def load(cls, values: list[Any]) -> "Change":
        path, before, after, *rest = values
        return cls(path, before and Version(*before), after and Version(*after), *rest)


class Origin(NamedTuple):
    """Where the content of some files may have come from. With no source, that is not known."""

    paths: tuple[str, ...]
    # Files and folders of which there is no copy, and their sizes then.
    files: Mapping[str, int] = {}
    stashes: tuple[str, ...] = ()


@record
class Write:
    """A change that muxdesk made itself: a file tool's, or one brought back from a worktree."""

    path: str
    # Digests. None or an empty one means that there was no file.
    before: str | None
    after: str
    # The user message that led to it, and the start of its text.
    turn_id: str
    prompt: str
    # The time, but later than every earlier record's whatever the clock says.
    nanoseconds: int
    # Format 1 marked a revert here.
    reverted: bool = False
    reply_id: str = ""
    new_folders: tuple[str, ...] = ()
    # Before and after. A file tool leaves them as they are, and does not know them.
    modes: tuple[int | None, ...] = (None, None)

    def versions(self, mode: int | None = None) -> tuple[Version | None, Version | None]:
        """Before and after, with `mode` where its own is not known."""
        before, after = (
            Version(name, mode if own is None else own) if name else None
            for name, own in zip((self.before, self.after), self.modes, strict=True)
        )
        return before, after


@record
class Span:
    """What changed between two snapshots, while the chat's commands ran."""

    turn_id: str
    prompt: str
    nanoseconds: int
    reply_id: str = ""
    # None until the second snapshot is taken.
    seconds: float | None = None
    # Of the last write that it includes.
    last_write: int = 0
    changes: tuple[Change, ...] = ()
    new_folders: tuple[str, ...] = ()
    # Why the changes are not known.
    missing: str = ""
    # Files that changed but have no copy, and why.
    left_out: dict[str, str] = field(default_factory=dict)
    # Files that someone else changed during the turn.
    by_others: tuple[str, ...] = ()
    # It was kept open for a background job.
    with_job: bool = False
    # Its commands committed, or switched branch.
    moved_head: bool = False
    # They deleted the whole folder that the snapshots cover.
    deleted_root: bool = False
    root: str = ""
    origins: tuple[Origin, ...] = ()
    # The permissions of the folders that it made or removed.
    folder_modes: dict[str, int] = field(default_factory=dict)
    # Of the files that the turn changed: those that git ignores, and those with other hard links.
    ignored: tuple[str, ...] = ()
    linked: tuple[str, ...] = ()
    # muxdesk was ended while it was open, and took the second snapshot later.
    recovered: bool = False


@record
class Reversal:
    """An undo or a redo, of whole edits or of some hunks of them."""

    redo: bool
    edits: tuple[str, ...]
    hunks: tuple[str, ...]
    # What it does to the files. Those that are `new_folders` of an undone edit go when empty.
    steps: tuple[Change, ...]
    folders: tuple[str, ...]
    # The files as users know them.
    names: tuple[str, ...]
    nanoseconds: int = 0
    # The folders that it brings back, with their permissions.
    folder_modes: dict[str, int] = field(default_factory=dict)
    # Files that it writes in place, because they have other names too.
    linked: tuple[str, ...] = ()
    # Where the versions that it replaced are.
    trash: str = ""


class FileLedger:
    def __init__(self, home: Home, session_id: str) -> None:
        self.home = home
        self.session_id = session_id
        self._root = home.session_logs(session_id) / "files"
        # Outside the root, so that no fork inherits it.
        self._unfinished = self._root.with_name(_UNFINISHED)
        self._open_span = self._root.with_name(_OPEN_SPAN)

    def add(self, steps: Sequence[Step], turn_id: str, prompt: str, reply_id: str) -> list[Write]:
        """All of them, or none."""
        now = self.now()
        writes = [
            Write(
                step.path,
                step.old and self.keep(step.old.data),
                self.keep(step.new.data) if step.new else "",
                turn_id,
                prompt[:_PROMPT_CHARS],
                now,
                reply_id=reply_id,
                new_folders=tuple(str(f) for f in Path(step.path).parents if not os.path.isdir(f)),
                modes=(step.old and step.old.mode, step.new and step.new.mode),
            )
            for step in steps
        ]
        try:
            for write in writes:
                self.save(write)
        except MuxdeskError:
            self.discard(*writes)
            raise
        return writes

    def begin_span(self, turn_id: str, prompt: str, reply_id: str) -> Span:
        return Span(turn_id, prompt[:_PROMPT_CHARS], self.now(), reply_id)

    def save(self, fact: Write | Span | Reversal) -> None:
        self._save(self._file(fact), fact)

    def discard(self, *facts: Write | Span) -> None:
        for fact in facts:
            with suppress(OSError):
                self._file(fact).unlink()

    def now(self) -> int:
        names = (name for kind in (_WRITES, _SPANS, _REVERSALS) for name in self._names(kind))
        latest = max((int(name[:20]) for name in names), default=0)
        return max(time.time_ns(), latest + 1)

    def writes(self, since: int = 0) -> list[Write]:
        """Oldest first. One whose record is damaged cannot be undone, and is left out."""
        return self._read(_WRITES, Write, since)

    def spans(self) -> list[Span]:
        marks = (name.split(".") for name in self._names(_SPANS) if name.endswith(_UNSAVED))
        unsaved = [
            Span(turn_id, "", int(at), seconds=0, missing=_NO_ROOM) for at, turn_id, _ in marks
        ]
        return sorted([*self._read(_SPANS, Span), *unsaved], key=lambda span: span.nanoseconds)

    def save_span(self, span: Span) -> None:
        """If that fails, an empty file says so, which even a full disk takes."""
        mark = self._file(span).with_suffix(f".{span.turn_id}{_UNSAVED}")
        try:
            self.save(span)
        except MuxdeskError:
            with suppress(OSError):
                mark.touch()
            raise

    def note_open_span(self, entry: object, *, is_first: bool = False) -> None:
        """What it takes to finish the open span after a crash."""
        with self._explained(), self._open_span.open("w" if is_first else "a") as file:
            print(json.dumps(entry), file=file)

    def open_span_notes(self) -> list[Any]:
        with suppress(OSError, ValueError):
            return [json.loads(line) for line in self._open_span.read_text().split("\n")[:-1]]
        return []

    def drop_open_span_notes(self) -> None:
        with suppress(OSError):
            self._open_span.unlink()

    def reversals(self) -> list[Reversal]:
        return self._read(_REVERSALS, Reversal)

    def unfinished(self) -> Reversal | None:
        """The undo that has begun, and of which the model has not been told."""
        return _load(self._unfinished, Reversal)

    def begin(self, reversal: Reversal) -> Reversal:
        reversal = replace(reversal, nanoseconds=self.now())
        self._save(self._unfinished, reversal)
        return reversal

    def finish(self) -> None:
        with self._explained():
            self._unfinished.unlink(missing_ok=True)

    def keep(self, data: bytes, *, durably: bool = True) -> str:
        file = self._root / "snapshots" / digest(data)
        with self._explained():
            # The size gives away a copy that a crash has cut short.
            if not file.exists() or file.stat().st_size != len(data):
                self._make_folder(file.parent)
                if durably:
                    write_atomically(file, data)
                else:
                    file.write_bytes(data)
        return file.name

    def kept_bytes(self) -> int:
        with suppress(OSError):
            return sum(each.stat().st_size for each in os.scandir(self._root / "snapshots"))
        return 0

    def snapshot(self, name: str) -> bytes:
        with suppress(OSError):
            data = (self._root / "snapshots" / name).read_bytes()
            if digest(data) == name:
                return data
        raise MuxdeskError("muxdesk's copy of an earlier version is missing or damaged.")

    def content(self, version: Version | None) -> Content | None:
        return version and Content(self.snapshot(version.digest), version.mode)

    def _file(self, fact: Write | Span | Reversal) -> Path:
        if isinstance(fact, Write):
            name = f"{fact.nanoseconds:020}-{digest(os.fsencode(fact.path))[:16]}"
            return self._root / _WRITES / f"{name}.json"
        kind = _SPANS if isinstance(fact, Span) else _REVERSALS
        return self._root / kind / f"{fact.nanoseconds:020}.json"

    def _names(self, kind: str) -> list[str]:
        with suppress(OSError):
            return [name for name in os.listdir(self._root / kind) if name[:20].isdecimal()]
        return []

    def _read(self, kind: str, make: Callable[..., T], since: int = 0) -> list[T]:
        names = sorted(name for name in self._names(kind) if int(name[:20]) >= since)
        return [fact for name in names if (fact := _load(self._root / kind / name, make))]

    def _save(self, file: Path, fact: Write | Span | Reversal) -> None:
        values = {each.name: getattr(fact, each.name) for each in fields(fact)}
        with self._explained():
            self._make_folder(file.parent)
            write_atomically(file, json.dumps(values).encode())

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            for each in (self._root.parent, self._root, folder):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MuxdeskError(
                f"Cannot keep the file's history in {self._root}: {error.strerror}. "
                "Free some space there, or fix its permissions."
            ) from error


def chats_in_mid_undo(home: Home) -> list[str]:
    return [file.parent.name for file in home.logs.glob(f"*/{_UNFINISHED}")]


def chats_with_open_span(home: Home) -> list[str]:
    return [file.parent.name for file in home.logs.glob(f"*/{_OPEN_SPAN}")]


def _load(file: Path, make: Callable[..., T]) -> T | None:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        values = json.loads(file.read_bytes())
        for name, value in values.items():
            if isinstance(value, list):
                if name == "origins":
                    value = [Origin(tuple(paths), sizes, tuple(ids)) for paths, sizes, ids in value]
                has_changes = name in ("changes", "steps")
                values[name] = tuple(map(Change.load, value) if has_changes else value)
        return make(**values)
    return None
