"""A worktree's submodules. They are cloned from the source's own, so no network is needed."""

from collections.abc import Iterator
from pathlib import Path

from muxdesk.base.repositories import is_repository
from muxdesk.workplace.git import Git
from muxdesk.workplace.worktrees.snapshots import LONG_SECS

_FROM_DISK = {"GIT_ALLOW_PROTOCOL": "file"}
_GITLINK = "160000"


def clone_submodules(root: Path, source: Path) -> None:
    """Those that are checked out in the source."""
    for name, path in _declared(root):
        if is_repository(source / path) and (root / path).is_dir():
            local = (f"submodule.{name}.url={source / path}",)
            update = ("submodule", "update", "--init", "--checkout", "--", path)
            Git(root, config=local, env=_FROM_DISK).run(*update, timeout=LONG_SECS)
            if origin := Git(source / path).ask("config", "remote.origin.url"):
                Git(root / path).run("config", "remote.origin.url", origin)
            clone_submodules(root / path, source / path)


def with_own_work(root: Path, source: Path) -> Iterator[Path]:
    """The repositories inside it whose commits or changes would go with the worktree."""
    for entry in Git(root).fields("ls-files", "-z", "--stage"):
        path = entry.partition("\t")[2]
        if entry.startswith(_GITLINK) and is_repository(root / path):
            own = Git(root / path)
            tips = own.run("rev-parse", "HEAD", "--branches").stdout
            if _lacks(source / path, tips) or own.fields("status", "--porcelain", "-z", "-unormal"):
                yield root / path
            yield from with_own_work(root / path, source / path)


def hand_over_commits(root: Path, source: Path) -> None:
    """Without them, the source would point its submodules at commits that it lacks."""
    for submodule in with_own_work(root, source):
        theirs = source / submodule.relative_to(root)
        if is_repository(theirs):
            fetch = ("fetch", "--no-tags", "--no-recurse-submodules", submodule)
            keep = f"+HEAD:refs/muxdesk/{root.name}"
            Git(theirs, env=_FROM_DISK).run(*fetch, keep, timeout=LONG_SECS)


def _lacks(checkout: Path, commits: bytes) -> bool:
    if not is_repository(checkout):
        return True
    return b" missing" in Git(checkout).run("cat-file", "--batch-check", input=commits).stdout


def _declared(root: Path) -> Iterator[tuple[str, str]]:
    """The name and path of each."""
    if not (root / ".gitmodules").is_file():
        return
    paths = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for entry in (Git(root).ask(*paths) or "").split("\0")[:-1]:
        key, _, path = entry.partition("\n")
        if root in (root / path).resolve().parents:
            yield key.removeprefix("submodule.").removesuffix(".path"), path
