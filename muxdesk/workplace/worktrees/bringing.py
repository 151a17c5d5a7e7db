"""Brings a worktree's work back to its source: all that can come, or nothing."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import FOR_BRINGING_BACK, Git, GitError, require_git
from muxdesk.workplace.worktrees.backup import Backup, Written, is_file_or_link
from muxdesk.workplace.worktrees.loose import loose_in
from muxdesk.workplace.worktrees.records import Return, Worktree, changed_at, update_worktree
from muxdesk.workplace.worktrees.snapshots import (
    LONG_SECS,
    commit_index,
    commit_tree,
    refresh,
    staged,
    unwatched_files,
    write_difference,
)
from muxdesk.workplace.worktrees.submodules import hand_over, has_own_commits, paired_checkouts

# More ignored files than this are some tool's output, and stay in the worktree.
MAX_IGNORED_FILES, MAX_IGNORED_BYTES = 500, 256 << 20
_MOST_NAMED = 8
_SUBMODULE = "160000"


class ConflictError(MuxdeskError):
    """`commit` is what the worktree would have to take in to settle it, if that is enough."""

    def __init__(
        self, why: str, paths: Sequence[str], way_out: str, commit: str = "", verb: str = "merge"
    ) -> None:
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        named = " " * bool(paths) + ", ".join(paths[:_MOST_NAMED]) + more
        super().__init__(f"Nothing was changed: {why}{named}. {way_out}")
        self.paths = tuple(paths)
        self.commit = commit
        # "merge" or "rebase".
        self.verb = verb


def merge_back(worktree: Worktree) -> list[str]:
    """Merges its HEAD into the source's. Returns the files that this changed."""
    require_git(FOR_BRINGING_BACK, "Bringing work back")
    own, source = worktree.checkouts()
    ours, theirs = _commit_of(source), _commit_of(own)
    if left := [e for e in own.status() if not (e.untracked and e.path in worktree.copied)]:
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
    status = source.status()
    local = [each for each in status if each.path in changed or each.code[0] not in " ?"]
    if local:
        raise ConflictError(
            f"{source.root.name} has uncommitted changes to",
            [each.path for each in local],
            "Commit or stash them, or bring the work back as uncommitted changes.",
        )
    _spare_ignored_files(source, changed)
    for prefix, (inner, its_source) in paired_checkouts(own, source).items():
        # Without them, the source would point its submodules at commits that it lacks.
        if prefix and has_own_commits(inner, its_source):
            hand_over(inner, its_source, _commit_of(inner), own.root.name)
    with Backup(source.root) as backup:
        # After a failure git resets the other edited files too, and may not get them back.
        edited = (each.path for each in status if not each.untracked)
        names = {*changed, *edited, *unwatched_files(source)}
        paths = [source.git_dir / "index", *(source.root / name for name in names)]
        backup.change(paths, partial(_run_merge, git, source, own))
    if (now := _commit_of(source)) != ours:
        # Without the record there is no Undo, but the merge stands all the same.
        with suppress(MuxdeskError):
            update_worktree(worktree, merged=(ours, now))
    return list(changed)


def _run_merge(git: Git, source: Checkout, own: Checkout) -> None:
    # These outrank `branch.<name>.mergeOptions`, with which git would succeed and commit nothing.
    options = ("--commit", "--no-squash", "--no-edit", "--no-autostash")
    message = f"Merge branch '{own.head().label}'"
    try:
        git.run("merge", *options, "-m", message, _commit_of(own), timeout=LONG_SECS)
    except GitError as error:
        with suppress(GitError):
            git.run("merge", "--quit")
        if "Not possible to fast-forward" not in error.stderr:
            raise
        target = source.head().label
        why = f"{target} has moved on, and your git settings allow only a fast-forward"
        way_out = f"Rebase the worktree's branch onto {target}, then try again."
        raise ConflictError(why, (), way_out, _commit_of(source), "rebase") from error


def can_undo_merge(worktree: Worktree, source: Checkout) -> bool:
    """Until the source's branch moves on, or the merge is pushed."""
    if not worktree.merged or source.resolve("HEAD") != worktree.merged[1]:
        return False
    return not source.git.text("for-each-ref", "--contains=HEAD", "refs/remotes")


def undo_merge(worktree: Worktree) -> None:
    """Moves the source's branch back. Uncommitted changes there stay."""
    source = worktree.checkouts()[1]
    if not can_undo_merge(worktree, source):
        raise MuxdeskError(
            f"{source.head().label} has moved on or been pushed since. Use `git revert` there."
        )
    before, after = worktree.merged
    changed = _changes(source, after, before)
    if local := [each.path for each in source.status() if each.path in changed]:
        why = f"{source.root.name} has uncommitted changes to"
        raise ConflictError(why, local, "Commit or stash them, then try again.")
    _spare_ignored_files(source, changed)
    git = Git(source.root, trusted=True)

    def move_back() -> None:
        # Unlike `reset --keep`, this leaves staged what is staged.
        refresh(git)
        trees = ("--no-recurse-submodules", after, before)
        git.run("read-tree", "-m", "-u", *trees, timeout=LONG_SECS)
        git.run("update-ref", "-m", "muxdesk: undo merge", "HEAD", before, after)

    with Backup(source.root) as backup:
        backup.change([source.git_dir / "index", *(source.root / n for n in changed)], move_back)


@record
class _Plan:
    """For one repository. `git` has an index that holds the source's files as they are."""

    git: Git
    now: Return
    changed: tuple[str, ...]


def bring_back_changes(
    worktree: Worktree,
    on_written: Callable[[Written], object] | None = None,
    *,
    again: bool = True,
    check: Callable[[list[Path]], object] = list,
) -> list[str]:
    """Writes its work, committed or not, into the source's files. Returns those that changed.

    With `again`, what the source has had and dropped comes once more. If `check` or `on_written`
    raises, nothing changes.
    """
    require_git(FOR_BRINGING_BACK, "Bringing work back")
    own, source = worktree.checkouts()
    with ExitStack() as indexes:
        plans = {
            prefix: _plan(worktree, prefix, *pair, indexes, again=again)
            for prefix, pair in paired_checkouts(own, source).items()
            if not (prefix and _is_as_it_started(*pair, worktree, prefix))
        }
        names = [prefix + name for prefix, plan in plans.items() for name in plan.changed]
        ignored = _ignored_to_copy(worktree)
        check([source.root / name for name in (*names, *ignored)])
        with Backup(source.root) as backup:
            for plan in plans.values():
                write = partial(write_difference, plan.git, plan.now.before, plan.now.after)
                backup.change([plan.git.folder / name for name in plan.changed], write)
            paths = [source.root / name for name in ignored]
            backup.change(paths, partial(_copy_back, ignored, own.root, source.root))
            returns = {prefix: _return(worktree, prefix, plan) for prefix, plan in plans.items()}
            times = {name: changed_at(source.root / name) for name in ignored}
            update_worktree(
                worktree,
                returns={**worktree.returns, **returns},
                copied_back={**worktree.copied_back, **times},
            )
            try:
                if on_written is not None:
                    on_written(backup.written())
            except BaseException:
                worktree.save()
                raise
    return [*names, *ignored]


def _is_as_it_started(own: Checkout, source: Checkout, worktree: Worktree, prefix: str) -> bool:
    head = own.resolve("HEAD")
    # A worktree from an earlier release has no record of where its submodules started.
    start = worktree.shared_in(prefix) or (head and source.resolve(head))
    return head == start and not own.status() and not unwatched_files(own)


def _return(worktree: Worktree, prefix: str, plan: _Plan) -> Return:
    """If nothing was written, it is still the earlier return that the user may undo."""
    earlier = worktree.returns.get(prefix)
    return plan.now if plan.changed or not earlier else replace(earlier, work=plan.now.work)


def _plan(
    worktree: Worktree,
    prefix: str,
    own: Checkout,
    source: Checkout,
    indexes: ExitStack,
    *,
    again: bool,
) -> _Plan:
    ours, theirs = _commit_of(source), _commit_of(own)
    # With it as a parent of both sides, what both once had does not count as a change on each.
    shared = worktree.shared_in(prefix)
    shared = shared and own.resolve(shared) and source.resolve(shared)
    with staged(own, lambda name: prefix + name not in worktree.copied) as git:
        whole, known = commit_index(git, theirs), set(git.fields("ls-files", "-z"))
    work = commit_tree(own.git, whole, whole, shared)
    if prefix:
        hand_over(own, source, work, Path(worktree.path).name)
    if shared:
        known.update(source.git.fields("ls-tree", "-r", "-z", "--name-only", shared))
    # The user's other untracked files are no part of this, and stay out of the repository.
    git = indexes.enter_context(staged(source, known.__contains__))
    before = commit_index(git, ours, shared)
    after, conflicts = _merge(git, before, work)
    if conflicts:
        raise _explained(source, ours, conflicts, prefix)
    if again and shared and _wants_it_again(source, before, after, worktree.returns.get(prefix)):
        start = worktree.submodules.get(prefix)
        merged, clashes = _merge(git, commit_tree(git, after, ours, start), whole)
        after = after if clashes else merged
    changed = _changes(source, before, after)
    _spare_ignored_files(source, changed)
    # A submodule's files have a plan of their own.
    files = tuple(name for name, how in changed.items() if how != _SUBMODULE)
    return _Plan(git, Return(work, before, after), files)


def _wants_it_again(source: Checkout, before: str, after: str, last: Return | None) -> bool:
    """Asked for with nothing new, or with all that came the last time undone or discarded."""
    if not _changes(source, before, after):
        return True
    with suppress(GitError):
        came = _changes(source, last.before, last.after).keys() if last else set[str]()
        return bool(last and came and came.isdisjoint(_changes(source, last.before, before)))
    return False


def _ignored_to_copy(worktree: Worktree) -> list[str]:
    """All of them, or none: if they are too many, or if one would replace a file of the user's."""
    names, source = loose_in(worktree).files, Path(worktree.source)

    def has_room(name: str) -> bool:
        if is_file_or_link(source / name):
            times = (each.get(name) for each in (worktree.copied, worktree.copied_back))
            return not (source / name).is_symlink() and changed_at(source / name) in times
        folders = (source / folder for folder in Path(name).parents)
        return not os.path.lexists(source / name) and all(map(_is_folder_or_absent, folders))

    sizes = (Path(worktree.path, name).lstat().st_size for name in names)
    is_small = len(names) <= MAX_IGNORED_FILES and sum(sizes) <= MAX_IGNORED_BYTES
    return names if is_small and all(map(has_room, names)) else []


def _copy_back(names: Sequence[str], root: Path, source: Path) -> None:
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        # Writing into it would change its backup too.
        (source / name).unlink(missing_ok=True)
        shutil.copy2(root / name, source / name, follow_symlinks=False)


def _commit_of(checkout: Checkout) -> str:
    commit = checkout.resolve("HEAD")
    if commit is None:
        raise MuxdeskError(f"{checkout.root} is on a branch with no commit. Switch to another.")
    return commit


def _merge(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files that conflict in it."""
    merge = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    result = git.run(*merge, ok=(0, 1), timeout=LONG_SECS)
    tree, *conflicts = os.fsdecode(result.stdout).rstrip("\0").split("\0")
    return tree, conflicts or ["a renamed folder"] * result.exit_code


def _committed_conflict(source: Checkout, ours: str, conflicts: list[str]) -> ConflictError:
    target = source.head().label
    way_out = f"Merge {target} into the worktree and resolve that there, then try again."
    return ConflictError(f"{target} and this chat both changed", conflicts, way_out, ours)


def _explained(source: Checkout, ours: str, conflicts: list[str], prefix: str) -> ConflictError:
    if prefix:
        why = "this chat's work conflicts with yours in a submodule, in"
        return ConflictError(why, [prefix + each for each in conflicts], "Resolve that there.")
    uncommitted = {each.path for each in source.status()}
    if local := [name for name in conflicts if name in uncommitted]:
        why = f"this chat's work conflicts with uncommitted changes in {source.root.name}, to"
        return ConflictError(why, local, "Commit or undo those, then try again.")
    return _committed_conflict(source, ours, conflicts)


def _changes(source: Checkout, before: str, after: str) -> dict[str, str]:
    """Git's letter for each path, or _SUBMODULE if that is all that it is or was."""
    fields = source.git.fields("diff-tree", "-r", "-z", "--no-renames", before, after)
    headers = (header[1:].split() for header in fields[::2])
    kinds = (_SUBMODULE if {*h[:2]} <= {_SUBMODULE, "000000"} else h[-1] for h in headers)
    return dict(zip(fields[1::2], kinds, strict=True))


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
