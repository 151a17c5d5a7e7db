"""Brings a worktree's work back as uncommitted changes: all that can come, or nothing."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from muxdesk.base.records import record
from muxdesk.protocol.worktrees import UncommittedInSourceError, WorktreeConflictError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import FOR_BRINGING_BACK, Git, GitError, require_git
from muxdesk.workplace.worktrees.backup import Backup, Written, is_file_or_link
from muxdesk.workplace.worktrees.conflicts import (
    SUBMODULE,
    changed_names,
    commit_of,
    committed_conflict,
    is_folder_or_absent,
    merge_trees,
    spare_ignored_files,
)
from muxdesk.workplace.worktrees.loose import loose_in
from muxdesk.workplace.worktrees.records import Return, Worktree, changed_at, update_worktree
from muxdesk.workplace.worktrees.snapshots import (
    commit_index,
    commit_tree,
    staged,
    unwatched_files,
    write_difference,
)
from muxdesk.workplace.worktrees.submodules import hand_over, paired_checkouts

# More ignored files than this are some tool's output, and stay in the worktree.
MAX_IGNORED_FILES, MAX_IGNORED_BYTES = 500, 256 << 20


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
        ignored = _ignored_to_copy(worktree, but=set(names))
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
    ours, theirs = commit_of(source), commit_of(own)
    # With it as a parent of both sides, what both once had does not count as a change on each.
    shared = worktree.shared_in(prefix)
    shared = shared and own.resolve(shared) and source.resolve(shared)
    since = shared or (None if prefix else own.git.ask("merge-base", ours, theirs))
    with staged(own, lambda name: prefix + name not in worktree.copied, since) as git:
        whole, known = commit_index(git, theirs), set(git.fields("ls-files", "-z"))
    work = commit_tree(own.git, whole, whole, shared)
    if prefix:
        hand_over(own, source, work, Path(worktree.path).name)
    if shared:
        known.update(source.git.fields("ls-tree", "-r", "-z", "--name-only", shared))
    # The user's other untracked files are no part of this, and stay out of the repository.
    git = indexes.enter_context(staged(source, known.__contains__, shared))
    before = commit_index(git, ours, shared)
    after, conflicts = merge_trees(git, before, work)
    if conflicts:
        raise _explained(source, ours, conflicts, prefix)
    if again and shared and _wants_it_again(source, before, after, worktree.returns.get(prefix)):
        start = worktree.submodules.get(prefix)
        merged, clashes = merge_trees(git, commit_tree(git, after, ours, start), whole)
        after = after if clashes else merged
    changed = changed_names(source, before, after)
    spare_ignored_files(source, changed)
    # A submodule's files have a plan of their own.
    files = tuple(name for name, how in changed.items() if how != SUBMODULE)
    return _Plan(git, Return(work, before, after), files)


def _wants_it_again(source: Checkout, before: str, after: str, last: Return | None) -> bool:
    """Asked for with nothing new, or with all that came the last time undone or discarded."""
    if not changed_names(source, before, after):
        return True
    with suppress(GitError):
        came = changed_names(source, last.before, last.after).keys() if last else set[str]()
        return bool(last and came and came.isdisjoint(changed_names(source, last.before, before)))
    return False


def _ignored_to_copy(worktree: Worktree, but: set[str]) -> list[str]:
    """All of them, or none: if they are too many, or if one would replace a file of the user's."""
    names = [name for name in loose_in(worktree).files if name not in but]
    source = Path(worktree.source)

    def has_room(name: str) -> bool:
        if is_file_or_link(source / name):
            times = (each.get(name) for each in (worktree.copied, worktree.copied_back))
            return not (source / name).is_symlink() and changed_at(source / name) in times
        folders = (source / folder for folder in Path(name).parents)
        return not os.path.lexists(source / name) and all(map(is_folder_or_absent, folders))

    sizes = (Path(worktree.path, name).lstat().st_size for name in names)
    is_small = len(names) <= MAX_IGNORED_FILES and sum(sizes) <= MAX_IGNORED_BYTES
    return names if is_small and all(map(has_room, names)) else []


def _copy_back(names: Sequence[str], root: Path, source: Path) -> None:
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        # Writing into it would change its backup too.
        (source / name).unlink(missing_ok=True)
        shutil.copy2(root / name, source / name, follow_symlinks=False)


def _explained(
    source: Checkout, ours: str, conflicts: list[str], prefix: str
) -> WorktreeConflictError:
    if prefix:
        why = "this chat's work conflicts with yours in a submodule, in"
        return WorktreeConflictError(
            why, [prefix + each for each in conflicts], "Resolve that there."
        )
    uncommitted = {each.path for each in source.status()}
    if local := [name for name in conflicts if name in uncommitted]:
        why = f"this chat's work conflicts with uncommitted changes in {source.root.name}, to"
        return UncommittedInSourceError(why, local, "Commit or undo those, then try again.")
    return committed_conflict(source, ours, conflicts)
