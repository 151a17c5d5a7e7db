"""Merges a worktree's commits into its source's branch, whole or not at all, and undoes that."""

from contextlib import suppress
from functools import partial

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.worktrees import UncommittedInSourceError, WorktreeConflictError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import FOR_BRINGING_BACK, Git, GitError, require_git
from muxdesk.workplace.planted import refuse_planted
from muxdesk.workplace.worktrees.backup import Backup
from muxdesk.workplace.worktrees.conflicts import (
    changed_names,
    commit_of,
    committed_conflict,
    merge_trees,
    spare_ignored_files,
)
from muxdesk.workplace.worktrees.records import Worktree, update_worktree
from muxdesk.workplace.worktrees.snapshots import (
    LONG_SECS,
    refresh,
    unwatched_files,
)
from muxdesk.workplace.worktrees.submodules import hand_over, has_own_commits, paired_checkouts


def merge_back(worktree: Worktree) -> list[str]:
    """Merges its HEAD into the source's. Returns the files that this changed."""
    require_git(FOR_BRINGING_BACK, "Bringing work back")
    own, source = worktree.checkouts()
    ours, theirs = commit_of(source), commit_of(own)
    if left := [e for e in own.status() if not (e.untracked and e.path in worktree.copied)]:
        raise MuxdeskError(
            f"A merge would leave uncommitted work behind, such as {left[0].path}. "
            "Commit it first, or bring the work back as uncommitted changes."
        )
    if source.resolve("MERGE_HEAD"):
        raise MuxdeskError(f"A merge is under way in {source.root}. Finish or abort it first.")
    refuse_planted(source)
    # Only the user asks for a merge, and expects their filters and merge drivers in it.
    git = Git(source.root, trusted=True)
    merged, conflicts = merge_trees(git, ours, theirs)
    if conflicts:
        raise committed_conflict(source, ours, conflicts)
    changed = changed_names(source, ours, merged)
    # Git merges around other uncommitted changes, unless they are staged.
    status = source.status()
    local = [each for each in status if each.path in changed or each.code[0] not in " ?"]
    if local:
        raise UncommittedInSourceError(
            f"{source.root.name} has uncommitted changes to",
            [each.path for each in local],
            "Commit or stash them, or bring the work back as uncommitted changes.",
        )
    spare_ignored_files(source, changed)
    for prefix, (inner, its_source) in paired_checkouts(own, source).items():
        # Without them, the source would point its submodules at commits that it lacks.
        if prefix and has_own_commits(inner, its_source):
            hand_over(inner, its_source, commit_of(inner), own.root.name)
    with Backup(source.root) as backup:
        # After a failure git resets the other edited files too, and may not get them back.
        edited = (each.path for each in status if not each.untracked)
        names = {*changed, *edited, *unwatched_files(source)}
        paths = [source.git_dir / "index", *(source.root / name for name in names)]
        backup.change(paths, partial(_run_merge, git, source, own))
    if (now := commit_of(source)) != ours:
        # Without the record there is no Undo, but the merge stands all the same.
        with suppress(MuxdeskError):
            update_worktree(worktree, merged=(ours, now))
    return list(changed)


def _run_merge(git: Git, source: Checkout, own: Checkout) -> None:
    # These outrank `branch.<name>.mergeOptions`, with which git would succeed and commit nothing.
    options = ("--commit", "--no-squash", "--no-edit", "--no-autostash")
    message = f"Merge branch '{own.head().label}'"
    try:
        git.run("merge", *options, "-m", message, commit_of(own), timeout=LONG_SECS)
    except GitError as error:
        with suppress(GitError):
            git.run("merge", "--quit")
        if "Not possible to fast-forward" not in error.stderr:
            raise
        target = source.head().label
        why = f"{target} has moved on, and your git settings allow only a fast-forward"
        way_out = f"Rebase the worktree's branch onto {target}, then try again."
        raise WorktreeConflictError(why, (), way_out, commit_of(source), "rebase") from error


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
    changed = changed_names(source, after, before)
    if local := [each.path for each in source.status() if each.path in changed]:
        why = f"{source.root.name} has uncommitted changes to"
        raise WorktreeConflictError(why, local, "Commit or stash them, then try again.")
    spare_ignored_files(source, changed)
    refuse_planted(source)
    git = Git(source.root, trusted=True)

    def move_back() -> None:
        # Unlike `reset --keep`, this leaves staged what is staged.
        refresh(git)
        trees = ("--no-recurse-submodules", after, before)
        git.run("read-tree", "-m", "-u", *trees, timeout=LONG_SECS)
        git.run("update-ref", "-m", "muxdesk: undo merge", "HEAD", before, after)

    with Backup(source.root) as backup:
        backup.change([source.git_dir / "index", *(source.root / n for n in changed)], move_back)
