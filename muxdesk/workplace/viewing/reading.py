"""Finds a file, tells what kind it is, and reads as much as the viewer holds. It blocks."""

import os
import stat
import zlib
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import detect_encoding, looks_binary, sniff_unicode
from muxdesk.base.labels import format_path
from muxdesk.conversation.pdf import is_pdf
from muxdesk.protocol.viewing import (
    MAX_PICTURE_BYTES,
    MAX_TEXT_BYTES,
    ViewedFile,
    is_picture_name,
    raster_format,
)
from muxdesk.workplace.editor import find_file
from muxdesk.workplace.viewing.privacy import is_private
from muxdesk.workplace.workplace import Workplace

_MAX_PDF_BYTES = 256 << 20
_START_BYTES = 8192
_SPECIAL = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a named pipe", stat.S_IFSOCK: "a socket"}
_BINARY = "It is a binary file, and no picture or PDF that muxdesk can show."


def view_file(workplace: Workplace, name: str, known_stamp: str | None) -> ViewedFile | None:
    """None if it still has that stamp. What keeps it from being shown is its `problem`."""
    if "\0" in name:
        raise MuxdeskError("A file's name cannot hold a null character.")
    named = workplace.folder / os.path.expanduser(name)
    problem = ""
    if not (os.path.isabs(name) or os.path.lexists(named)):
        try:
            named = find_file(workplace, name)
        except MuxdeskError as error:
            problem = str(error)
    path = Path(os.path.realpath(named))
    is_inside = path.is_relative_to(workplace.root)
    label = str(path.relative_to(workplace.root)) if is_inside else format_path(str(path))
    file = ViewedFile(name if problem else str(named), str(path), label, problem, problem=problem)
    try:
        if not problem:
            file = _read(workplace, file, known_stamp)
    except (OSError, MuxdeskError) as error:
        problem = _explained(error)
        file = replace(file, stamp=problem, problem=problem)
    return None if file.stamp == known_stamp else file


def project_picture(workplace: Workplace, target: str, beside: str | None) -> bytes:
    """For a reply or a document that names it. Only a file inside the project counts."""
    if "\0" not in target and is_picture_name(target):
        start = Path(beside).parent if beside else workplace.folder
        # In a repository's Markdown, a leading slash stands for its root.
        for named in (start / target, workplace.root / target.lstrip("/")):
            path = Path(os.path.realpath(named))
            if path.is_relative_to(workplace.root) and os.path.isfile(path):
                try:
                    with open_ordinary(path) as source:
                        return _whole(source, MAX_PICTURE_BYTES, "picture")
                except OSError as error:
                    raise MuxdeskError(_explained(error)) from error
    raise MuxdeskError("It is not a picture in this project.")


def open_ordinary(path: str | Path) -> BinaryIO:
    """Opening a pipe would wait for a writer, and opening a device may set it off."""
    if not stat.S_ISREG(mode := os.stat(path).st_mode):
        raise MuxdeskError(f"It is {_SPECIAL.get(stat.S_IFMT(mode), 'a device')}, not a file.")
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")


def _read(workplace: Workplace, file: ViewedFile, known_stamp: str | None) -> ViewedFile:
    with open_ordinary(file.path) as source:
        status = os.fstat(source.fileno())
        size, inode = status.st_size, status.st_ino
        stamp = f"{inode} {size} {_ending(source, size)} {status.st_ctime_ns}"
        file = replace(file, stamp=stamp, size=size)
        if stamp == known_stamp:
            return file
        start = source.read(_START_BYTES) or b""
        if is_pdf(start):
            _check_size(size, _MAX_PDF_BYTES, "PDF")
            return replace(file, kind="pdf")
        if raster_format(start) and b"\0" in start:
            return replace(
                file, kind="picture", picture=_whole(source, MAX_PICTURE_BYTES, "picture")
            )
        wide = sniff_unicode(start)
        if looks_binary(wide.decode(start) if wide else start.decode("latin-1")):
            return replace(file, problem=_BINARY)
        if size > MAX_TEXT_BYTES and not (wide and wide.name != "utf-8"):
            old = (known_stamp or "").split(" ")
            has_grown = (
                old[0] == str(inode)
                and int(old[1]) < size
                and old[2] == str(_ending(source, int(old[1])))
            )
            return replace(file, kind="large", has_grown=has_grown)
        data = _whole(source, MAX_TEXT_BYTES, "UTF-16 or UTF-32 text" if wide else "text")
    encoding = detect_encoding(data)
    text = encoding.decode(data[len(encoding.bom) :]).replace("\r\n", "\n")
    # Elsewhere a lone return is no line's end, or the numbers would differ from a compiler's.
    text = text if "\n" in text.rstrip("\n") else text.replace("\r", "\n")
    is_svg = file.path.lower().endswith(".svg")
    return replace(
        file,
        kind="picture" if is_svg else "text",
        text=text,
        encoding="" if encoding.name == "utf-8" else encoding.name.upper(),
        picture=data if is_svg else b"",
        is_private=is_private(workplace, Path(file.path)) or "PRIVATE KEY-----" in text,
    )


def _ending(source: BinaryIO, size: int) -> int:
    count = min(size, _START_BYTES)
    return zlib.crc32(os.pread(source.fileno(), count, size - count))


def _whole(source: BinaryIO, most: int, kind: str) -> bytes:
    _check_size(os.fstat(source.fileno()).st_size, most, kind)
    source.seek(0)
    return source.read(most) or b""


def _check_size(size: int, most: int, kind: str) -> None:
    if size > most:
        raise MuxdeskError(f"It is larger than {most >> 20} MB, the limit for a {kind}.")


def _explained(error: OSError | MuxdeskError) -> str:
    if isinstance(error, FileNotFoundError):
        return "There is no such file."
    return f"It cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
