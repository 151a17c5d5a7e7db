"""Reads and writes at exactly the path that was approved.

Every path here has had its symlinks resolved, and no symlink is followed again. Otherwise a
sandboxed job could swap a folder for a link between the check and the write.
"""

import errno
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.platform import copy_attributes

MAX_FILE_BYTES = 16 * 1024 * 1024
# O_PATH, where there is one, also passes through folders that may not be listed.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_OPEN_FILES = "/proc/self/fd"
_KINDS = {
    stat.S_IFDIR: "a directory. List it with `ls`",
    stat.S_IFIFO: "a named pipe, not a file",
    stat.S_IFSOCK: "a socket, not a file",
    stat.S_IFLNK: "a symlink that loops or has just been made",
}
# Sessions share files, so comparing and replacing is one step for all of them.
_replacing = threading.Lock()


class ChangedError(MuxdeskError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} has changed since it was read, so nothing was written. "
            "Read it again, then redo the change if it is still needed."
        )


def resolve(text: str, folder: Path) -> Path:
    try:
        if not text.strip():
            raise ValueError
        text.encode()
        return Path(os.path.realpath(folder / os.path.expanduser(text)))
    except ValueError:
        raise MuxdeskError(f"{text!r} is not a path.") from None


def read_file(path: Path) -> bytes | None:
    """None if there is no such file."""
    with explained("read", path), suppress(FileNotFoundError), opened_parent(path) as parent:
        return _read(parent, path)
    return None


def replace_file(
    path: Path,
    old: bytes | None,
    new: bytes | None,
    *,
    mode: int | None = None,
    temporary: str | None = None,
) -> None:
    """Make it `new` in one step, provided that it is still `old`. None is no file.

    Without a `mode` it keeps its own, and a read-only file is refused.
    """
    with (
        _replacing,
        explained("write", path),
        opened_parent(path, create=new is not None) as parent,
    ):
        temporary = temporary or new_id(".muxdesk")
        try:
            if new is not None:
                _write(parent, temporary, new, like=path, mode=mode)
            # Last, so that the slow write to disk is not part of the race with other programs.
            current = None
            with suppress(FileNotFoundError):
                current = _read(parent, path)
            if current != old:
                raise ChangedError(path)
            if new is None:
                os.unlink(path.name, dir_fd=parent)
            else:
                os.replace(temporary, path.name, src_dir_fd=parent, dst_dir_fd=parent)
        finally:
            with suppress(OSError):
                os.unlink(temporary, dir_fd=parent)


@contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror
        if error.errno in (errno.ENOTDIR, errno.ELOOP):
            reason = "part of its path is not a directory"
        raise MuxdeskError(f"Cannot {verb} {path}: {reason}.") from error


@contextmanager
def opened_parent(path: Path, *, create: bool = False) -> Iterator[int]:
    descriptor = os.open("/", _FOLDER)
    try:
        for name in path.parent.parts[1:]:
            try:
                child = os.open(name, _FOLDER, dir_fd=descriptor)
            except FileNotFoundError:
                if not create:
                    raise
                os.mkdir(name, dir_fd=descriptor)
                child = os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = child
        yield descriptor
    finally:
        os.close(descriptor)


def _read(parent: int, path: Path) -> bytes:
    name = path.name or "."
    # Before opening, because opening a device can set it off.
    _require_regular(os.stat(name, dir_fd=parent, follow_symlinks=False), path)
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(name, flags, dir_fd=parent), "rb") as file:
        _require_regular(os.fstat(file.fileno()), path)
        return file.read(MAX_FILE_BYTES + 1) or b""


def _require_regular(status: os.stat_result, path: Path) -> None:
    if not stat.S_ISREG(status.st_mode):
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "a device, not a file")
        raise MuxdeskError(f"{path} is {kind}.")
    if status.st_size > MAX_FILE_BYTES:
        raise MuxdeskError(
            f"{path} has {status.st_size:,} bytes, and the file tools take at most "
            f"{MAX_FILE_BYTES >> 20} MiB. Use a command such as `grep` or `sed -n` on it."
        )


def _write(parent: int, name: str, data: bytes, *, like: Path, mode: int | None) -> None:
    original = None
    with suppress(FileNotFoundError):
        original = os.stat(like.name, dir_fd=parent, follow_symlinks=False)
    # Renaming over a read-only file would work, but not be what its owner meant.
    if mode is None and original and not original.st_mode & 0o222:
        raise MuxdeskError(f"{like} is read-only. Ask the user whether it may be changed.")
    if mode is None and original:
        mode = stat.S_IMODE(original.st_mode)
    with _new_file(parent, name, 0o666 if mode is None else 0o600) as file:
        file.write(data)
        file.flush()
        if original:
            with suppress(PermissionError):
                os.fchown(file.fileno(), original.st_uid, original.st_gid)
            _copy_attributes(parent, like.name, file.fileno())
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())


@contextmanager
def _new_file(parent: int, name: str, mode: int) -> Iterator[BinaryIO]:
    """Where it can, it has no name until it is complete, so that a kill leaves nothing behind."""
    unnamed = None
    if sys.platform == "linux" and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            unnamed = os.open(".", os.O_WRONLY | os.O_TMPFILE, mode, dir_fd=parent)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(name, flags, mode, dir_fd=parent) if unnamed is None else unnamed
    with open(descriptor, "wb") as file:
        yield file
        if unnamed is not None:
            os.link(f"{_OPEN_FILES}/{unnamed}", name, dst_dir_fd=parent)


def _copy_attributes(parent: int, name: str, target: int) -> None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError), open(os.open(name, flags, dir_fd=parent), "rb") as source:
        copy_attributes(source.fileno(), target)
