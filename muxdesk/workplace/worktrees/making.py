"""Makes a worktree whole, or not at all."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import read_configuration
from muxdesk.base.home import Home
from muxdesk.protocol.repository import Head
from muxdesk.workplace.checkout import Checkout, checkout_at
from muxdesk.workplace.git import FOR_FILES, GitError, require_git
from muxdesk.workplace.worktrees.records import Worktree, changed_at
from muxdesk.workplace.worktrees.removal import remove_worktree
from muxdesk.workplace.worktrees.snapshots import (
    LONG_SECS,
    commit_index,
    staged,
    untracked_files,
    write_difference,
)
from muxdesk.workplace.worktrees.submodules import clone_submodules, paired_checkouts

_NAME_CHARS = 32
MAX_FILES = 100_000
MAX_BYTES = 4 << 30
_LIST = ".worktreeinclude"
_INSTRUCTIONS = (
    *("AGENTS.md", "AGENTS.local.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"),
    *(".agents", ".claude", ".muxdesk", ".mcp.json"),
)


def make_worktree(
    home: Home, folder: Path, about: str, *, with_changes: bool = False, base: str = ""
) -> Path:
    """Starts at the branch `base`, or HEAD. Returns the new folder that stands for `folder`."""
    try:
        source = checkout_at(folder)
    except GitError as error:
        raise MuxdeskError(f"A worktree needs a git repository. {error}") from error
    require_git(FOR_FILES, "A worktree")
    head = source.head()
    if base and base != head.branch:
        commits = (source.resolve(f"refs/{kind}/{base}") for kind in ("heads", "remotes"))
        head = Head(base, next(filter(None, commits), None))
        if head.commit is None:
            raise MuxdeskError(f"There is no branch {base} to start the worktree from.")
        if with_changes:
            raise MuxdeskError("Uncommitted changes can only come along from their own branch.")
    if head.commit is None:
        raise MuxdeskError(f"A worktree starts from a commit. Make the first one in {source.root}.")
    try:
        included = files_to_include(source, folder)
        path, branch = _reserve_name(home, source, about)
        worktree = Worktree(str(path), str(source.root), branch, head.branch or head.commit)
        try:
            worktree.save()
            source.git.run("worktree", "add", "--no-checkout", "-b", branch, path, head.commit)
            _check_out(*worktree.checkouts())
            shared = _carry_changes(worktree, head.commit) if with_changes else None
            clone_submodules(path, source.root)
            copied = copy_files(included, source.root, path)
            inside = path / folder.relative_to(source.root)
            inside.mkdir(parents=True, exist_ok=True)
            pairs = paired_checkouts(*worktree.checkouts())
            starts = {name: own.head().commit or "" for name, (own, _) in pairs.items() if name}
            replace(worktree, complete=True, shared=shared, copied=copied, submodules=starts).save()
        except BaseException:
            with suppress(MuxdeskError):
                remove_worktree(worktree, discard=True)
            raise
    except OSError as error:
        raise MuxdeskError(f"The worktree could not be made: {error}.") from error
    return inside


def _check_out(own: Checkout, source: Checkout) -> None:
    """As a step of its own, so that the repository's filters can see the worktree."""
    # git-crypt looks for its keys in the worktree's own git directory.
    if (keys := source.git_dir / "git-crypt").is_dir():
        (own.git_dir / keys.name).symlink_to(keys.resolve())
    own.git.run("reset", "--hard", "--quiet", "--no-recurse-submodules", timeout=LONG_SECS)


def _reserve_name(home: Home, source: Checkout, about: str) -> tuple[Path, str]:
    """A folder and a branch that are both new. Making the folder settles a race for the name."""
    words = "-".join(re.findall(r"\w+", about[:200].lower()))
    stem = words if len(words) <= _NAME_CHARS else words[: _NAME_CHARS + 1].rsplit("-", 1)[0]
    listing = source.git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    # Each branch is also a folder that a longer name cannot share.
    taken = [f"{each.lower()}/" for each in listing.split("\n")]
    prefix = "muxdesk-" if "muxdesk/" in taken else "muxdesk/"
    home.worktrees.mkdir(mode=0o700, exist_ok=True)
    for number in count(1):
        name = (stem or "chat") + (f"-{number}" if number > 1 else "")
        path = home.worktrees.resolve() / _project_name(home, source) / name
        if not any(each.startswith(f"{prefix}{name}/") for each in taken):
            with suppress(FileExistsError):
                path.mkdir(parents=True)
                break
    return path, prefix + name


def _project_name(home: Home, source: Checkout) -> str:
    is_ours = source.root.parent.parent in map(Path.resolve, home.worktree_folders)
    return (source.root.parent if is_ours else source.root).name or "root"


def _carry_changes(worktree: Worktree, start: str) -> str:
    own, source = worktree.checkouts()
    with staged(source, lambda name: True) as git:
        snapshot = commit_index(git, start)
    with staged(own, lambda name: False) as git:
        write_difference(git, start, snapshot)
    return snapshot


def files_to_include(source: Checkout, folder: Path) -> list[str]:
    """The untracked files that it gets: instructions, and what `.worktreeinclude` names."""
    inside = folder.relative_to(source.root)
    places = [str(each / name) for each in (inside, *inside.parents) for name in _INSTRUCTIONS]
    names = untracked_files(source.git, "--", *places)
    if patterns := _patterns(source.root / _LIST):
        names += untracked_files(source.git, "--ignored", *(f"--exclude={p}" for p in patterns))
    if len(names) > MAX_FILES or sum((source.root / n).lstat().st_size for n in names) > MAX_BYTES:
        raise MuxdeskError(
            f"{_LIST} names over {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB, which is the limit. "
            "Leave dependencies out of it, and install them in .muxdesk/setup."
        )
    return names


def copy_files(names: list[str], source: Path, root: Path) -> dict[str, int]:
    """Overwrites nothing. Returns each copy's time of change."""
    copied = {}
    for name in names:
        target = root / name
        # A tracked link may stand where the source now has a folder.
        if not os.path.lexists(target) and target.parent.resolve() == target.parent:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / name, target, follow_symlinks=False)
            copied[name] = changed_at(target)
    return copied


def _patterns(file: Path) -> list[str]:
    lines = read_configuration(file).split("\n") if file.is_file() else []
    return [line for line in map(str.strip, lines) if line and line[0] != "#" and "\0" not in line]
