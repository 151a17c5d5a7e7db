"""What has changed in a chat's files, and what an undo would do to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from muxdesk.base.records import record

MAX_SNAPSHOT_BYTES = 10 << 20
Scope = Literal["turn", "chat", "uncommitted", "branch"]
ChangeKind = Literal["added", "modified", "deleted", "renamed"]
# `edited`: the file is no longer as the chat, or an undo, left it.
FileState = Literal["current", "edited", "deleted", "reverted"]
CONTEXT_LINES = 3


class Version(NamedTuple):
    """A `Content` that the ledger holds."""

    digest: str
    mode: int | None = None


@record
class Run:
    """Edits to one file that nobody else's came between."""

    before: Version | None
    after: Version | None
    edits: tuple[str, ...] = ()
    undone_hunks: frozenset[str] = frozenset()
    shared: bool = False
    renamed_from: str | None = None


@record
class FileRuns:
    """If the file was renamed, its first run starts from what was at `old_path`."""

    path: str
    runs: tuple[Run, ...]
    old_path: str | None = None

    @property
    def edits(self) -> tuple[str, ...]:
        return tuple(key for run in self.runs for key in run.edits)


@record
class Turn:
    id: str
    prompt: str
    at: float
    # A checkpoint of it is missing, or it changed something of which there is no copy.
    has_gap: bool


@record
class UndoSelection:
    """The keys of edits. With `hunks`, only those hunks of them."""

    edits: tuple[str, ...]
    hunks: tuple[str, ...] = ()
    redo: bool = False


@record
class ChangedFile:
    """Equal entries have equal diffs."""

    file: FileRuns
    # Relative to the root of the chat's workplace, where it is inside.
    name: str
    old_name: str | None = None
    undone: bool = False
    # The digest that the chat last left it with, and the state of the file on disk.
    left_as: str | None = None
    stamp: str = ""
    # Git ignores it, so it may hold secrets. Its lines are for the user's eyes only.
    ignored: bool = False

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def shared(self) -> bool:
        return any(run.shared for run in self.file.runs)

    @property
    def kind(self) -> ChangeKind:
        if self.file.runs[-1].after is None:
            return "deleted"
        if self.old_name:
            return "renamed"
        return "modified" if self.file.runs[0].before else "added"


@record
class LastUndo:
    names: tuple[str, ...]
    redo: UndoSelection
    # The folder in the trash that has the versions which it replaced, if it replaced any.
    trash: str = ""


@record
class Review:
    scope: Scope
    entries: tuple[ChangedFile, ...] = ()
    # What the list leaves out or may have wrong, in sentences for the user.
    notes: tuple[str, ...] = ()
    # Those that changed files, newest first, and the one shown.
    turns: tuple[Turn, ...] = ()
    turn: Turn | None = None
    last_undo: LastUndo | None = None
    # The root of the checkout that the chat works in, and what its branch is compared with.
    checkout: str | None = None
    base: str = ""

    @property
    def standing(self) -> UndoSelection:
        return UndoSelection(tuple(k for e in self.entries if not e.undone for k in e.file.edits))

    @property
    def undone(self) -> UndoSelection:
        return UndoSelection(
            tuple(k for e in self.entries if e.undone for k in e.file.edits), redo=True
        )


class ChangedLines(NamedTuple):
    """Old lines `start:end` became new lines `new_start:new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int
    id: str


@record
class RunDiff:
    """A run's two texts, with their line ends. A hunk is blocks whose context would touch."""

    run: Run
    old: Sequence[str]
    new: Sequence[str]
    hunks: tuple[tuple[ChangedLines, ...], ...]
    # Both again if they differ, such that UTF-8 with surrogateescape gives the file's own bytes.
    exact: tuple[Sequence[str], Sequence[str]] | None = None


@record
class FileDiff:
    entry: ChangedFile
    # Several where someone else edited the file in between.
    parts: tuple[RunDiff, ...] = ()
    # What its lines do not show, in sentences for the user.
    remarks: tuple[str, ...] = ()
    state: FileState = "current"
    added: int = 0
    removed: int = 0
    is_binary: bool = False


@record
class UndoOutcome:
    """One file's diff, from what it is now to what it would be."""

    diff: FileDiff
    edits: tuple[str, ...]
    # Why it cannot be done. The diff is then the change that stays.
    conflict: str = ""
    # The user may have made the change, or another chat.
    shared: bool = False
    # Without them, the file is that way already, or has a conflict.
    has_steps: bool = True


@record
class UndoPreview:
    selection: UndoSelection
    outcomes: tuple[UndoOutcome, ...]
    notes: tuple[str, ...]

    def only(self, outcomes: list[UndoOutcome]) -> UndoSelection:
        return replace(self.selection, edits=tuple(k for each in outcomes for k in each.edits))

    def wanted(self, *, with_shared: bool) -> list[UndoOutcome]:
        """A file that has changes of both kinds has an outcome without the shared, and one with."""
        if not with_shared:
            return [each for each in self.outcomes if not each.shared]
        whole = {
            k for each in self.outcomes if each.shared and not each.conflict for k in each.edits
        }
        return [each for each in self.outcomes if each.shared or not whole.issuperset(each.edits)]

    @property
    def certain(self) -> list[UndoOutcome]:
        """Those without a conflict that are surely this chat's."""
        return [each for each in self.wanted(with_shared=False) if not each.conflict]
