"""A worktree in a line: its branch, the size of its work, and whether the source has that."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.protocol.worktree_summary import WorktreeSummary
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import Git, GitError, name_list
from muxdesk.workplace.worktrees.conflicts import merge_trees
from muxdesk.workplace.worktrees.records import Return, Worktree

# Past these, a file counts as changed and its lines are not counted.
_MOST_NEW_FILES, _LARGE = 1000, "core.bigFileThreshold=2m"
_MAKES_A_COMMIT = ("commit", "cherry-pick", "revert", "am", "rebase (pick)", "rebase (continue)")


def watched_files(own: Checkout, source: Checkout) -> list[Path]:
    """A commit, a switch, a merge or a fetch changes one of these."""
    names = ("HEAD", "index", "logs/HEAD", "FETCH_HEAD")
    return [each.git_dir / name for each in (own, source) for name in names]


def summarise(worktree: Worktree, own: Checkout, source: Checkout) -> WorktreeSummary:
    """It stores no file's content in the repository. Raises if git cannot tell."""
    # Nobody has asked for this, so the repository's own filters run only if they are confined.
    own, source = (replace(each, own_filters="if confined") for each in (own, source))
    head = own.head()
    # The upstream has the work first if a pull request merged it.
    names = ("HEAD", worktree.base, f"{worktree.base}@{{upstream}}")
    targets = list(dict.fromkeys(filter(None, (_commit(source, name) for name in names))))
    start = fork = own.git.text("merge-base", "HEAD", *targets)
    if worktree.shared and own.resolve(f"{worktree.shared}^") == fork:
        # The uncommitted changes that it began with are not its work.
        start = worktree.shared
    with _with_new_files(worktree, own) as (git, uncounted):
        counts = _counts(git, start)
        if not counts and not uncounted:
            is_merged = start == fork and _has_own_commit(own)
            return WorktreeSummary(head.label, "merged" if is_merged else "empty")
        added, removed = (sum(each[side] for each in counts.values()) for side in (0, 1))
        summary = WorktreeSummary(head.label, "unmerged", len(counts) + uncounted, added, removed)
        if uncounted:
            return summary
        last = worktree.returns.get("")
        if last and not _counts(git, last.work) and _still_has(worktree, source, last):
            return replace(summary, state="brought back")
        if not _counts(git, "HEAD") and any(_absorbs(own, target) for target in targets):
            return replace(summary, state="merged")
    return summary


def _commit(checkout: Checkout, name: str) -> str | None:
    with suppress(GitError):
        return checkout.resolve(name)
    return None


@contextmanager
def _with_new_files(worktree: Worktree, checkout: Checkout) -> Iterator[tuple[Git, int]]:
    """Git with an index of its own that names the untracked files, and how many it leaves out."""
    git = replace(
        checkout.git, config=(_LARGE, "core.splitIndex=false", "diff.autoRefreshIndex=true")
    )
    found = git.fields("ls-files", "-z", "-o", "--exclude-standard")
    new = [name for name in found if not worktree.is_untouched_copy(name)]
    # Git lists a nested repository as a folder.
    files = [name for name in new if name[-1] != "/"][:_MOST_NEW_FILES]
    with tempfile.TemporaryDirectory(prefix="muxdesk-") as folder:
        with suppress(FileNotFoundError):
            shutil.copy2(checkout.git_dir / "index", folder)
        git = replace(git, index=Path(folder, "index"))
        names = ("--pathspec-from-file=-", "--pathspec-file-nul")
        if files:
            git.run("add", "--intent-to-add", *names, input=name_list(files))
        yield git, len(new) - len(files)


def _counts(git: Git, *revisions: str) -> dict[str, tuple[int, int]]:
    """Lines added and removed, by file. One revision is compared with the files on disk."""
    options = ("--numstat", "-z", "--no-ext-diff", "--no-textconv", "--find-renames")
    fields, counts = iter(git.fields("diff", *options, *revisions, "--")), {}
    for entry in fields:
        added, removed, name = entry.split("\t", 2)
        # A renamed file's two names follow.
        name = name or [next(fields), next(fields)][1]
        counts[name] = (0, 0) if added == "-" else (int(added), int(removed))
    return counts


def _has_own_commit(own: Checkout) -> bool:
    """Whether the last commit that was made in it is still on its branch."""
    moves = own.git.run("log", "--walk-reflogs", "--format=%H %gs", ok=(0, 128)).stdout
    for move in moves.decode(errors="replace").splitlines():
        commit, _, subject = move.partition(" ")
        if subject.startswith(_MAKES_A_COMMIT):
            return own.git.ask("merge-base", "--is-ancestor", commit, "HEAD") is not None
    return False


def _still_has(worktree: Worktree, source: Checkout, last: Return) -> bool:
    """False once a file that was brought back is as it was before."""
    with _with_new_files(worktree, source) as (git, _):
        return _counts(git, last.before, last.after).keys() <= _counts(git, last.before).keys()


def _absorbs(own: Checkout, target: str) -> bool:
    """Merging would change nothing there, as after a squash or a rebase."""
    # An older git cannot tell.
    with suppress(GitError):
        tree, conflicts = merge_trees(own.git, target, "HEAD")
        return not conflicts and tree == own.git.text("rev-parse", f"{target}^{{tree}}")
    return False
