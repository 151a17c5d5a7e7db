"""Brings a worktree's work back to its source. A conflict is found first, and changes nothing."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import Git, GitError
from muxdesk.workplace.worktrees.records import Worktree
from muxdesk.workplace.worktrees.snapshots import LONG_SECS, commit_index, staged, write_difference
from muxdesk.workplace.worktrees.submodules import hand_over_commits

_MOST_NAMED = 8
_USAGE_ERROR = 129


class ConflictError(MuxdeskError):
    """`commit` is what the worktree would have to merge to settle it, if that is enough."""

    def __init__(self, why: str, paths: Sequence[str], way_out: str, commit: str = "") -> None:
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        named = ", ".join(paths[:_MOST_NAMED]) + more
        super().__init__(f"Nothing was changed: {why} {named}. {way_out}")
        self.paths = tuple(paths)
        self.commit = commit


def merge_back(worktree: Worktree) -> list[str]:
    """Merges its HEAD into the source's. Returns the files that this changed."""
    own, source = worktree.checkouts()
    ours, theirs = _commit_of(source), _commit_of(own)
    if left := [each for each in own.status() if not worktree.is_untouched_copy(each.path)]:
        raise MuxdeskError(
            f"A merge would leave uncommitted work behind, such as {left[0].path}. "
            "Commit it first, or bring the work back as uncommitted changes."
        )
    if source.resolve("MERGE_HEAD"):
        raise MuxdeskError(f"A merge is under way in {source.root}. Finish or abort it first.")
    # Only the user asks for a merge, and expects their filters and merge drivers in it.
    git = Git(source.root, trusted=True)
    merged, conflicts = _merge(git, ours, theirs)
    if conflicts:
        raise _committed_conflict(source, ours, conflicts)
    changed = _changes(source, ours, merged)
    # Git merges around other uncommitted changes, unless they are staged.
    local = [each for each in source.status() if each.path in changed or each.code[0] not in " ?"]
    if local:
        raise ConflictError(
            f"{source.root.name} has uncommitted changes to",
            [each.path for each in local],
            "Commit or stash them, or bring the work back as uncommitted changes.",
        )
    _spare_ignored_files(source, changed)
    hand_over_commits(own.root, source.root)
    message = f"Merge branch '{own.head().label}'"
    try:
        git.run("merge", "--no-autostash", "-m", message, theirs, timeout=LONG_SECS)
    except GitError:
        with suppress(GitError):
            git.run("merge", "--abort")
        raise
    return list(changed)


def bring_back_changes(worktree: Worktree) -> list[str]:
    """Writes its work, committed or not, into the source's files. Returns those that changed."""
    own, source = worktree.checkouts()
    ours, theirs = _commit_of(source), _commit_of(own)
    # With it as a parent of both sides, what both once had does not count as a change on each.
    shared = worktree.shared and source.resolve(worktree.shared)
    with staged(own, lambda name: not worktree.is_untouched_copy(name)) as git:
        work, whole = commit_index(git, theirs, shared), commit_index(git, theirs)
        known = set(git.fields("ls-files", "-z"))
    if shared:
        known.update(source.git.fields("ls-tree", "-r", "-z", "--name-only", shared))
    # The user's other untracked files are no part of this, and stay out of the repository.
    with staged(source, known.__contains__) as git:
        before = commit_index(git, ours, shared)
        after, conflicts = _merge(git, before, work)
        if shared and not conflicts and not _changes(source, before, after):
            # Asked for again with nothing new: the user may have discarded it, and wants it back.
            again, clashes = _merge(git, commit_index(git, ours), whole)
            after = after if clashes else again
        if conflicts:
            raise _explained(source, ours, conflicts)
        changed = _changes(source, before, after)
        _spare_ignored_files(source, changed)
        hand_over_commits(own.root, source.root)
        write_difference(git, before, after)
    replace(worktree, shared=work).save()
    return list(changed)


def _commit_of(checkout: Checkout) -> str:
    commit = checkout.resolve("HEAD")
    if commit is None:
        raise MuxdeskError(f"{checkout.root} is on a branch with no commit. Switch to another.")
    return commit


def _merge(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict in it."""
    merge = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    try:
        result = git.run(*merge, ok=(0, 1), timeout=LONG_SECS)
    except GitError as error:
        if error.exit_code == _USAGE_ERROR or "--write-tree" in error.stderr:
            raise MuxdeskError("Bringing work back needs git 2.38 or newer.") from error
        raise
    tree, *conflicts = os.fsdecode(result.stdout).rstrip("\0").split("\0")
    return tree, conflicts or ["a renamed folder"] * result.exit_code


def _committed_conflict(source: Checkout, ours: str, conflicts: list[str]) -> ConflictError:
    target = source.head().label
    way_out = f"Merge {target} into the worktree and resolve that there, then try again."
    return ConflictError(f"{target} and this chat both changed", conflicts, way_out, ours)


def _explained(source: Checkout, ours: str, conflicts: list[str]) -> ConflictError:
    uncommitted = {each.path for each in source.status()}
    if local := [name for name in conflicts if name in uncommitted]:
        why = f"this chat's work conflicts with uncommitted changes in {source.root.name}, to"
        return ConflictError(why, local, "Commit or undo those, then try again.")
    return _committed_conflict(source, ours, conflicts)


def _changes(source: Checkout, before: str, after: str) -> dict[str, str]:
    """Git's letter for each path."""
    fields = source.git.fields(
        "diff-tree", "-r", "-z", "--name-status", "--no-renames", before, after
    )
    return dict(zip(fields[1::2], fields[::2], strict=True))


def _spare_ignored_files(source: Checkout, changed: dict[str, str]) -> None:
    """Git overwrites these without a word."""
    added = [Path(name) for name, letter in changed.items() if letter == "A"]
    folders = {folder for name in added for folder in name.parents}
    suspects = [
        *(name for name in added if os.path.lexists(source.root / name)),
        *(name for name in folders if not _is_folder_or_absent(source.root / name)),
    ]
    files = (file for name in suspects for file in _files_at(source.root / name))
    names = (str(file.relative_to(source.root)) for file in files)
    if in_the_way := sorted(name for name in names if changed.get(name, "A") == "A"):
        why = f"this would overwrite files that git does not track in {source.root.name}:"
        raise ConflictError(why, in_the_way, "Move them away, then try again.")


def _is_folder_or_absent(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_dir() and not path.is_symlink())


def _files_at(path: Path) -> list[Path]:
    if not _is_folder_or_absent(path):
        return [path]
    return [each for each in path.rglob("*") if not _is_folder_or_absent(each)]
