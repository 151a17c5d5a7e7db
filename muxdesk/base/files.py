"""Reading text as people save it, and writing without leaving half a file."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.records import record

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_UNICODE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_UNPRINTABLE = re.compile(r"[\x00-\x07\x0e-\x19]")
_SAMPLE_CHARS = 8192
_MAX_CONFIGURATION_BYTES = 4 << 20


@record
class Encoding:
    name: str
    bom: bytes = b""
    # Bytes do not say which legacy encoding they are in.
    is_guess: bool = False

    def decode(self, data: bytes) -> str:
        """Never fails. `data` has no byte-order mark."""
        return data.decode(self.name, "replace")


UTF_8 = Encoding("utf-8")


def detect_encoding(data: bytes) -> Encoding:
    for name in _UNICODE:
        if data.startswith(mark := "\ufeff".encode(name)):
            return Encoding(name, mark)
    with suppress(UnicodeDecodeError):
        # Nearly every file ends here, and is spared chardet's import.
        if "\0" not in data.decode():
            return UTF_8
    import chardet

    guess = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
    )["encoding"]
    return Encoding(guess or "utf-8", is_guess=guess not in _UNICODE)


def sniff_unicode(start: bytes) -> Encoding | None:
    """For a stream: the encoding, if its start has a byte-order mark or is UTF-16 or UTF-32."""
    if not (b"\0" in start[:_SAMPLE_CHARS] or start.startswith((b"\xef", b"\xfe", b"\xff"))):
        return None
    encoding = detect_encoding(start[:_SAMPLE_CHARS])
    return encoding if encoding.bom or encoding.name in _UNICODE[:-1] else None


def looks_binary(text: str) -> bool:
    sample = text[:_SAMPLE_CHARS]
    return len(_UNPRINTABLE.findall(sample)) > 8 + len(sample) / 50


def decode_text(data: bytes) -> str:
    """Text from a file in any common encoding, with every line ending as a line feed."""
    encoding = detect_encoding(data)
    text = encoding.decode(data[len(encoding.bom) :])
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_configuration(path: Path) -> str:
    """Raises OSError, also for a file that is far too large to be one."""
    with path.open("rb") as file:
        data = file.read(_MAX_CONFIGURATION_BYTES + 1)
    if len(data) > _MAX_CONFIGURATION_BYTES:
        raise OSError(errno.EFBIG, f"It is larger than {_MAX_CONFIGURATION_BYTES >> 20} MiB")
    return decode_text(data)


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
