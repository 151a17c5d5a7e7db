"""Chooses the ignored files that a snapshot has room for. Everything here blocks."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from muxdesk.protocol.changes import MAX_SNAPSHOT_BYTES
from muxdesk.workplace.checkpoints.comparison import GENERATED, LeftOut, folders_above, stamp_of
from muxdesk.workplace.checkpoints.ignored import is_generated, is_generated_folder, is_log, listing

# Of ignored files together, and again of what nested repositories keep in `.git`.
MAX_IGNORED_FILES, MAX_IGNORED_BYTES = 5000, 100 << 20
_MAX_LOG_BYTES = 1 << 20


class IgnoredChoice:
    """Files before folders, and small ones first, for as long as there is room.

    `listed` is what git names as ignored, `held` has the sizes of those chosen earlier, and
    `crowded` is that of the choice before.
    """

    def __init__(
        self,
        root: Path,
        listed: set[str],
        private: Collection[str],
        held: Mapping[str, int],
        crowded: Mapping[str, list[int]],
    ) -> None:
        self._root, self._private = root, private
        self.sizes: dict[str, int] = {}
        self.folders: list[str] = []
        self.left_out: dict[str, LeftOut] = {}
        # The stamps of folders that had too many files to list.
        self.crowded: dict[str, list[int]] = {}
        places, room = MAX_IGNORED_FILES - len(held), MAX_IGNORED_BYTES - sum(held.values())
        for _, size, name in sorted(self._candidates(listed, places, crowded)):
            if size > min(room, most_bytes(name)) or len(self.sizes) >= places:
                self.left_out[name] = LeftOut("too large", stamp_of(root / name))
            else:
                room, self.sizes[name] = room - size, size

    def _candidates(
        self, listed: set[str], places: int, crowded: Mapping[str, list[int]]
    ) -> list[tuple[bool, int, str]]:
        """Whether each is in an ignored folder, its size and its name."""
        # Git also lists a folder that merely holds nothing else, before what it holds.
        holders = {folder for name in listed for folder in folders_above(name)}
        generated = {name for name in holders & listed if is_generated_folder(self._root, name)}
        found: list[tuple[bool, int, str]] = []
        for top in sorted(listed.difference(holders, self._private)):
            stamp = stamp_of(self._root / top)
            if self._is_generated(top) or not generated.isdisjoint(folders_above(top)):
                self.left_out[top] = LeftOut(GENERATED, stamp)
            elif not top.endswith("/"):
                found += [(False, size, top) for size in stamp[1:2]]
            elif len(found) >= places:
                self.left_out[top] = LeftOut("too large", stamp)
            elif crowded.get(top) == list(stamp) or (inside := self._listing(top)) is None:
                self.left_out[top], self.crowded[top] = LeftOut("too large", stamp), list(stamp)
            else:
                found += self._files_among(inside)
        return found

    def _files_among(self, inside: Mapping[str, os.stat_result]) -> Iterator[tuple[bool, int, str]]:
        for name, status in inside.items():
            if os.path.basename(name.rstrip("/")) == ".git" or name in self._private:
                continue
            if self._is_generated(name):
                self.left_out[name] = LeftOut(GENERATED, stamp_of(self._root / name))
            elif name.endswith("/"):
                self.folders.append(name)
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield True, status.st_size, name

    def _is_generated(self, name: str) -> bool:
        return is_generated_folder(self._root, name) if name[-1] == "/" else is_generated(name)

    def _listing(self, top: str) -> dict[str, os.stat_result] | None:
        def is_skipped(name: str) -> bool:
            return name.endswith("/.git/") or name in self._private or self._is_generated(name)

        with suppress(OSError):
            return listing(self._root, top, is_skipped)
        return None


def most_bytes(ignored: str) -> int:
    return _MAX_LOG_BYTES if is_log(ignored) else MAX_SNAPSHOT_BYTES
