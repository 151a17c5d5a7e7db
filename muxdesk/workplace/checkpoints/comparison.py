"""A snapshot, and what differs between two. Names start at the root, and folders end with `/`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from muxdesk.base.records import record
from muxdesk.workplace.checkpoints.ignored import is_log

Reason = Literal[
    "too large",
    "unreadable",
    "dependencies or build output",
    "git's own data",
    "outside the folder",
    "only in a folder's permissions",
]
GENERATED: Reason = "dependencies or build output"
Stamp = tuple[int, ...]


class LeftOut(NamedTuple):
    reason: Reason
    # Its inode, size and time, which tell whether it has changed or moved.
    stamp: Stamp


class Blob(NamedTuple):
    id: str
    mode: int


@record
class Snapshot:
    tree: str
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    # Git keeps only the executable bit. These are the permissions that it would not give back.
    modes: Mapping[str, int] = field(default_factory=dict)
    # With their permissions.
    folders: Mapping[str, int] = field(default_factory=dict)
    # The ignored files that the tree holds.
    ignored: tuple[str, ...] = ()
    # The inodes of files that have other names too.
    links: Mapping[str, int] = field(default_factory=dict)
    # By the folder of each nested repository, the blobs and modes of what its `.git` holds, which
    # no tree can. It is empty if that is too large.
    nested: Mapping[str, Mapping[str, tuple[str, int]]] = field(default_factory=dict)
    # The branch and commit of the user's repository, and the commits in its stash.
    head: str = ""
    stashes: tuple[str, ...] = ()
    # In nanoseconds, by the clock that files get their times from.
    taken_at: int = 0

    def leaves_out(self, name: str) -> LeftOut | None:
        return next(filter(None, map(self.left_out.get, (name, *folders_above(name)))), None)

    def dump(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def load(cls, values: dict[str, Any]) -> "Snapshot":
        left_out = {n: LeftOut(why, tuple(stamp)) for n, (why, stamp) in values["left_out"].items()}
        return cls(**{**values, "left_out": left_out})


DELETED_FOLDER = Snapshot("4b825dc642cb6eb9a060e54bf8d69288fbee4904")


class Difference(NamedTuple):
    name: str
    before: Blob | None
    after: Blob | None
    renamed_from: str | None = None


@record
class Comparison:
    files: tuple[Difference, ...]
    new_folders: tuple[str, ...]
    # The permissions of the folders that were made or removed.
    folder_modes: Mapping[str, int]
    # What changed, and has no copy in one of the snapshots.
    left_out: Mapping[str, Reason]


def compared(
    root: Path,
    before: Snapshot,
    after: Snapshot,
    files: dict[str, Difference],
    new_folders: Iterable[str],
) -> Comparison:
    """Corrects the differences of the two trees by what the trees leave out."""
    left_out = dict(_changed_without_copy(root, before, after))
    gone = {
        each.stamp: each for name, each in before.left_out.items() if name not in after.left_out
    }
    gone.pop((), None)
    for name, (_, old, new, _) in list(files.items()):
        # A file that a snapshot left out was not absent, and neither was one moved from there.
        unknown = after.leaves_out(name) if new is None and os.path.lexists(root / name) else None
        is_moved = False
        if old is None and not unknown and not (unknown := before.leaves_out(name)):
            stamps = (stamp_of(root / each) for each in (name, *folders_above(name)) if gone)
            unknown = next((gone[each] for each in stamps if each in gone), None)
            is_moved = True
        if unknown:
            del files[name]
            if old != new and (is_moved or _has_changed(root / name, before)):
                left_out[name] = unknown.reason
    _pair_spellings(files)
    files |= {each.name: each for each in _of_nested_repositories(root, before, after, left_out)}
    if before.head and not os.path.lexists(root / ".git"):
        left_out[".git/"] = "git's own data"
    made = [
        name
        for name in {*new_folders, *after.folders.keys() - before.folders.keys()}
        if name not in before.folders and not before.leaves_out(name)
    ]
    modes = {name: mode for name, mode in before.folders.items() if name not in after.folders}
    for name, mode in after.folders.items() - before.folders.items():
        if name in before.folders:
            left_out[name] = "only in a folder's permissions"
        elif not before.leaves_out(name):
            modes[name] = mode
    return Comparison(tuple(files.values()), tuple(made), modes, left_out)


def folders_above(name: str) -> Iterator[str]:
    """Nearest first."""
    while name := name.rstrip("/").rpartition("/")[0]:
        yield f"{name}/"


def stamp_of(path: Path | str) -> Stamp:
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def folded(name: str) -> str:
    """The same for all spellings that a disk which ignores case takes for one name."""
    return normalize("NFD", name).casefold()


def _changed_without_copy(
    root: Path, before: Snapshot, after: Snapshot
) -> Iterator[tuple[str, Reason]]:
    """Not what is merely ignored now, or no longer."""
    for name, _ in before.left_out.items() ^ after.left_out.items():
        old, new = before.left_out.get(name), after.left_out.get(name)
        reason, now = (new or before.left_out[name]).reason, stamp_of(root / name)
        if reason == GENERATED:
            # It changes with every build.
            has_changed = name.endswith("/") and not now
        elif is_log(name) and now and (not old or now[1:2] >= old.stamp[1:2]):
            has_changed = False
        else:
            has_changed = now != old.stamp if old else _has_changed(root / name, before)
        if has_changed:
            yield name, reason


def _has_changed(path: Path, since: Snapshot) -> bool:
    try:
        return os.lstat(path).st_ctime_ns >= since.taken_at
    except OSError:
        return True


def _pair_spellings(files: dict[str, Difference]) -> None:
    """A name that changed only in case is a rename, whatever became of the content."""
    gone = {folded(name): name for name, each in files.items() if each.before and not each.after}
    for name, each in list(files.items()) if gone else ():
        if each.after and not each.before and folded(name) in gone:
            files[name] = each._replace(renamed_from=gone[folded(name)])


def _of_nested_repositories(
    root: Path, before: Snapshot, after: Snapshot, left_out: dict[str, Reason]
) -> Iterator[Difference]:
    """Only of one that was deleted or moved. What git does inside one is not undone."""
    for folder in before.nested.keys() - after.nested.keys():
        if os.path.lexists(f"{root}/{folder}.git"):
            continue
        copy = {name: Blob(*blob) for name, blob in before.nested[folder].items()}
        if not copy:
            left_out[f"{folder}.git/"] = "too large"
        yield from (Difference(folder + name, blob, None) for name, blob in copy.items())
        for new in after.nested.keys() - before.nested.keys():
            if copy == {name: Blob(*blob) for name, blob in after.nested[new].items()}:
                yield from (Difference(new + n, None, b, folder + n) for n, b in copy.items())
