"""What counts as a git repository. It is read from the disk, so it is quick and needs no git."""

import os
from pathlib import Path

_POINTER = "gitdir: "
_MAX_BYTES = 1 << 20


def is_repository(folder: Path | str) -> bool:
    """Whether it is the top of a checkout, of a linked worktree or of a submodule."""
    return git_dir_of(Path(folder)) is not None


def repository_root(folder: Path) -> Path | None:
    """The nearest repository that holds the folder, or is it."""
    return next(filter(is_repository, (folder, *folder.parents)), None)


def git_dir_of(root: Path) -> Path | None:
    """By git's own test. The name alone proves nothing: some tools leave an empty `.git` behind."""
    git_dir = root / ".git"
    if not os.path.isdir(git_dir):
        pointer = read_git_file(git_dir)
        if not pointer.startswith(_POINTER):
            return None
        git_dir = root / pointer.removeprefix(_POINTER)
    shared = git_dir / read_git_file(git_dir / "commondir")
    is_whole = all(os.path.isdir(shared / name) for name in ("objects", "refs"))
    has_head = os.path.islink(git_dir / "HEAD") or read_git_file(git_dir / "HEAD")
    return Path(os.path.realpath(git_dir)) if is_whole and has_head else None


def holds_home(root: Path) -> bool:
    """A repository of dotfiles does. The folders below it are not one project."""
    return Path(os.path.realpath(Path.home())).is_relative_to(root)


def read_git_file(path: Path) -> str:
    """One of git's small text files. Empty if it is no regular file, or cannot be read."""
    if not os.path.isfile(path):
        return ""
    try:
        with path.open("rb") as file:
            return os.fsdecode(file.read(_MAX_BYTES)).replace("\0", "").rstrip("\r\n")
    except OSError:
        return ""
