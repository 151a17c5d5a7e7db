"""What a path holds, be it a file or a symlink, and how undo puts something else there."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import looks_binary, sniff_unicode
from muxdesk.workplace.disk import ChangedError, explained, opened_parent, read_file, replace_file

LINK = stat.S_IFLNK


class PutBackError(MuxdeskError):
    """A change to several files failed, and all of them are as they were."""


class Content(NamedTuple):
    """`mode` is the permissions, LINK for a symlink to `data`, or None if it is not known."""

    data: bytes
    mode: int | None = None

    def same(self, other: "Content | None") -> bool:
        """Permissions aside."""
        if other is None:
            return False
        return self.data == other.data and (self.mode == LINK) == (other.mode == LINK)


class Step(NamedTuple):
    """None is no file."""

    path: str
    old: Content | None
    new: Content | None


class Text(NamedTuple):
    """A file's characters in a form that gives back its very bytes, whatever its encoding."""

    characters: str
    codec: str

    @classmethod
    def of(cls, data: bytes) -> "Text | None":
        """None if it is binary."""
        codec = sniffed.name if (sniffed := sniff_unicode(data)) else "utf-8"
        with suppress(UnicodeDecodeError):
            characters = data.decode(codec, _errors(codec))
            if "\0" not in characters and not looks_binary(characters):
                return cls(characters, codec)
        return None

    def encode(self, characters: str) -> bytes:
        return characters.encode(self.codec, _errors(self.codec))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_content(path: Path) -> Content | None:
    """None also if a folder is there, or if a file or a symlink is where its folder would be."""
    with explained("read", path):
        try:
            with opened_parent(path) as parent:
                mode = os.stat(path.name, dir_fd=parent, follow_symlinks=False).st_mode
                if stat.S_ISLNK(mode):
                    return Content(os.readlink(os.fsencode(path.name), dir_fd=parent), LINK)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None
            raise
    data = None if stat.S_ISDIR(mode) else read_file(path)
    return None if data is None else Content(data, stat.S_IMODE(mode))


def replace_content(path: Path, old: Content | None, new: Content | None, temporary: str) -> None:
    """Makes it `new` in one step, provided that it is still `old`."""
    if old is None and os.path.isdir(path):
        remove_empty_folders(path)
    if LINK not in (old and old.mode, new and new.mode):
        mode = new and new.mode
        replace_file(path, old and old.data, new and new.data, mode=mode, temporary=temporary)
        return
    staged = path.with_name(temporary)
    with explained("write", path), opened_parent(path, create=new is not None) as parent:
        try:
            if new is not None and new.mode == LINK:
                os.symlink(new.data, os.fsencode(temporary), dir_fd=parent)
            elif new is not None:
                replace_file(staged, None, new.data, mode=new.mode, temporary=f"{temporary}~")
            if read_content(path) != old:
                raise ChangedError(path)
            if new is None:
                os.unlink(path.name, dir_fd=parent)
            else:
                os.replace(temporary, path.name, src_dir_fd=parent, dst_dir_fd=parent)
        finally:
            remove_temporary(path, temporary)


def in_order(steps: Iterable[Step]) -> list[Step]:
    """Deletions come first, since a file may take the name of a folder and the other way round."""
    return sorted(steps, key=lambda step: step.new is not None)


def replace_all(steps: Sequence[Step], temporary: str) -> None:
    """Raises PutBackError if one failed, and any other error if the rest could not be put back."""
    for index, (path, old, new) in enumerate(steps):
        try:
            replace_content(Path(path), old, new, temporary)
        except MuxdeskError as error:
            for done in reversed(steps[:index]):
                replace_content(Path(done.path), done.new, done.old, temporary)
            raise PutBackError(f"{error} The other files were put back.") from error


def remove_temporary(beside: Path, temporary: str) -> None:
    for name in (temporary, f"{temporary}~"):
        with suppress(OSError), opened_parent(beside) as parent:
            os.unlink(name, dir_fd=parent)


def remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        remove_if_empty(Path(folder))


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError, MuxdeskError), opened_parent(folder) as parent:
        os.rmdir(folder.name, dir_fd=parent)


def _errors(codec: str) -> str:
    return "surrogateescape" if codec == "utf-8" else "strict"
