"""What git says of a checkout: where it is, its branch, and what is uncommitted. It all blocks."""

import os
from pathlib import Path

from muxdesk.base.records import record
from muxdesk.base.repositories import is_repository, repository_root
from muxdesk.protocol.repository import FileStatus, Head
from muxdesk.workplace.git import Git, GitError
from muxdesk.workplace.git_programs import OwnFilters

_FATAL = 128


@record
class Checkout:
    """`git_dir` and `common_dir` differ in a linked worktree."""

    root: Path
    git_dir: Path
    common_dir: Path
    own_filters: OwnFilters = "always"

    @property
    def git(self) -> Git:
        return Git(self.root, own_filters=self.own_filters)

    def head(self) -> Head:
        branch = self.git.ask("symbolic-ref", "--quiet", "HEAD")
        return Head(branch and branch.removeprefix("refs/heads/"), self.resolve("HEAD"))

    def resolve(self, name: str) -> str | None:
        """The commit that a branch or other revision names, if it names one."""
        if name.startswith("-"):
            return None
        return self.git.ask("rev-parse", "-q", "--verify", f"{name}^{{commit}}")

    def status(self) -> list[FileStatus]:
        """Every uncommitted file that is not ignored. A submodule counts if its commit differs."""
        entries = iter(self.git.fields("status", "--porcelain", "-z", "--untracked-files=all"))
        return [
            FileStatus(entry[3:], entry[:2], next(entries) if {*entry[:2]} & {*"RC"} else None)
            for entry in entries
        ]

    def submodules(self) -> dict[str, "Checkout"]:
        """Those that are checked out, by their folder's name from the root."""
        paths = declared_submodules(self.root).values()
        found = {n: find_checkout(self.root / n) for n in paths if is_repository(self.root / n)}
        return {name: each for name, each in found.items() if each}


def declared_submodules(root: Path) -> dict[str, str]:
    """The path of each, by its name."""
    if not (root / ".gitmodules").is_file():
        return {}
    query = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    listing = os.fsdecode(Git(root).run(*query, ok=(0, 1, _FATAL)).stdout)
    return {
        key.removeprefix("submodule.").removesuffix(".path"): os.path.normpath(path)
        for key, _, path in (entry.partition("\n") for entry in listing.split("\0")[:-1])
        if root in (root / path).resolve().parents
    }


def checkout_at(folder: Path) -> Checkout:
    """The checkout that holds the folder. Raises GitError, with git's reason if it refuses one."""
    folder = Path(os.path.realpath(folder))
    root = repository_root(folder)
    if root is None:
        raise GitError(f"{folder} is not in a git repository.")
    found = Git(root).text("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir")
    # Git prints some of them relative to the folder.
    top, *git_dirs = [(root / each).resolve() for each in found.split("\n")]
    # The config could name any folder as the work tree. Spellings differ where case is ignored.
    if len(git_dirs) != 2 or not is_same_folder(top, root):
        raise GitError(f"The git repository in {root} has its work tree elsewhere, in {top}.")
    return Checkout(root, git_dirs[0], git_dirs[1])


def find_checkout(folder: Path) -> Checkout | None:
    """None also where git is missing or refuses it."""
    try:
        return checkout_at(folder)
    except GitError:
        return None


def is_same_folder(one: Path, other: Path) -> bool:
    return one.is_dir() and other.is_dir() and one.samefile(other)
