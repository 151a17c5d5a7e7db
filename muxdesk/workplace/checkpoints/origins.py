"""Where new content may have come from that undo could not put back. Everything here blocks."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from muxdesk.workplace.checkout import Checkout, find_checkout
from muxdesk.workplace.checkpoints.comparison import GENERATED, Reason, Snapshot, Stamp, stamp_of
from muxdesk.workplace.checkpoints.evidence import (
    CLOCK_SLACK_SECS,
    Call,
    Evidence,
    destinations,
    expanded,
)
from muxdesk.workplace.checkpoints.ledger import Change, Origin
from muxdesk.workplace.checkpoints.programs import Programs
from muxdesk.workplace.checkpoints.scripts import Action
from muxdesk.workplace.git import GitError

_MOST_WATCHED = 1000


class NamedFiles:
    """The files that one turn's scripts name, as they were before each script ran."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.began = time.time()
        # What the turn itself has made. Nobody misses a temporary file.
        self._own: set[str] = set()
        self._first_stashes: Collection[str] | None = None
        # The rest is about the open span.
        self.programs = Programs()
        self._changed_at: dict[str, set[float]] = defaultdict(set)
        self._watched: dict[str, float] = {}
        # A save before a move is a change to the file's new name too.
        self._moved_to: dict[str, set[str]] = defaultdict(set)
        # When a file was first missed, and those that a script itself may take away.
        self._missed_at: dict[str, float] = {}
        self._may_go: set[str] = set()
        self._uncovered: dict[str, tuple[Reason, Stamp]] = {}
        self._sources: list[tuple[Action, str, int]] = []
        self._has_run_a_program = False

    def begin_span(self, before: Snapshot, own: Iterable[str], *, job_goes_on: bool) -> None:
        self._own.update(own)
        if self._first_stashes is None:
            self._first_stashes = before.stashes
        self._changed_at.clear()
        self._missed_at.clear()
        self._uncovered.clear()
        self.programs = Programs()
        if not job_goes_on:
            self._watched.clear()
            self._moved_to.clear()
            self._may_go.clear()
            self._sources.clear()
            self._has_run_a_program = False

    def expect(self, script: str, folder: str, before: Snapshot) -> None:
        for action in self._actions(script, folder):
            self._has_run_a_program |= action.kind == "runs"
            written = (*action.targets, *action.outputs, *filter(None, [action.destination]))
            is_read = action.kind not in ("deletes", "chmods", "edits", "waits")
            read = (*action.operands, *action.hints)
            for pattern in (*read, *written):
                for path in expanded(pattern):
                    why, stamp = self._why_uncovered(path, before), stamp_of(path)
                    if why is None:
                        self._watch(path, action, before)
                    elif not stamp:
                        self._own.add(path)
                    elif self._own.isdisjoint(map(str, (path, *Path(path).parents))):
                        if pattern in written and pattern != action.destination:
                            self._uncovered.setdefault(path, (why, stamp))
                        is_used = is_read or (action.kind == "deletes" and self._may_be_used(path))
                        if is_used and pattern in read and why != GENERATED:
                            self._add_source(action, path)
        self.glance()

    def glance(self) -> None:
        """A snapshot shows only a file's last change, which may hide a save before it."""
        for path, known in self._watched.items():
            if (now := _change_time(path)) and now != known:
                for each in (path, *self._moved_to.get(path, ())):
                    self._changed_at[each].add(now)
                self._watched[path] = now
            elif known and not now and path not in self._may_go:
                self._missed_at.setdefault(path, time.time())

    def times_of_changes(self) -> dict[str, set[float]]:
        """Those that glances saw. A deletion counts if a command has made the file again."""
        for path, missed_at in self._missed_at.items():
            if os.path.lexists(path):
                self._changed_at[path].add(missed_at)
        return self._changed_at

    def changed_without_copy(
        self, known: Collection[str], origins: Sequence[Origin]
    ) -> dict[str, Reason]:
        """Snapshots do not look into the folders that they leave out, or outside the root."""
        told = {*known, *(path for each in origins if len(each.files) == 1 for path in each.files)}
        return {
            path: why
            for path, (why, stamp) in self._uncovered.items()
            if (now := stamp_of(path)) != stamp
            and not (now and why in (GENERATED, "outside the folder"))
            and told.isdisjoint(map(str, (path, *Path(path).parents)))
        }

    def origins(
        self,
        changes: Sequence[Change],
        calls: Sequence[Call],
        evidence: Evidence,
        new_folders: Collection[str],
        before: Snapshot,
        after: Snapshot,
    ) -> Iterator[Origin]:
        written = [each for each in changes if each.after and not _is_same_content(each)]
        actions = [action for call in calls for action in self._actions(call.script, call.folder)]
        unplaced, placed = dict(self._lost(before, after)), set()
        for action, source, size in self._sources:
            places = {
                p for each in destinations(action, source, new_folders) for p in expanded(each)
            }
            if paths := _at_or_below(written, places) if places else ():
                placed.add(source)
                if size and all(_size_of(each) != size for each in paths):
                    # Someone may have renamed the copy, and put another file in its place.
                    paths = tuple({*paths, *(each.path for each in written if each.shared)})
                yield Origin(paths, {source: size})
            elif action.kind != "reads" or any(each.outputs or each.targets for each in actions):
                unplaced[source] = size
        unplaced = {path: size for path, size in unplaced.items() if path not in placed}
        stashes = before.stashes
        applied = (stashes[a.stash] for a in actions if a.stash is not None and stashes[a.stash :])
        used = {*applied, *set(stashes).difference(after.stashes)}.intersection(
            self._first_stashes or ()
        )
        if unplaced or used:
            derived = tuple(each.path for each in written if not evidence.is_literal(each))
            yield Origin(derived, unplaced, tuple(used))
        copying = [each for each in actions if each.keeps_times]
        unpacks = any(each.kind == "runs" or each.has_unnamed for each in copying)
        if not unpacks or any(each.kind == "moves" and each.has_unnamed for each in actions):
            old = [each for each in written if self._was_moved_in(each.path, new_folders)]
            copies = {path for each in copying if old for path in _written_by(each, new_folders)}
            yield Origin(tuple({each.path for each in old}.difference(_at_or_below(old, copies))))

    def _actions(self, script: str, folder: str) -> list[Action]:
        return [action for each in self.programs.run_by(script, folder) for action in each.actions]

    def _lost(self, before: Snapshot, after: Snapshot) -> Iterator[tuple[str, int]]:
        """What had no copy and is gone, with its size."""
        for name, (why, stamp) in before.left_out.items() - after.left_out.items():
            path, size = str(self.root / name), 0 if name.endswith("/") else sum(stamp[1:2])
            if why != GENERATED and stamp and _is_gone(path, size):
                yield path, size

    def _may_be_used(self, path: str) -> bool:
        """By an earlier command, which did not name it."""
        return self._has_run_a_program or any(path.startswith(f"{s}/") for _, s, _ in self._sources)

    def _watch(self, path: str, action: Action, before: Snapshot) -> None:
        if len(self._watched) < _MOST_WATCHED and not os.path.isdir(path):
            changed = _change_time(path)
            self._watched.setdefault(
                path, 0.0 if changed > before.taken_at / 1e9 + 1e-6 else changed
            )
            if action.kind in ("deletes", "moves"):
                self._may_go.add(path)
            if action.kind == "moves" and action.destination:
                for new in expanded(action.destination):
                    self._moved_to[path] |= {new, f"{new}/{os.path.basename(path)}"}

    def _was_moved_in(self, path: str, new_folders: Collection[str]) -> bool:
        """Its content is older than the turn, and it or its folder has got its name since."""
        with suppress(OSError):
            written = os.lstat(path).st_mtime + CLOCK_SLACK_SECS
            moved = (path, *(f for f in map(str, Path(path).parents) if f in new_folders))
            return written < self.began and written < max(map(_change_time, moved))
        return False

    def _add_source(self, action: Action, path: str) -> None:
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                self._sources.append((action, path, status.st_size))
            elif stat.S_ISDIR(status.st_mode) and not self.root.is_relative_to(path):
                self._sources.append((action, path, 0))

    def _why_uncovered(self, path: str, snapshot: Snapshot) -> Reason | None:
        if not Path(path).is_relative_to(self.root):
            return "outside the folder"
        name = str(Path(path).relative_to(self.root))
        left_out = snapshot.leaves_out(name) or snapshot.left_out.get(f"{name}/")
        return left_out.reason if left_out else None


def stashes_of(checkout: Checkout | None) -> tuple[str, ...]:
    """Newest first."""
    with suppress(GitError):
        if checkout is not None:
            listed = checkout.git.run("rev-list", "--walk-reflogs", "refs/stash", "--", ok=(0, 128))
            return tuple(listed.stdout.decode().split())
    return ()


def what_is_gone(origin: Origin, root: str, name: Callable[[str], str]) -> str:
    """Why its paths may now be the only copies, as the end of a sentence. Empty if they are not."""
    for path, size in origin.files.items():
        if _is_gone(path, size):
            return f"may come from {name(path)}, which is gone or cut short"
    if origin.stashes and not set(origin.stashes) <= set(stashes_of(find_checkout(Path(root)))):
        return "may come from a stash entry that has been dropped"
    return "" if origin.files or origin.stashes else "was moved in from somewhere else"


def _is_gone(path: str, size: int) -> bool:
    """Or has become smaller than that."""
    return _size_of(path) < size


def _size_of(path: str) -> int:
    return (stamp_of(os.path.realpath(path)) or (0, -1))[1]


def _written_by(action: Action, new_folders: Collection[str]) -> Iterator[str]:
    copied = (
        each for source in action.operands for each in destinations(action, source, new_folders)
    )
    for pattern in (*action.targets, *copied):
        yield from expanded(pattern)


def _at_or_below(changes: Sequence[Change], places: Collection[str]) -> tuple[str, ...]:
    folders = tuple(f"{each}/" for each in places)
    return tuple(each.path for each in changes if f"{each.path}/".startswith(folders))


def _is_same_content(change: Change) -> bool:
    return bool(change.before and change.after and change.before.digest == change.after.digest)


def _change_time(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0.0
