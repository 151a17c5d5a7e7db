"""What muxdesk knows of its worktrees: a JSON file beside each, which no sandbox can reach."""

import json
from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import write_atomically
from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.base.repositories import is_repository
from muxdesk.conversation.codec import from_plain, to_plain
from muxdesk.workplace.checkout import Checkout, checkout_at, find_checkout, is_same_folder


@record
class Return:
    """Snapshot commits of the work, and of the source's files before it came and after."""

    work: str
    before: str
    after: str


@record
class Worktree:
    path: str
    # The root of the checkout that it was made from, and that its work goes back to.
    source: str
    # The branch that was made for it. A command may have switched to another since.
    branch: str
    # The source's branch at the time, or its commit if it had none.
    base: str
    # False while it is being made.
    complete: bool = False
    # Its set-up script has been run or declined.
    set_up: bool = False
    # A snapshot commit of the uncommitted changes that it started with.
    shared: str | None = None
    # The untracked files that it was set up with, and their times of change in nanoseconds.
    copied: Mapping[str, int] = field(default_factory=dict)
    # The same of the ignored files that have been copied back.
    copied_back: Mapping[str, int] = field(default_factory=dict)
    # What the file tools wrote in it.
    authored: tuple[str, ...] = ()
    # The commit that each submodule started at, by what the names of its files start with.
    submodules: Mapping[str, str] = field(default_factory=dict)
    # The last time that it was brought back, by submodule, with "" for the repository itself.
    returns: Mapping[str, Return] = field(default_factory=dict)
    # The source's commit before its last merge and after it.
    merged: tuple[str, ...] = ()

    @property
    def record_file(self) -> Path:
        return Path(f"{self.path}.json")

    def holds(self, folder: str | None) -> bool:
        return folder is not None and Path(folder).is_relative_to(self.path)

    def in_source(self, folder: str | Path) -> Path:
        """The user's own folder that a folder in this worktree stands for."""
        return Path(self.source, Path(folder).relative_to(self.path))

    def checkouts(self) -> tuple[Checkout, Checkout]:
        """Its own and the source's."""
        if not is_repository(self.source):
            raise MuxdeskError(
                f"The repository of this worktree is no longer at {self.source}. "
                f"Move it back. The worktree's files are in {self.path}."
            )
        source, own = checkout_at(Path(self.source)), find_checkout(Path(self.path))
        if (
            own is None
            or own.root != Path(self.path)
            or not is_same_folder(own.common_dir, source.common_dir)
        ):
            raise MuxdeskError(
                f"{self.path} is no longer a worktree of {self.source}. "
                "If its files are still there, `git worktree repair` may mend it."
            )
        return own, source

    def shared_in(self, prefix: str) -> str | None:
        """The last snapshot that it and the source have both had, there or in a submodule."""
        last = self.returns.get(prefix)
        return last.work if last else self.submodules.get(prefix) if prefix else self.shared

    def is_untouched_copy(self, name: str) -> bool:
        try:
            return name in self.copied and self.copied[name] == changed_at(Path(self.path, name))
        except OSError:
            return False

    def save(self) -> None:
        try:
            write_atomically(self.record_file, json.dumps(to_plain(self)).encode())
        except OSError as error:
            raise MuxdeskError(f"Cannot write {self.record_file}: {error.strerror}.") from error


def update_worktree(worktree: Worktree, **changes: Any) -> None:
    """Changes only these fields of its record, whatever else has been saved since."""
    if latest := _load(worktree.record_file):
        replace(latest, **changes).save()


def changed_at(path: Path) -> int:
    return path.lstat().st_mtime_ns


def find_worktree(home: Home, folder: str | Path | None) -> Worktree | None:
    """The worktree of muxdesk's that holds this folder, whose links are resolved."""
    for top in map(Path.resolve, home.worktree_folders):
        if folder is not None and top in Path(folder).parent.parents:
            repository, name = Path(folder).relative_to(top).parts[:2]
            return _load(top / repository / f"{name}.json")
    return None


def all_worktrees(home: Home) -> list[Worktree]:
    files = (file for top in home.worktree_folders for file in top.resolve().glob("*/*.json"))
    return list(filter(None, map(_load, sorted(files))))


def _load(file: Path) -> Worktree | None:
    try:
        # Its own place counts, in case the data folder was moved or copied.
        plain = {**json.loads(file.read_bytes()), "path": str(file.with_suffix(""))}
        return from_plain(Worktree, plain)
    except (OSError, ValueError, TypeError):
        return None
