"""Lets git change a checkout's files, and puts all of them back if that fails."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.workplace.checkpoints.contents import Step, read_content
from muxdesk.workplace.disk import MAX_FILE_BYTES
from muxdesk.workplace.git import GitError

# With these words git refuses to start, because someone has just saved one of the files.
_REFUSED = re.compile(r"not uptodate|would be (?:overwritten|removed)")
_MOST_LINES = 4
_UNWRITTEN = re.compile(r"unable to (?:write|create)|no space|diskspace|quota", re.IGNORECASE)


@record
class Written:
    steps: tuple[Step, ...]
    # The paths of the changed files that are too large for a step.
    too_large: tuple[str, ...]
    new_folders: frozenset[str]


class Backup:
    """Git replaces a file and never writes into it, so a hard link keeps the old one.

    Neither that nor putting it back takes room, which matters most when the disk is full.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = root / new_id(".muxdesk-backup")
        # Each path's old file, or None if there was none.
        self._old: dict[Path, Path | None] = {}
        self._new_folders: set[Path] = set()

    def __enter__(self) -> "Backup":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is not None:
                self._restore()
        except OSError as failure:
            raise MuxdeskError(
                f"Writing in {self._root} failed, and so did putting its files back: {failure}. "
                f"Their earlier versions are in {self._folder}."
            ) from error
        shutil.rmtree(self._folder, ignore_errors=True)
        if isinstance(error, OSError | GitError):
            advice = "\nThe disk may be full. Free some space, then try again."
            advice *= bool(_UNWRITTEN.search(str(error)))
            # Git has a line for each file that it could not write.
            reason = "\n".join(str(error).splitlines()[:_MOST_LINES])
            raise MuxdeskError(f"Nothing was changed. {reason}{advice}") from error

    def change(self, paths: Collection[Path], write: Callable[[], object]) -> None:
        """`write` may replace or delete these paths, and no others."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        (self._folder / ".gitignore").write_text("*\n")
        kept = {path: self._keep(path, len(self._old) + n) for n, path in enumerate(paths)}
        self._new_folders |= {up for path in paths for up in path.parents if not _is_folder(up)}
        self._old |= kept
        try:
            write()
        except GitError as error:
            if _REFUSED.search(error.stderr):
                self._old = {path: old for path, old in self._old.items() if path not in kept}
            raise

    def written(self) -> Written:
        steps, too_large = [], []
        for path, old in self._old.items():
            sides = (old, path if is_file_or_link(path) else None)
            if any(each and each.lstat().st_size > MAX_FILE_BYTES for each in sides):
                too_large.append(str(path))
            else:
                before, after = (read_content(each) if each else None for each in sides)
                steps += [Step(str(path), before, after)] * (before != after)
        return Written(tuple(steps), tuple(too_large), frozenset(map(str, self._new_folders)))

    def _keep(self, path: Path, number: int) -> Path | None:
        if not is_file_or_link(path):
            return None
        copy = self._folder / f"{number}-{path.name[:50]}"
        try:
            os.link(path, copy, follow_symlinks=False)
        except OSError:
            shutil.copy2(path, copy, follow_symlinks=False)
        return copy

    def _restore(self) -> None:
        changed = {path: old for path, old in self._old.items() if not _is_untouched(path, old)}
        for path in filter(is_file_or_link, changed):
            path.unlink()
        for folder in sorted(self._new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        for path, old in changed.items():
            if old is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(old, path)


def is_file_or_link(path: Path) -> bool:
    """Not one that lies behind a link to a folder."""
    return os.path.lexists(path) and _is_folder(path.parent) and not _is_folder(path)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == str(path)


def _is_untouched(path: Path, old: Path | None) -> bool:
    if old is None or not is_file_or_link(path):
        return old is None and not is_file_or_link(path)
    return os.path.samestat(path.lstat(), old.lstat())
