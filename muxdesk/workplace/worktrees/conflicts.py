"""What a worktree's work would change in its source, and what stands in its way."""

import os
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.worktrees import WorktreeConflictError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.checkpoints.contents import is_folder
from muxdesk.workplace.git import Git
from muxdesk.workplace.worktrees.snapshots import (
    LONG_SECS,
)

SUBMODULE = "160000"


def commit_of(checkout: Checkout) -> str:
    commit = checkout.resolve("HEAD")
    if commit is None:
        raise MuxdeskError(f"{checkout.root} is on a branch with no commit. Switch to another.")
    return commit


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict in it."""
    merge = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    result = git.run(*merge, ok=(0, 1), timeout=LONG_SECS)
    tree, *conflicts = os.fsdecode(result.stdout).rstrip("\0").split("\0")
    return tree, conflicts or ["a renamed folder"] * result.exit_code


def committed_conflict(source: Checkout, ours: str, conflicts: list[str]) -> WorktreeConflictError:
    target = source.head().label
    way_out = f"Merge {target} into the worktree and resolve that there, then try again."
    return WorktreeConflictError(f"{target} and this chat both changed", conflicts, way_out, ours)


def changed_names(source: Checkout, before: str, after: str) -> dict[str, str]:
    """Git's letter for each path, or SUBMODULE if that is all that it is or was."""
    fields = source.git.fields("diff-tree", "-r", "-z", "--no-renames", before, after)
    headers = (header[1:].split() for header in fields[::2])
    kinds = (SUBMODULE if {*h[:2]} <= {SUBMODULE, "000000"} else h[-1] for h in headers)
    return dict(zip(fields[1::2], kinds, strict=True))


def spare_ignored_files(source: Checkout, changed: dict[str, str]) -> None:
    """Git overwrites these without a word."""
    added = [Path(name) for name, letter in changed.items() if letter == "A"]
    folders = {folder for name in added for folder in name.parents}
    suspects = [
        *(name for name in added if os.path.lexists(source.root / name)),
        *(name for name in folders if not is_folder_or_absent(source.root / name)),
    ]
    files = (file for name in suspects for file in _files_at(source.root / name))
    names = (str(file.relative_to(source.root)) for file in files)
    if in_the_way := sorted(name for name in names if changed.get(name, "A") == "A"):
        why = f"this would overwrite files that git does not track in {source.root.name}:"
        raise WorktreeConflictError(why, in_the_way, "Move them away, then try again.")


def is_folder_or_absent(path: Path) -> bool:
    return not os.path.lexists(path) or is_folder(path)


def _files_at(path: Path) -> list[Path]:
    if not is_folder_or_absent(path):
        return [path]
    return [each for each in path.rglob("*") if not is_folder_or_absent(each)]
