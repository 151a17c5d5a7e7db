"""A worktree's submodules. They are cloned from the source's own, so no network is needed."""

from pathlib import Path

from muxdesk.base.repositories import is_repository
from muxdesk.workplace.checkout import Checkout, declared_submodules
from muxdesk.workplace.git import Git
from muxdesk.workplace.worktrees.snapshots import LONG_SECS

_FROM_DISK = {"GIT_ALLOW_PROTOCOL": "file"}


def clone_submodules(root: Path, source: Path) -> None:
    """Those that are checked out in the source."""
    for name, path in declared_submodules(root).items():
        if is_repository(source / path) and (root / path).is_dir():
            local = (f"submodule.{name}.url={source / path}",)
            update = ("submodule", "update", "--init", "--checkout", "--", path)
            Git(root, config=local, env=_FROM_DISK).run(*update, timeout=LONG_SECS)
            if origin := Git(source / path).ask("config", "remote.origin.url"):
                Git(root / path).run("config", "remote.origin.url", origin)
            clone_submodules(root / path, source / path)


def paired_checkouts(own: Checkout, source: Checkout) -> dict[str, tuple[Checkout, Checkout]]:
    """The two, and each submodule that both have, by what the names of its files start with."""
    pairs, theirs = {"": (own, source)}, source.submodules()
    for name, inner in own.submodules().items():
        if name in theirs:
            below = paired_checkouts(inner, theirs[name])
            pairs |= {f"{name}/{prefix}": pair for prefix, pair in below.items()}
    return pairs


def has_own_commits(own: Checkout, source: Checkout) -> bool:
    """Whether the source's copy of a submodule lacks one of this one's branches or stashes."""
    tips = own.git.run("rev-parse", "HEAD", "--branches", "--tags", "--glob=refs/stas[h]").stdout
    return b" missing" in source.git.run("cat-file", "--batch-check", input=tips).stdout


def hand_over(own: Checkout, source: Checkout, commit: str, worktree_name: str) -> None:
    """A submodule's copies share no objects, so its commits would go with the worktree."""
    fetch = ("fetch", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", own.root)
    git = Git(source.root, config=("protocol.version=2",), env=_FROM_DISK)
    git.run(*fetch, f"+{commit}:refs/muxdesk/{worktree_name}/{commit[:12]}", timeout=LONG_SECS)
