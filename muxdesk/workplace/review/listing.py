"""Which files differ in a scope. It reads none of them, so a long list is ready at once."""

import os
from typing import Literal

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.workplace.checkpoints.history import Edit, FileRuns, History, Turn, grouped
from muxdesk.workplace.checkpoints.undo import Selection

Scope = Literal["turn", "chat", "uncommitted", "branch"]
Kind = Literal["added", "modified", "deleted", "renamed"]
EARLIER_TURN = "To undo an earlier turn, choose it in Changes, or with --turn."


@record
class Entry:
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
    def kind(self) -> Kind:
        if self.file.runs[-1].after is None:
            return "deleted"
        if self.old_name:
            return "renamed"
        return "modified" if self.file.runs[0].before else "added"


@record
class LastUndo:
    names: tuple[str, ...]
    redo: Selection
    # The folder in the trash that has the versions which it replaced, if it replaced any.
    trash: str = ""


@record
class Review:
    scope: Scope
    entries: tuple[Entry, ...] = ()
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
    def standing(self) -> Selection:
        return Selection(tuple(k for e in self.entries if not e.undone for k in e.file.edits))

    @property
    def undone(self) -> Selection:
        return Selection(
            tuple(k for e in self.entries if e.undone for k in e.file.edits), redo=True
        )


def review_turn(history: History, turn_id: str | None) -> Review:
    """Without an id, or with an unknown one, the last turn that changed files."""
    turns = tuple(history.turns())
    turn = next((each for each in turns if each.id == turn_id), turns[0] if turns else None)
    edits = history.of_turn(turn.id) if turn else []
    notes = tuple(history.notes([turn.id] if turn else None))
    return Review("turn", entries(history, edits), notes, turns, turn, last_undo(history))


def last_turn(history: History, *, with_shared: bool = False) -> Selection:
    """What stands of the last turn that changed files and has not been undone."""
    for turn in history.turns():
        review = review_turn(history, turn.id)
        edits, standing = history.of_turn(turn.id), set(review.standing.edits)
        rest = [edit for edit in edits if edit.key in standing]
        # What an undo has left does not hold up the next.
        is_done = len(history.standing(edits)) < len(edits) and all(
            edit.key in history.last_copies if with_shared else history.is_left_by_undo(edit)
            for edit in rest
        )
        if rest and not is_done:
            return review.standing
        if turn.has_gap and not review.entries:
            raise MuxdeskError(f"{' '.join(review.notes)} {EARLIER_TURN}")
    raise MuxdeskError("There is nothing to undo: no turn has changes that still stand.")


def counts(history: History) -> dict[str, int | None]:
    """By turn, the files whose changes stand. None if a missing checkpoint is all there is."""
    by_turn = grouped(history.edits, lambda edit: edit.source.turn_id)
    return {
        turn.id: len(history.files(history.standing(by_turn[turn.id]))) if changed else None
        for turn in history.turns()
        if (changed := history.files(by_turn.get(turn.id, []))) or turn.has_gap
    }


def review_chat(history: History) -> Review:
    notes, turns = tuple(history.notes()), tuple(history.turns())
    return Review("chat", entries(history, history.edits), notes, turns, None, last_undo(history))


def entries(history: History, edits: list[Edit]) -> tuple[Entry, ...]:
    """A file shows what stands of its edits, or what was undone if nothing does."""
    standing = history.standing(edits)
    changed = {edit.change.path for edit in standing}
    undone = (edit for edit in edits if edit.change.path not in changed)
    left_as = history.left_as()
    found = [
        entry_of(history, file, is_undone, left_as.get(file.path))
        for is_undone, own in ((False, standing), (True, undone))
        for file in history.files(own)
    ]
    return tuple(sorted(found, key=in_tree_order))


def entry_of(
    history: History, file: FileRuns, undone: bool = False, left_as: str | None = None
) -> Entry:
    old_name = file.old_path and history.name(file.old_path)
    ignored = not history.ignored.isdisjoint((file.path, file.old_path))
    name, stamp = history.name(file.path), stamp_of(file.path)
    return Entry(file, name, old_name, undone, left_as, stamp, ignored)


def in_tree_order(entry: Entry) -> tuple[list[str], str]:
    """The files of a folder stay together."""
    *folders, name = entry.name.split("/")
    return folders, name


def stamp_of(path: str) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def last_undo(history: History) -> LastUndo | None:
    """Redo goes back through the undos in turn, as in an editor."""
    redone: set[tuple[str, str]] = set()
    for reversal in reversed(history.reversals):
        marks = {(edit, hunk) for edit in reversal.edits for hunk in reversal.hunks or ("",)}
        if reversal.redo:
            redone |= marks
        elif not marks <= redone:
            redo = Selection(reversal.edits, reversal.hunks, redo=True)
            return LastUndo(reversal.names, redo, reversal.trash)
    return None
