"""What counts as a git repository. It is read from the disk, so it is quick and needs no git."""

import os
from pathlib import Path

_POINTER = "gitdir: "
_MAX_BYTES = 1 << 20


def is_repository(folder: Path | str) -> bool:
    """Whether it is the top of a checkout, of a linked worktree or of a submodule."""
    return _git_dir(folder) is not None


def repository_root(folder: Path) -> Path | None:
    """The nearest repository that holds the folder, or is it."""
    return next(filter(is_repository, (folder, *folder.parents)), None)


def git_dir_of(root: Path) -> Path | None:
    git_dir = _git_dir(root)
    return Path(os.path.realpath(git_dir)) if git_dir else None


def _git_dir(root: Path | str) -> str | None:
    """By git's own test. The name alone proves nothing: some tools leave an empty `.git` behind."""
    git_dir = os.path.join(root, ".git")
    if not os.path.isdir(git_dir):
        pointer = read_git_file(git_dir)
        if not pointer.startswith(_POINTER):
            return None
        git_dir = os.path.join(root, pointer.removeprefix(_POINTER))
    shared = os.path.join(git_dir, read_git_file(f"{git_dir}/commondir"))
    is_whole = os.path.isdir(f"{shared}/objects") and os.path.isdir(f"{shared}/refs")
    return git_dir if is_whole and os.path.lexists(f"{git_dir}/HEAD") else None


def holds_home(root: Path) -> bool:
    """A repository of dotfiles does. The folders below it are not one project."""
    return Path(os.path.realpath(Path.home())).is_relative_to(root)


def read_git_file(path: Path | str) -> str:
    """One of git's small text files. Empty if it is no regular file, or cannot be read."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return (
                os.fsdecode(file.read(min(os.path.getsize(path), _MAX_BYTES)))
                .replace("\0", "")
                .rstrip("\r\n")
            )
    except OSError:
        return ""
