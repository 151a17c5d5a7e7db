"""Takes edits back, or makes them again, without losing anyone else's. Everything here blocks."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.protocol.changes import FileRuns, Run, UndoSelection, Version
from muxdesk.workplace.checkpoints.comparison import folded, stamp_of
from muxdesk.workplace.checkpoints.contents import (
    LINK,
    Content,
    PutBackError,
    Step,
    in_order,
    is_folder,
    make_folder,
    read_content,
    remove_if_empty,
    remove_temporary,
    replace_all,
    replace_content,
    telling_lines,
)
from muxdesk.workplace.checkpoints.history import History
from muxdesk.workplace.checkpoints.hunks import texts, without
from muxdesk.workplace.checkpoints.ledger import Change, FileLedger, Reversal, Span
from muxdesk.workplace.checkpoints.neighbours import announced
from muxdesk.workplace.checkpoints.trash import put_in_trash
from muxdesk.workplace.lines import merge

_MAX_CONFLICTS_NAMED = 5
# Less than this may be the same by chance, as an import is.
_MOVED_CHARS = 30
_SQLITE = b"SQLite format 3\0"


@record
class FilePlan:
    """A rename has two steps. A conflict has none, and says why."""

    file: FileRuns
    steps: tuple[Step, ...]
    conflict: str = ""


class ConflictError(MuxdeskError):
    pass


def plan(history: History, selection: UndoSelection) -> tuple[UndoSelection, list[FilePlan]]:
    """What is left to do of the selection, and what that would do to each file as it is now."""
    keys = set(selection.edits)
    want_undone = selection.redo and not selection.hunks
    edits = [e for e in history.edits if e.key in keys and (e.key in history.undone) == want_undone]
    if not selection.redo:
        edits = [edit for edit in edits if edit.key not in history.last_copies]
    files = history.files(edits, even_unchanged=True)
    if selection.hunks and not selection.redo and _is_all_that_is_left(history, files, selection):
        selection = replace(selection, hunks=())
    selection = replace(selection, edits=tuple(edit.key for edit in edits))
    plans = [_plan_file(history, file, selection) for file in files]
    leaving = {step.path for each in plans for step in each.steps if step.new is None}
    plans = [_unless_obstructed(history, each, leaving) for each in plans]
    while (checked := _unless_half_done(history, selection, plans)) != plans:
        plans = checked
    return selection, plans


def apply(history: History, selection: UndoSelection) -> Reversal:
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
    sources = {
        id(edit.source): edit.source for edit in history.edits if edit.key in chosen
    }.values()
    spans = [each for each in sources if isinstance(each, Span)]
    made = {folder for source in sources for folder in source.new_folders}
    modes = {folder: mode for span in reversed(spans) for folder, mode in span.folder_modes.items()}
    removed = modes.keys() - made
    going, coming = (removed, made) if selection.redo else (made, removed)
    going = _around(going, (step.path for step in steps if step.new is None))
    coming = _around(coming, (step.path for step in steps if step.old is None))
    # Where the disk ignores case, a folder that is there may be the one that goes.
    coming = {f for f in coming if not is_folder(f) or folded(f) in map(folded, going)}
    kept = {step.new.data for step in steps if step.new}
    replaced = {step.path: step.old for step in steps if step.old and step.old.data not in kept}
    root, action = history.root or Path("/"), "redo" if selection.redo else "undo"
    trash = str(put_in_trash(ledger.home, root, replaced, action)) if replaced else ""
    changed = [each.file for each in plans if each.steps] or [each.file for each in plans]
    reversal = ledger.begin(
        Reversal(
            selection.redo,
            selection.edits,
            selection.hunks,
            tuple(changes),
            tuple(sorted(going, reverse=True)),
            tuple(history.name(p) for file in changed for p in (file.old_path, file.path) if p),
            folder_modes={folder: modes[folder] for folder in sorted(coming & modes.keys())},
            linked=tuple({path for span in spans for path in span.linked}),
            trash=trash,
        )
    )
    with announced(ledger.home, ledger.session_id, changes):
        try:
            replace_all(steps, _temporary(reversal), reversal.linked, partial(_prepare, reversal))
        except PutBackError:
            # After any other error the record stays, and the undo is finished later.
            ledger.finish()
            for folder in reversed(reversal.folder_modes):
                remove_if_empty(Path(folder))
            raise
    _conclude(reversal, ledger)
    return reversal


def resume(ledger: FileLedger, reversal: Reversal) -> list[str]:
    """Finishes what a crash cut short. Returns the paths that it had to leave as they are."""
    left = []
    if reversal not in ledger.reversals():
        _prepare(reversal)
        for path, before, after, *_ in reversal.steps:
            remove_temporary(Path(path), _temporary(reversal))
            try:
                now = read_content(Path(path))
                # The user may have gone on working since.
                new = _carried(now, ledger.content(before), ledger.content(after))
                if new != now:
                    in_place = path in reversal.linked
                    replace_content(Path(path), now, new, _temporary(reversal), in_place=in_place)
            except MuxdeskError:
                left.append(path)
        _conclude(reversal, ledger)
    return left


def _prepare(reversal: Reversal) -> None:
    """A private folder is private before anything is written into it."""
    for folder in reversal.folders:
        remove_if_empty(Path(folder))
    for folder, mode in reversal.folder_modes.items():
        make_folder(Path(folder), mode | 0o700)


def _conclude(reversal: Reversal, ledger: FileLedger) -> None:
    for folder in reversal.folders:
        remove_if_empty(Path(folder))
    for folder, mode in reversed(reversal.folder_modes.items()):
        make_folder(Path(folder), mode)
    ledger.save(reversal)


def _plan_file(history: History, file: FileRuns, selection: UndoSelection) -> FilePlan:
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


def _steps(history: History, file: FileRuns, selection: UndoSelection) -> Iterator[Step]:
    source, target = file.path, file.path
    if file.old_path and not selection.hunks:
        source, target = (file.old_path, target) if selection.redo else (source, file.old_path)
    found = new = read_content(Path(source))
    in_the_way = None if _is_one_file(source, target) else read_content(Path(target))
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


def _is_one_file(path: str, other: str) -> bool:
    """Also by two spellings, on a disk that ignores case."""
    return folded(path) == folded(other) and stamp_of(path) == stamp_of(other)


def _ends(
    ledger: FileLedger, run: Run, selection: UndoSelection
) -> tuple[Content | None, Content | None]:
    """What the run has made of the file so far, and what it is to make of it."""
    before, after = ledger.content(run.before), ledger.content(run.after)
    so_far = without(before, after, run.undone_hunks)
    if not selection.hunks:
        return (before, so_far) if selection.redo else (so_far, before)
    change = run.undone_hunks.difference if selection.redo else run.undone_hunks.union
    return so_far, without(before, after, change(selection.hunks))


def _is_all_that_is_left(
    history: History, files: Sequence[FileRuns], selection: UndoSelection
) -> bool:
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


def _unless_half_done(
    history: History, selection: UndoSelection, plans: list[FilePlan]
) -> list[FilePlan]:
    """Some changes belong together: both ends of a move, and a database and its journal."""
    steps = {step.path: step for each in plans for step in each.steps}
    homeless = {} if selection.redo else _lines_cut_elsewhere(history, selection, plans, steps)

    def checked(each: FilePlan) -> FilePlan:
        for path, old, new in each.steps:
            if homeless and (lost := _lines(old) - _lines(new)):
                moved = lost & homeless.keys()
                if moved == lost or sum(map(len, moved)) >= _MOVED_CHARS:
                    source = history.name(homeless[min(moved)])
                    why = f"It has lines that were moved from {source}, and they would be lost."
                    return FilePlan(each.file, (), f"{why} Undo their removal there first.")
            is_database = any(c and c.data.startswith(_SQLITE) for c in (old, new))
            for journal in (f"{path}-wal", f"{path}-journal") if is_database else ():
                if journal not in steps and any(stamp_of(journal)[1:2]):
                    why = f"It is a database with changes in {history.name(journal)}."
                    return FilePlan(each.file, (), f"{why} Close the program that uses it.")
            database = (
                path.rpartition("-")[0] if path.endswith(("-wal", "-shm", "-journal")) else ""
            )
            if (
                database
                and database not in steps
                and stamp_of(database)[1:2]
                and _is_database(database)
            ):
                return FilePlan(
                    each.file, (), f"It belongs to {history.name(database)}, which stays."
                )
        return each

    return [checked(each) for each in plans]


def _is_database(path: str) -> bool:
    with suppress(MuxdeskError):
        content = read_content(Path(path))
        return content is not None and content.data.startswith(_SQLITE)
    return True


def _lines_cut_elsewhere(
    history: History, selection: UndoSelection, plans: Sequence[FilePlan], steps: Mapping[str, Step]
) -> dict[bytes, str]:
    """The lines that the same turns took out of a file, which would not get them back."""
    turns = history.turns_of(selection.edits)
    done = {key for each in plans if not each.conflict for key in each.file.edits}
    staying = [
        edit
        for edit in history.standing(history.edits)
        if edit.source.turn_id in turns and (selection.hunks or edit.key not in done)
    ]
    cut: dict[bytes, str] = {}
    for file in history.files(staying) if steps else ():
        with suppress(MuxdeskError):
            step = steps.get(file.path)
            gone = set[bytes]()
            for run in file.runs:
                before, after = map(history.ledger.content, (run.before, run.after))
                gone |= _lines(before) - _lines(after)
            gone -= _lines(step.new if step else read_content(Path(file.path)))
            cut |= dict.fromkeys(gone, file.path)
    for step in steps.values() if cut else ():
        for line in _lines(step.new):
            cut.pop(line, None)
    return cut


def _lines(content: Content | None) -> set[bytes]:
    return telling_lines(content.data) if content else set()


def _around(folders: Collection[str], paths: Iterable[str]) -> set[str]:
    """Those of the folders that hold one of the paths, and those inside these."""
    holding = {str(each) for path in paths for each in Path(path).parents}.intersection(folders)
    return {f for f in folders if not holding.isdisjoint(map(str, (f, *Path(f).parents)))}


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
