"""A file as the viewer gets it."""

import re
from typing import Literal

from muxdesk.base.records import record

MAX_TEXT_BYTES = 16 << 20
MAX_PICTURE_BYTES = 50 << 20
# By the names that Qt has for them. Nothing is left to its own guess, which would accept SVG.
_SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "ico": rb"\0\0\x01\0[^\0]\0",
    "tiff": rb"II\*\0|MM\0\*",
}
_PICTURE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|ico|tiff?|svg)\Z", re.IGNORECASE)


@record
class ViewedFile:
    # Absolute, as it was named, and with its symlinks resolved.
    named: str
    path: str
    # For the user: from the project's root, where it is inside.
    name: str
    # Differs whenever the file does.
    stamp: str = ""
    # A `large` text is read in ranges, as a log is. `none` has only its `problem`.
    kind: Literal["text", "large", "picture", "pdf", "none"] = "none"
    size: int = 0
    # With line feeds. An SVG picture has it too.
    text: str = ""
    # Empty for UTF-8.
    encoding: str = ""
    picture: bytes = b""
    # A comment on it quotes nothing.
    is_private: bool = False
    # A large text that has only been added to since the stamp that the client named.
    has_grown: bool = False
    problem: str = ""


@record
class PdfPage:
    # The width and height of every page of its file, in points.
    sizes: list[list[float]]
    # A PPM picture, compressed with zlib.
    pixels: bytes


def raster_format(data: bytes) -> str | None:
    found = (name for name, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return next(found, None)


def is_picture_name(name: str) -> bool:
    return _PICTURE_NAME.search(name) is not None
