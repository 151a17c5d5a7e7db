"""What an undo or a redo would do to the files as they are now."""

from collections.abc import Iterable
from dataclasses import replace

from muxdesk.protocol.changes import (
    ChangedFile,
    FileDiff,
    FileRuns,
    Run,
    UndoOutcome,
    UndoPreview,
    UndoSelection,
    Version,
)
from muxdesk.workplace.checkpoints.contents import Content, digest
from muxdesk.workplace.checkpoints.history import History
from muxdesk.workplace.checkpoints.undo import FilePlan, plan
from muxdesk.workplace.review.diffs import chat_diff, diff_of
from muxdesk.workplace.review.listing import entry_of, in_tree_order

_MAX_DIFFS = 1000


def preview(
    history: History, selection: UndoSelection, also_turns: Iterable[str] = ()
) -> UndoPreview:
    """Its notes are about the turns of the selection, and `also_turns`."""
    keys, is_hunk = set(selection.edits), bool(selection.hunks)
    asked = history.standing(edit for edit in history.edits if edit.key in keys)
    selection, plans = plan(history, selection)
    shared = set() if selection.redo else {edit.key for edit in asked if edit.change.shared}
    doubtful = [each for each in plans if not shared.isdisjoint(each.file.edits)]
    if doubtful:
        sure = () if is_hunk else tuple(key for key in selection.edits if key not in shared)
        plans = plan(history, replace(selection, edits=sure))[1]
    groups = [(each, False) for each in plans] + [(each, True) for each in doubtful]
    groups = [(each, is_shared) for each, is_shared in groups if each.conflict or _matters(each)]
    outcomes = [_outcome(history, *group, n < _MAX_DIFFS) for n, group in enumerate(groups)]
    outcomes.sort(key=lambda each: (each.shared, in_tree_order(each.diff.entry)))
    notes = [] if selection.redo else [*history.notes_on_last_copies(asked)]
    if not (selection.redo or is_hunk):
        turns = {*also_turns, *(edit.source.turn_id for edit in asked)}
        notes += history.notes(turns, with_left_files=False)
    return UndoPreview(selection, tuple(outcomes), tuple(notes))


def _matters(each: FilePlan) -> bool:
    """Not a file that the turn made and removed again."""
    return bool(each.steps) or any(run.before != run.after for run in each.file.runs)


def _outcome(history: History, each: FilePlan, shared: bool, with_lines: bool) -> UndoOutcome:
    entry = entry_of(history, each.file)
    if each.conflict:
        diff = chat_diff(history.ledger, entry)
    elif each.steps:
        first, last = each.steps[0], each.steps[-1]
        contents = {_version(content): content for content in (first.old, last.new) if content}
        file = FileRuns(last.path, (Run(_version(first.old), _version(last.new)),))
        old_name = history.name(first.path) if first is not last else None
        outcome = ChangedFile(file, history.name(last.path), old_name, ignored=entry.ignored)
        if with_lines:
            diff = diff_of(outcome, lambda _, version: contents[version])
        else:
            diff = FileDiff(outcome, remarks=(f"Only {_MAX_DIFFS:,} files' lines are previewed.",))
    else:
        diff = FileDiff(entry, remarks=("It already has this content, so it stays unchanged.",))
    return UndoOutcome(diff, each.file.edits, each.conflict, shared, bool(each.steps))


def _version(content: Content | None) -> Version | None:
    return content and Version(digest(content.data), content.mode)
