"""Reading text as people save it, and writing without leaving half a file."""

import codecs
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.records import record

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE_BYTES = 4096
_UNPRINTABLE = re.compile(r"[\x00-\x07\x0e-\x19]")
_SAMPLE_CHARS = 8192


@record
class Encoding:
    name: str
    bom: bytes = b""


def sniff_unicode(data: bytes) -> Encoding | None:
    """The encoding that a byte-order mark, or UTF-16's pattern of zero bytes, gives away."""
    for mark, name in _MARKS:
        if data.startswith(mark):
            return Encoding(name, mark)
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 > 0 and min(even, odd) <= len(sample) / 100:
        return Encoding("utf-16-le" if odd > even else "utf-16-be")
    return None


def detect_encoding(data: bytes) -> Encoding:
    if sniffed := sniff_unicode(data):
        return sniffed
    for name in ("utf-8", "cp1252"):
        try:
            data.decode(name)
        except UnicodeDecodeError:
            continue
        return Encoding(name)
    return Encoding("latin-1")


def looks_binary(text: str) -> bool:
    sample = text[:_SAMPLE_CHARS]
    return len(_UNPRINTABLE.findall(sample)) > 8 + len(sample) / 50


def decode_text(data: bytes) -> str:
    """Text from a file in any common encoding, with every line ending as a line feed."""
    encoding = detect_encoding(data)
    text = data[len(encoding.bom) :].decode(encoding.name, errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    with replacing(path, mode) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """Replace the file whole or not at all. A symlink keeps pointing at the new content."""
    target = path.resolve()
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=".muxdesk-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, target)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
