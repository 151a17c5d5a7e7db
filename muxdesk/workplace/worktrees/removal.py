"""What removing a worktree would destroy, and removing it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.workplace.checkout import Checkout, find_checkout
from muxdesk.workplace.git import GitError
from muxdesk.workplace.worktrees.records import Worktree
from muxdesk.workplace.worktrees.submodules import with_own_work

# No worktree's name starts with a dot.
TRASH_PREFIX = ".removed"


@record
class Work:
    """What exists only in a worktree."""

    files: tuple[str, ...] = ()
    commits: int = 0
    submodules: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.files or self.commits or self.submodules)

    def describe(self) -> str:
        amounts = {
            "uncommitted file": len(self.files),
            "unmerged commit": self.commits,
            "changed submodule": len(self.submodules),
        }
        parts = [format_count(n, noun) for noun, n in amounts.items() if n]
        return " and ".join(parts) or "no work of its own"


def work_in(worktree: Worktree) -> Work:
    """Raises if git cannot tell."""
    root = Path(worktree.path)
    if not root.exists():
        source = find_checkout(Path(worktree.source))
        return Work(commits=_unmerged(worktree, source, None) if source else 0)
    own, source = worktree.checkouts()
    # A copy such as `.env` is ignored, but an edit to it is work all the same.
    copies = (name for name in worktree.copied if os.path.lexists(root / name))
    names = dict.fromkeys((*(each.path for each in own.status()), *copies))
    return Work(
        tuple(name for name in names if not worktree.is_untouched_copy(name)),
        _unmerged(worktree, source, own.head().commit),
        tuple(str(each.relative_to(root)) for each in with_own_work(root, source.root)),
    )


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


def _unmerged(worktree: Worktree, source: Checkout, head: str | None) -> int:
    """Commits on its HEAD or its branch that neither the source nor the base has."""
    tips = filter(None, (head, source.resolve(f"refs/heads/{worktree.branch}")))
    merged = filter(None, (source.resolve("HEAD"), source.resolve(worktree.base)))
    revisions = "".join([*(f"{each}\n" for each in tips), *(f"^{each}\n" for each in merged)])
    return int(source.git.text("rev-list", "--count", "--stdin", input=revisions.encode()))
