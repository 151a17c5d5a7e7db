"""Uncommitted work as a commit that no ref holds, made through an index that is not the user's."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import Git

# For what reads or writes a whole checkout.
LONG_SECS = 600.0
_NOBODY = {
    f"GIT_{role}_{part}": "muxdesk"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


@contextmanager
def staged(checkout: Checkout, takes_untracked: Callable[[str], bool]) -> Iterator[Git]:
    """Git with an index of its own, which holds the checkout's files as they are now."""
    if checkout.git.fields("ls-files", "-z", "--unmerged"):
        raise MuxdeskError(f"{checkout.root} has unresolved conflicts. Resolve them first.")
    with tempfile.TemporaryDirectory(prefix="muxdesk-") as folder:
        git = Git(checkout.root, index=Path(folder, "index"), config=("core.splitIndex=false",))
        # A copy spares git reading every file, and knows what a sparse checkout leaves out.
        with suppress(FileNotFoundError):
            shutil.copy2(checkout.git_dir / "index", folder)
        changed = git.fields("diff-files", "-z", "--name-only")
        new = filter(takes_untracked, untracked_files(git, "--exclude-standard"))
        names = b"".join(os.fsencode(name) + b"\0" for name in (*changed, *new))
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.run(*update, input=names, timeout=LONG_SECS)
        yield git


def untracked_files(git: Git, *options: str) -> list[str]:
    """Less nested repositories, which git lists as folders."""
    return [name for name in git.fields("ls-files", "-z", "-o", *options) if name[-1] != "/"]


def commit_index(git: Git, *parents: str | None) -> str:
    after = [word for each in dict.fromkeys(parents) if each for word in ("-p", each)]
    tree = git.text("write-tree")
    nobody = Git(git.folder, env=_NOBODY)
    return nobody.text("commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", *after, tree)


def write_difference(git: Git, before: str, after: str) -> None:
    """Writes only the files that differ, and none if one of those has changed meanwhile."""
    git.run("read-tree", "-m", "-u", "--no-recurse-submodules", before, after, timeout=LONG_SECS)
