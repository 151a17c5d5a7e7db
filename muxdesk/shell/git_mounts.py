"""What a sandboxed git may write, so that it can commit and yet cannot plant a program.

A command can write a `.git` file that names any repository. So git is not asked where the
repository is: a pointer counts only if the repository, out of the command's reach, points back.
"""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from muxdesk.base.repositories import (
    git_dir_of,
    holds_home,
    is_repository,
    read_git_file,
    repository_root,
)
from muxdesk.shell.guarded import GIT_CONTROLS
from muxdesk.shell.mounts import Mounts, real_path

# What the main checkout keeps for itself among the files that its worktrees share. In the reftable
# format its HEAD is in one table with all branches, so there a worktree cannot commit.
_MAIN_CHECKOUT = ("HEAD", "reftable", "index", "modules", "worktrees")
_WORK_TREE = re.compile(r'^\s*worktree\s*=\s*"?(.*?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_MAX_FOLDERS, _MAX_INNER = 5000, 100
_DEPENDENCIES = ("node_modules", "site-packages", "target", "deps", "_deps")


def own_repository(folder: Path) -> Path | None:
    """Less a repository of dotfiles around the folder, which is not the folder's to change."""
    root = repository_root(folder)
    return None if root is None or (root != folder and holds_home(root)) else root


def inner_repositories(top: Path) -> list[Path]:
    """Those below the folder, nearest first, as far as a quick search finds them."""
    folders, found = [str(top)], []
    # The list grows as it is read.
    for folder in islice(folders, _MAX_FOLDERS):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".git" and folder != str(top) and is_repository(folder):
                    found.append(Path(folder))
                elif entry.name[0] != "." and entry.name not in _DEPENDENCIES:
                    folders += [entry.path] * entry.is_dir(follow_symlinks=False)
    return found[:_MAX_INNER]


def mount_repository(mounts: Mounts, root: Path, *, writable: bool) -> None:
    pointer, own = root / ".git", git_dir_of(root)
    if not pointer.is_dir():
        mounts.protect(real_path(pointer))
    if own is None:
        return
    shared = _shared_dir(own)
    belongs = own == pointer or _points_back(own, root)
    for git_dir in {own, shared}:
        if belongs:
            (mounts.allow_writing if writable else mounts.allow_reading)(git_dir)
        _protect_controls(mounts, git_dir, create=belongs and writable)
    if belongs and shared != own:
        for name in _MAIN_CHECKOUT:
            mounts.protect(real_path(shared / name))


def _points_back(git_dir: Path, root: Path) -> bool:
    """A linked worktree says so in a file, and a submodule in its config."""
    if _shared_dir(git_dir) != git_dir:
        return real_path(git_dir / read_git_file(git_dir / "gitdir")) == root / ".git"
    config = "\n".join(read_git_file(git_dir / name) for name in ("config", "config.worktree"))
    return any(real_path(git_dir / each) == root for each in _WORK_TREE.findall(config))


def _shared_dir(git_dir: Path) -> Path:
    """By its place alone, since a command could have written a `commondir` file."""
    is_linked = git_dir.parent.name == "worktrees" and (git_dir.parent.parent / "HEAD").exists()
    return git_dir.parent.parent if is_linked else git_dir


def _protect_controls(mounts: Mounts, git_dir: Path, *, create: bool) -> None:
    repositories = [git_dir, *git_dir.glob("worktrees/*")]
    for holder in list(repositories):
        for parent, children, files in os.walk(holder / "modules"):
            if "HEAD" in files:
                repositories += [Path(parent), *Path(parent).glob("worktrees/*")]
                children[:] = [name for name in children if name == "modules"]
    for repository in repositories:
        if create and os.access(repository, os.W_OK):
            _create_controls(repository)
        for name in GIT_CONTROLS:
            mounts.protect(real_path(repository / name))


def _create_controls(repository: Path) -> None:
    """Only what exists can be made read-only. Empty, these change nothing."""
    shared = _shared_dir(repository)
    if not os.path.lexists(shared / "hooks"):
        (shared / "hooks").mkdir(exist_ok=True)
    reads_own_config = "worktreeconfig" in read_git_file(shared / "config").lower()
    if reads_own_config and not os.path.lexists(repository / "config.worktree"):
        (repository / "config.worktree").touch()
