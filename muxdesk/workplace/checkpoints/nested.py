"""Copies a nested repository's `.git`, whose commits may exist nowhere else. It blocks."""

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from muxdesk.workplace.checkpoints.contents import is_folder
from muxdesk.workplace.checkpoints.ignored import listing
from muxdesk.workplace.git import GitError

# Each file's blob, mode and stamp, as JSON keeps them.
Copies = dict[str, list[Any]]
# Takes files and their total size, and gives the ids of their blobs.
StoreFiles = Callable[[Sequence[str], int], list[str]]


def copy_git_dir(
    top: Path, known: Copies, store: StoreFiles, room: int, largest: int
) -> tuple[Copies, dict[str, int]]:
    """Its files, and its folders with their modes. Nothing if it is too large or unreadable."""
    try:
        git = top / ".git"
        found = listing(top, ".git/") if is_folder(git) else {".git": os.lstat(git)}
        files = {n: s for n, s in (found or {}).items() if stat.S_ISREG(s.st_mode)}
        sizes = [status.st_size for status in files.values()]
        if not found or sum(sizes) > room or max(sizes) > largest:
            return {}, {}
        copies: Copies = {
            name: [None, stat.S_IMODE(s.st_mode), [s.st_ino, s.st_size, s.st_ctime_ns]]
            for name, s in files.items()
        }
        copies |= {n: known[n] for n in copies if n in known and known[n][1:] == copies[n][1:]}
        new = [name for name, (blob, *_) in copies.items() if blob is None]
        blobs = store([f"{top}/{name}" for name in new], sum(files[name].st_size for name in new))
        for name, blob in zip(new, blobs, strict=True):
            copies[name][0] = blob
    except (OSError, GitError, ValueError):
        return {}, {}
    return copies, {n: stat.S_IMODE(s.st_mode) for n, s in found.items() if n.endswith("/")}


def size_of(copies: Copies) -> int:
    return sum(stamp[1] for *_, stamp in copies.values())
