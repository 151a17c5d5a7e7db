"""A worktree's submodules. They are cloned from the source's own, so no network is needed."""

from collections.abc import Iterator
from pathlib import Path

from muxdesk.workplace.git import Git
from muxdesk.workplace.worktrees.snapshots import LONG_SECS


def clone_submodules(root: Path, source: Path) -> None:
    """Those that are checked out in the source."""
    for name, path in _declared(root):
        if (source / path / ".git").exists() and (root / path).is_dir():
            local = (f"submodule.{name}.url={source / path}", "protocol.file.allow=always")
            update = ("submodule", "update", "--init", "--checkout", "--", path)
            Git(root, config=local).run(*update, timeout=LONG_SECS)
            if origin := Git(source / path).ask("config", "remote.origin.url"):
                Git(root / path).run("config", "remote.origin.url", origin)
            clone_submodules(root / path, source / path)


def with_own_commits(root: Path, source: Path) -> Iterator[Path]:
    """The submodules that hold commits which would go with the worktree."""
    for _, path in _declared(root):
        if (root / path / ".git").exists():
            tips = Git(root / path).run("rev-parse", "HEAD", "--branches").stdout
            if not (source / path / ".git").exists() or (
                b" missing"
                in Git(source / path).run("cat-file", "--batch-check", input=tips).stdout
            ):
                yield root / path
            yield from with_own_commits(root / path, source / path)


def hand_over_commits(root: Path, source: Path) -> None:
    """Without them, the source would point its submodules at commits that it lacks."""
    for submodule in with_own_commits(root, source):
        theirs = source / submodule.relative_to(root)
        if (theirs / ".git").exists():
            fetch = ("fetch", "--no-tags", "--no-recurse-submodules", submodule)
            keep = f"+HEAD:refs/muxdesk/{root.name}"
            Git(theirs, config=("protocol.file.allow=always",)).run(*fetch, keep, timeout=LONG_SECS)


def _declared(root: Path) -> Iterator[tuple[str, str]]:
    """The name and path of each."""
    if not (root / ".gitmodules").is_file():
        return
    paths = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for entry in (Git(root).ask(*paths) or "").split("\0")[:-1]:
        key, _, path = entry.partition("\n")
        if root in (root / path).resolve().parents:
            yield key.removeprefix("submodule.").removesuffix(".path"), path
