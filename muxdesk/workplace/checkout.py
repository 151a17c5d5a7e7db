"""What git says of a checkout: where it is, its branch, and what is uncommitted. It all blocks."""

from pathlib import Path

from muxdesk.base.records import record
from muxdesk.workplace.git import Git, GitError
from muxdesk.workplace.workplace import Workplace

_CONFLICTS = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")


@record
class Head:
    """`branch` is None when detached, and `commit` is None before the first commit."""

    branch: str | None
    commit: str | None

    @property
    def label(self) -> str:
        return self.branch or (self.commit or "")[:8]


@record
class FileStatus:
    """`code` is git's two letters, for the index and the work tree. Paths start at the root."""

    path: str
    code: str
    renamed_from: str | None = None

    @property
    def untracked(self) -> bool:
        return self.code == "??"

    @property
    def conflicted(self) -> bool:
        return self.code in _CONFLICTS


@record
class Checkout:
    """`git_dir` and `common_dir` differ in a linked worktree."""

    root: Path
    git_dir: Path
    common_dir: Path

    @property
    def git(self) -> Git:
        return Git(self.root)

    def head(self) -> Head:
        branch = self.git.ask("symbolic-ref", "--quiet", "HEAD")
        return Head(branch and branch.removeprefix("refs/heads/"), self.resolve("HEAD"))

    def resolve(self, name: str) -> str | None:
        """The commit that a branch or other revision names, if it names one."""
        return self.git.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def status(self) -> list[FileStatus]:
        """Every uncommitted file that is not ignored. A submodule counts if its commit differs."""
        entries = iter(self.git.fields("status", "--porcelain", "-z", "--untracked-files=all"))
        return [
            FileStatus(entry[3:], entry[:2], next(entries) if {*entry[:2]} & {*"RC"} else None)
            for entry in entries
        ]


def find_checkout(folder: Path) -> Checkout | None:
    """The checkout that holds the folder. None also where git is missing or refuses it."""
    places = ("--show-toplevel", "--git-dir", "--git-common-dir")
    try:
        found = Git(folder).text("rev-parse", *places).split("\n")
    except GitError:
        return None
    # Git prints some of them relative to the folder.
    paths = [(folder / each).resolve() for each in found]
    # The repository's config could name any folder as its work tree.
    return Checkout(*paths) if len(paths) == 3 and paths[0] == Workplace.at(folder).root else None
