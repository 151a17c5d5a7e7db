"""Uncommitted work as a commit that no ref holds, made through an index that is not the user's."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import Git, name_list
from muxdesk.workplace.worktrees.backup import is_file_or_link

# For what reads or writes a whole checkout.
LONG_SECS = 600.0
_NOBODY = {
    f"GIT_{role}_{part}": "muxdesk"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


@contextmanager
def staged(
    checkout: Checkout, takes_untracked: Callable[[str], bool], since: str | None = None
) -> Iterator[Git]:
    """Git with an index of its own, which holds the checkout's files as they are now.

    A file of the commit `since` is in it even if git has been told to ignore it meanwhile, or it
    would count as deleted.
    """
    if checkout.git.fields("ls-files", "-z", "--unmerged"):
        raise MuxdeskError(f"{checkout.root} has unresolved conflicts. Resolve them first.")
    unwatched = unwatched_files(checkout)
    with tempfile.TemporaryDirectory(prefix="muxdesk-") as folder:
        git = replace(checkout.git, index=Path(folder, "index"), config=("core.splitIndex=false",))
        # A copy spares git reading every file, and knows what a sparse checkout leaves out.
        with suppress(FileNotFoundError):
            shutil.copy2(checkout.git_dir / "index", folder)
        for option in ("--no-assume-unchanged", "--no-skip-worktree") if unwatched else ():
            git.run("update-index", option, "-z", "--stdin", input=name_list(unwatched))
        changed = git.fields("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        new = filter(takes_untracked, untracked_files(git, "--exclude-standard"))
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.run(*update, input=name_list((*changed, *new)), timeout=LONG_SECS)
        if since:
            deleted = (
                "diff-index",
                "--cached",
                "-z",
                "--name-only",
                "--diff-filter=D",
                since,
                "--",
            )
            if kept := [n for n in git.fields(*deleted) if is_file_or_link(checkout.root / n)]:
                git.run(*update, input=name_list(kept), timeout=LONG_SECS)
        yield git


def unwatched_files(checkout: Checkout) -> list[str]:
    """Tracked files that are there, and whose changes git has been told to overlook."""
    marked = (each for each in checkout.git.fields("ls-files", "-z", "-v") if each[0] in "hsS")
    return [each[2:] for each in marked if os.path.lexists(f"{checkout.root}/{each[2:]}")]


def untracked_files(git: Git, *options: str) -> list[str]:
    """Less nested repositories, which git lists as folders."""
    return [name for name in git.fields("ls-files", "-z", "-o", *options) if name[-1] != "/"]


def commit_index(git: Git, *parents: str | None) -> str:
    return commit_tree(git, git.text("write-tree"), *parents)


def commit_tree(git: Git, tree: str, *parents: str | None) -> str:
    """`tree` may also be a commit."""
    after = [word for each in dict.fromkeys(parents) if each for word in ("-p", each)]
    commit = ("commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", *after, f"{tree}^{{tree}}")
    return Git(git.folder, env=_NOBODY).text(*commit)


def refresh(git: Git) -> None:
    git.run("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1), timeout=LONG_SECS)


def write_difference(git: Git, before: str, after: str) -> None:
    """Writes only the files that differ, and none if one of those has changed meanwhile."""
    # A backup's hard link makes a file look changed, until git has read it again.
    refresh(git)
    # A file outside a sparse checkout is written too, or it would be lost.
    options = ("-m", "-u", "--no-recurse-submodules", "--no-sparse-checkout")
    git.run("read-tree", *options, before, after, timeout=LONG_SECS)
