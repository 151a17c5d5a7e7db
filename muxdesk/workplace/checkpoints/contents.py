"""What a path holds, be it a file or a symlink, and how undo puts something else there."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import looks_binary, sniff_unicode
from muxdesk.workplace.disk import ChangedError, explained, opened_parent, read_file, replace_file

LINK = stat.S_IFLNK
_TRIVIAL_BYTES = 4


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


def telling_lines(data: bytes) -> set[bytes]:
    """Without their indentation, and without those as short as a bracket, which every file has."""
    return {line for line in map(bytes.strip, data.splitlines()) if len(line) > _TRIVIAL_BYTES}


def is_folder(path: Path | str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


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


def replace_content(
    path: Path, old: Content | None, new: Content | None, temporary: str, *, in_place: bool = False
) -> None:
    """Makes it `new` in one step, provided that it is still `old`."""
    if old is None and os.path.isdir(path):
        remove_empty_folders(path)
    if LINK not in (old and old.mode, new and new.mode):
        if in_place and old and new and _write_in_place(path, old, new):
            return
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


def replace_all(
    steps: Sequence[Step],
    temporary: str,
    linked: Collection[str] = (),
    after_deletions: Callable[[], object] = bool,
) -> None:
    """Raises PutBackError if one failed, and any other error if the rest could not be put back.

    Files in `linked` are written in place if they still have other names.
    """
    first_write = next((n for n, step in enumerate(steps) if step.new is not None), None)
    for index, (path, old, new) in enumerate(steps):
        try:
            if index == first_write:
                after_deletions()
            replace_content(Path(path), old, new, temporary, in_place=path in linked)
        except MuxdeskError as error:
            for path, old, new in reversed(steps[:index]):
                replace_content(Path(path), new, old, temporary, in_place=path in linked)
            raise PutBackError(f"{error} The other files were put back.") from error


def _write_in_place(path: Path, old: Content, new: Content) -> bool:
    """False if it has no other name, or cannot be opened for writing."""
    with explained("write", path), opened_parent(path) as parent:
        try:
            descriptor = os.open(
                path.name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent
            )
        except OSError:
            return False
        with open(descriptor, "r+b", buffering=0) as file:
            if os.fstat(descriptor).st_nlink < 2:
                return False
            # It is `new` already if another of its names came first.
            if (found := file.read()) not in (old.data, new.data):
                raise ChangedError(path)
            try:
                _overwrite(descriptor, new.data)
            except OSError:
                _overwrite(descriptor, found)
                raise
            if new.mode is not None and new.mode != old.mode:
                os.fchmod(descriptor, new.mode)
    return True


def _overwrite(descriptor: int, data: bytes) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], done)
    os.ftruncate(descriptor, len(data))
    os.fsync(descriptor)


def make_folder(folder: Path, mode: int) -> None:
    """Or gives it that mode, if it is there."""
    with suppress(OSError), opened_parent(folder, create=True) as parent:
        with suppress(FileExistsError):
            os.mkdir(folder.name, 0o700, dir_fd=parent)
        descriptor = os.open(folder.name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)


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
