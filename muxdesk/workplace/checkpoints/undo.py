"""Takes edits back, or makes them again, without losing anyone else's. Everything here blocks."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.workplace.checkpoints.contents import (
    LINK,
    Content,
    PutBackError,
    Step,
    in_order,
    read_content,
    remove_if_empty,
    remove_temporary,
    replace_all,
    replace_content,
)
from muxdesk.workplace.checkpoints.history import FileRuns, History, Run
from muxdesk.workplace.checkpoints.hunks import texts, without
from muxdesk.workplace.checkpoints.ledger import Change, FileLedger, Reversal, Version
from muxdesk.workplace.checkpoints.neighbours import announced
from muxdesk.workplace.lines import merge

_MAX_CONFLICTS_NAMED = 5


@record
class Selection:
    """The keys of edits. With `hunks`, only those hunks of them."""

    edits: tuple[str, ...]
    hunks: tuple[str, ...] = ()
    redo: bool = False


@record
class FilePlan:
    """A rename has two steps. A conflict has none, and says why."""

    file: FileRuns
    steps: tuple[Step, ...]
    conflict: str = ""


class ConflictError(MuxdeskError):
    pass


def plan(history: History, selection: Selection) -> tuple[Selection, list[FilePlan]]:
    """What is left to do of the selection, and what that would do to each file as it is now."""
    keys = set(selection.edits)
    want_undone = selection.redo and not selection.hunks
    edits = [e for e in history.edits if e.key in keys and (e.key in history.undone) == want_undone]
    files = history.files(edits, even_unchanged=True)
    if selection.hunks and not selection.redo and _is_all_that_is_left(history, files, selection):
        selection = replace(selection, hunks=())
    selection = replace(selection, edits=tuple(edit.key for edit in edits))
    plans = [_plan_file(history, file, selection) for file in files]
    leaving = {step.path for each in plans for step in each.steps if step.new is None}
    return selection, [_unless_obstructed(history, each, leaving) for each in plans]


def apply(history: History, selection: Selection) -> Reversal:
    """In all of the files or none. Call `ledger.finish` once the model has been told."""
    selection, plans = plan(history, selection)
    verb = "redo" if selection.redo else "revert"
    if not plans:
        raise MuxdeskError(f"There is nothing left to {verb} there.")
    if conflicts := [each for each in plans if each.conflict]:
        named = [f"Cannot {verb} {history.name(c.file.path)}. {c.conflict}" for c in conflicts]
        if (more := len(named) - _MAX_CONFLICTS_NAMED) > 0:
            named[_MAX_CONFLICTS_NAMED:] = [f"{more:,} more files have conflicts."]
        raise ConflictError("\n".join(named) + " No file was touched.")
    ledger = history.ledger
    steps = in_order(step for each in plans for step in each.steps)
    changes = [Change(s.path, _kept(ledger, s.old), _kept(ledger, s.new)) for s in steps]
    chosen = set(selection.edits)
    made = {f for edit in history.edits if edit.key in chosen for f in edit.source.new_folders}
    emptied = {str(folder) for s in steps if s.new is None for folder in Path(s.path).parents}
    changed = [each.file for each in plans if each.steps] or [each.file for each in plans]
    reversal = ledger.begin(
        Reversal(
            selection.redo,
            selection.edits,
            selection.hunks,
            tuple(changes),
            tuple(sorted(made & emptied, reverse=True)),
            tuple(history.name(p) for file in changed for p in (file.old_path, file.path) if p),
        )
    )
    with announced(ledger.home, ledger.session_id, changes):
        try:
            replace_all(steps, _temporary(reversal))
        except PutBackError:
            # After any other error the record stays, and the undo is finished later.
            ledger.finish()
            raise
    _conclude(reversal, ledger)
    return reversal


def resume(ledger: FileLedger, reversal: Reversal) -> list[str]:
    """Finishes what a crash cut short. Returns the paths that it had to leave as they are."""
    left = []
    if reversal not in ledger.reversals():
        for path, before, after, *_ in reversal.steps:
            remove_temporary(Path(path), _temporary(reversal))
            try:
                now = read_content(Path(path))
                # The user may have gone on working since.
                new = _carried(now, ledger.content(before), ledger.content(after))
                if new != now:
                    replace_content(Path(path), now, new, _temporary(reversal))
            except MuxdeskError:
                left.append(path)
        _conclude(reversal, ledger)
    return left


def _conclude(reversal: Reversal, ledger: FileLedger) -> None:
    for folder in reversal.folders:
        remove_if_empty(Path(folder))
    ledger.save(reversal)


def _plan_file(history: History, file: FileRuns, selection: Selection) -> FilePlan:
    if folder := history.lost_folder(file.path):
        return FilePlan(file, (), f"It was in {folder}, which has been moved or removed since.")
    try:
        return FilePlan(file, tuple(s for s in _steps(history, file, selection) if s.old != s.new))
    except MuxdeskError as error:
        chosen = set(selection.edits)
        own = [edit for edit in history.edits if edit.change.path == file.path]
        last = max(edit.order for edit in own if edit.key in chosen)
        later = not selection.redo and any(e.order > last for e in history.standing(own))
        way_out = " A later turn changed it too: try reverting that first." if later else ""
        return FilePlan(file, (), f"{error}{way_out}")


def _steps(history: History, file: FileRuns, selection: Selection) -> Iterator[Step]:
    source, target = file.path, file.path
    if file.old_path and not selection.hunks:
        source, target = (file.old_path, target) if selection.redo else (source, file.old_path)
    found = new = read_content(Path(source))
    in_the_way = None if source == target else read_content(Path(target))
    if in_the_way and found:
        raise ConflictError(f"There is a file at {history.name(target)} again.")
    if in_the_way:
        # It has been moved back already.
        source, found, new = target, in_the_way, in_the_way
    for run in file.runs if selection.redo else reversed(file.runs):
        new = _carried(new, *_ends(history.ledger, run, selection))
    if source != target:
        if not (found or new):
            raise ConflictError("It has been moved or deleted since.")
        yield Step(source, found, None)
    yield Step(target, found if source == target else None, new)


def _ends(
    ledger: FileLedger, run: Run, selection: Selection
) -> tuple[Content | None, Content | None]:
    """What the run has made of the file so far, and what it is to make of it."""
    before, after = ledger.content(run.before), ledger.content(run.after)
    so_far = without(before, after, run.undone_hunks)
    if not selection.hunks:
        return (before, so_far) if selection.redo else (so_far, before)
    change = run.undone_hunks.difference if selection.redo else run.undone_hunks.union
    return so_far, without(before, after, change(selection.hunks))


def _is_all_that_is_left(history: History, files: Sequence[FileRuns], selection: Selection) -> bool:
    with suppress(MuxdeskError):
        return all(
            not file.old_path
            and _ends(history.ledger, run, selection)[1] == history.ledger.content(run.before)
            for file in files
            for run in file.runs
        )
    return False


def _carried(now: Content | None, base: Content | None, target: Content | None) -> Content | None:
    """`now`, changed as `base` would have to be to become `target`."""
    if base == target:
        return now
    if now is None:
        if base and target:
            raise ConflictError("It has been deleted since.")
        return target
    if target is None:
        if not now.same(base):
            raise ConflictError(
                "It has been edited since it was created, and deleting it would lose that."
            )
        return None
    if base is None:
        if not now.same(target):
            raise ConflictError("Another file has been made in its place since.")
        return now
    if now.same(base) or now.same(target):
        data = target.data
    elif base.same(target) and now.mode != LINK:
        data = now.data
    else:
        data = _merged(now, base, target)
    if data != now.data and _is_read_only(now) and not _is_read_only(base):
        raise ConflictError("It has been made read-only since.")
    return Content(data, _carried_mode(now.mode, base.mode, target.mode))


def _merged(now: Content, base: Content, target: Content) -> bytes:
    if LINK in (now.mode, base.mode, target.mode):
        raise ConflictError("It has been replaced since, and symlinks cannot be merged.")
    if not (three := texts(base, now, target)):
        raise ConflictError(
            "It has been changed since, and is binary or in another encoding, so it cannot be "
            "merged."
        )
    merged = merge(*(each.characters for each in three))
    if merged is None:
        raise ConflictError(
            "The same lines, or those next to them, have been edited since, and that would be lost."
        )
    return three[1].encode(merged)


def _carried_mode(now: int | None, base: int | None, target: int | None) -> int | None:
    if LINK in (now, target):
        return target
    if now is None or base is None or target is None or base == LINK:
        return now
    flipped = base ^ target
    return now & ~flipped | target & flipped


def _is_read_only(content: Content) -> bool:
    return content.mode not in (None, LINK) and not (content.mode or 0) & 0o222


def _unless_obstructed(history: History, each: FilePlan, leaving: Collection[str]) -> FilePlan:
    for step in each.steps:
        if step.old is None and (obstacle := _obstacle(Path(step.path), leaving)):
            return FilePlan(each.file, (), f"{history.name(obstacle)} is in its way.")
    return each


def _obstacle(path: Path, leaving: Collection[str]) -> str | None:
    """A file or symlink where one of its folders belongs, or one in a folder that has its name."""
    for folder in map(str, reversed(path.parents)):
        if os.path.islink(folder) or not os.path.isdir(folder):
            return folder if os.path.lexists(folder) and folder not in leaving else None
    for folder, folders, files in os.walk(path):
        for inside in (os.path.join(folder, name) for name in folders + files):
            if inside not in leaving and (os.path.islink(inside) or not os.path.isdir(inside)):
                return inside
    return None


def _kept(ledger: FileLedger, content: Content | None) -> Version | None:
    return content and Version(ledger.keep(content.data), content.mode)


def _temporary(reversal: Reversal) -> str:
    """The same after a crash, so that it can be found and removed."""
    return f".muxdesk-undo-{reversal.nanoseconds}"
