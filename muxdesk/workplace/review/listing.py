"""Which files differ in a scope. It reads none of them, so a long list is ready at once."""

import os

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.changes import ChangedFile, FileRuns, LastUndo, Review, UndoSelection
from muxdesk.workplace.checkpoints.history import Edit, History, grouped

EARLIER_TURN = "To undo an earlier turn, choose it in Changes, or with --turn."


def review_turn(history: History, turn_id: str | None) -> Review:
    """Without an id, or with an unknown one, the last turn that changed files."""
    turns = tuple(history.turns())
    turn = next((each for each in turns if each.id == turn_id), turns[0] if turns else None)
    edits = history.of_turn(turn.id) if turn else []
    notes = tuple(history.notes([turn.id] if turn else None))
    return Review("turn", entries(history, edits), notes, turns, turn, last_undo(history))


def last_turn(history: History, *, with_shared: bool = False) -> UndoSelection:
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


def entries(history: History, edits: list[Edit]) -> tuple[ChangedFile, ...]:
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
) -> ChangedFile:
    old_name = file.old_path and history.name(file.old_path)
    ignored = not history.ignored.isdisjoint((file.path, file.old_path))
    name, stamp = history.name(file.path), stamp_of(file.path)
    return ChangedFile(file, name, old_name, undone, left_as, stamp, ignored)


def in_tree_order(entry: ChangedFile) -> tuple[list[str], str]:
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
            redo = UndoSelection(reversal.edits, reversal.hunks, redo=True)
            return LastUndo(reversal.names, redo, reversal.trash)
    return None
