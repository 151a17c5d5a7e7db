"""Finds files in a chat's folder by part of their name. It blocks, so it runs in a thread."""

import heapq
import os
import re
import threading
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from muxdesk.base.repositories import is_repository
from muxdesk.workplace.git import Git, GitError

# Past this many, a file is found once its folder is typed.
MAX_FILES = 500_000
_SHOWN = 30
_GIT_SECS = 10
_TRACKED = re.compile(r"(?P<mode>\d{6}) \w+ \d\t")
_SUBMODULE_MODE = "160000"
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "venv", "target")


class ProjectFiles:
    """Lists the folder once, however many searches start before that is done."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._paths: list[str] | None = None
        self._listing = threading.Lock()

    def find(self, query: str) -> list[str]:
        """A path that is typed in full comes first, even one that git ignores."""
        with self._listing:
            if self._paths is None:
                self._paths = list_files(self._folder)
        query, paths = query.removeprefix("./"), self._paths
        if len(paths) == MAX_FILES and (typed := os.path.dirname(query)):
            below = list_files(os.path.join(self._folder, typed))
            paths = [*(f"{typed}/{each}" for each in below), *paths]
        found: dict[str, None] = {}
        # Git goes on listing a deleted file until the deletion is staged.
        for path in filter(self._exists, chain([query], ranked(paths, query))):
            found[path] = None
            if len(found) == _SHOWN:
                break
        return list(found)

    def _exists(self, path: str) -> bool:
        return os.path.isfile(os.path.join(self._folder, path))


def list_files(folder: str) -> list[str]:
    """Relative paths. In a repository, those that git does not ignore."""
    return list(islice(_listed(folder), MAX_FILES))


def ranked(paths: Sequence[str], query: str) -> Iterator[str]:
    """Matches in a file's name come first, then in its path, then letters in order."""
    wanted = query.lower()
    holding = [path for path in paths if wanted in path.lower()]
    yield from _in_order([(_rank(path, wanted), len(path), path) for path in holding])
    scattered = re.compile("".join(f"[^{each}]*+{each}" for each in map(re.escape, wanted)))
    lowered = ((path.lower(), path) for path in paths)
    yield from _in_order(
        [
            (0, len(path), path)
            for low, path in lowered
            if scattered.match(low) and wanted not in low
        ]
    )


def _rank(path: str, wanted: str) -> int:
    name = path.rpartition("/")[2].lower()
    return 0 if name.startswith(wanted) else 1 if wanted in name else 2


def _in_order(entries: list[tuple[int, int, str]]) -> Iterator[str]:
    heapq.heapify(entries)
    while entries:
        yield heapq.heappop(entries)[2]


def _listed(folder: str) -> Iterator[str]:
    try:
        arguments = ("ls-files", "-coz", "--stage", "--exclude-standard")
        listing = os.fsdecode(Git(Path(folder)).run(*arguments, timeout=_GIT_SECS).stdout)
    except GitError:
        listing = ""
    if not listing:
        yield from _walked(folder)
    repositories = []
    for entry in listing.split("\0")[:-1]:
        tracked = _TRACKED.match(entry)
        path = entry[tracked.end() :] if tracked else entry
        if (tracked and tracked["mode"] == _SUBMODULE_MODE) or path.endswith("/"):
            repositories.append(os.path.join(path, ""))
        else:
            yield path
    for inner in repositories:
        # In a submodule that is not checked out, git would answer for the outer repository.
        if is_repository(os.path.join(folder, inner)):
            yield from (inner + path for path in _listed(os.path.join(folder, inner)))


def _walked(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [n for n in folders if not n.startswith(".") and n not in _SKIPPED_FOLDERS]
        prefix = os.path.join(parent, "").removeprefix(os.path.join(folder, ""))
        yield from (prefix + name for name in files)
