"""What removing a worktree would destroy, and removing it."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.protocol.worktrees import WorktreeWork
from muxdesk.workplace.checkout import Checkout, find_checkout
from muxdesk.workplace.git import GitError
from muxdesk.workplace.worktrees.loose import loose_in
from muxdesk.workplace.worktrees.records import Worktree
from muxdesk.workplace.worktrees.snapshots import staged, unwatched_files
from muxdesk.workplace.worktrees.submodules import has_own_commits, paired_checkouts

# No worktree's name starts with a dot.
TRASH_PREFIX = ".removed"


def work_in(worktree: Worktree, *, less_shared: bool = False) -> WorktreeWork:
    """Raises if git cannot tell.

    `less_shared` leaves out what it started with, and what has been brought back. That is safe
    only right afterwards, since the source may drop those changes again.
    """
    if not Path(worktree.path).exists():
        source = find_checkout(Path(worktree.source))
        return WorktreeWork(commits=_unmerged(worktree, source, None, None) if source else 0)
    pairs, loose = paired_checkouts(*worktree.checkouts()), loose_in(worktree)
    shared = {prefix: worktree.shared_in(prefix) if less_shared else None for prefix in pairs}
    own, source = pairs.pop("")
    others = {*worktree.copied, *loose.repositories, *(each[:-1] for each in loose.repositories)}
    tracked_copies = set(own.git.fields("ls-files", "-z")) if worktree.copied else set()
    changed = dict.fromkeys(_uncommitted(own, shared[""], others - tracked_copies) + loose.stripped)
    return WorktreeWork(
        tuple(name for name in changed if not (less_shared and f"{name}/" in pairs)),
        _unmerged(worktree, source, own.head().commit, shared[""]) + _left_behind(own),
        tuple(
            prefix[:-1]
            for prefix, (inner, theirs) in pairs.items()
            if has_own_commits(inner, theirs) or _uncommitted(inner, shared[prefix], set())
        ),
        tuple(loose.files),
        tuple(loose.repositories),
    )


def _uncommitted(checkout: Checkout, snapshot: str | None, but: set[str]) -> list[str]:
    """The files that differ from the snapshot, or else from HEAD."""
    if snapshot is None and not unwatched_files(checkout):
        return [each.path for each in checkout.status() if each.path not in but]
    with staged(checkout, lambda name: name not in but, snapshot) as git:
        return git.fields("diff-index", "--cached", "-z", "--name-only", snapshot or "HEAD", "--")


def remove_worktree(worktree: Worktree, *, discard: bool = False) -> None:
    """With the branch that was made for it, and no other. Only `discard` lets it lose work."""
    if not discard and (work := work_in(worktree)):
        raise MuxdeskError(
            f"The worktree has {work.describe()}, so it was kept. "
            "Bring the work back, or choose to discard it."
        )
    root = Path(worktree.path)
    # Once it is out of the way, git need neither empty it nor mind its submodules.
    trash = root.with_name(f"{TRASH_PREFIX}-{new_id('tree')}")
    try:
        with suppress(FileNotFoundError):
            root.rename(trash)
        if source := find_checkout(Path(worktree.source)):
            with suppress(GitError):
                source.git.run("worktree", "remove", "--force", "--force", root)
            # Git refuses if the user has checked the branch out, and then it should stay.
            with suppress(GitError):
                source.git.run("branch", "-D" if worktree.complete else "-d", worktree.branch)
        worktree.record_file.unlink(missing_ok=True)
    except OSError as error:
        raise MuxdeskError(f"Cannot remove {root}: {error.strerror}.") from error
    shutil.rmtree(trash, ignore_errors=True)


def _left_behind(checkout: Checkout) -> int:
    """Commits made on a detached HEAD, which only this worktree's reflog still knows."""
    moves = checkout.git.run("log", "--walk-reflogs", "--format=%gs", ok=(0, 128)).stdout
    left = re.findall(rb"^checkout: moving from ([0-9a-f]{40,}) ", moves, re.MULTILINE)
    if not left:
        return 0
    return int(checkout.git.text("rev-list", "--count", *map(bytes.decode, left), "--not", "--all"))


def _unmerged(worktree: Worktree, source: Checkout, head: str | None, shared: str | None) -> int:
    """Commits on its HEAD or its branch that neither the source nor the base has."""
    tips = filter(None, (head, source.resolve(f"refs/heads/{worktree.branch}")))
    merged = filter(None, (source.resolve("HEAD"), source.resolve(worktree.base), shared))
    revisions = "".join([*(f"{each}\n" for each in tips), *(f"^{each}\n" for each in merged)])
    return int(source.git.text("rev-list", "--count", "--stdin", input=revisions.encode()))
