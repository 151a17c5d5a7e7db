"""Reading text as people save it, and writing without leaving half a file."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.records import record
from muxdesk.base.terminal import decode_line

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_UNICODE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
# The code around a few foreign comments would drown them, so chardet gets only these.
_FOREIGN_PHRASE = rb"[A-Za-z ]{0,12}[\x80-\xff][ \x40-\xff]*"
_OTHER_SCRIPT = re.compile("[\u0370-\u0e7f\u3000-\uffff]")
_MIN_CONFIDENCE = 0.1
_UNPRINTABLE = re.compile(r"[\x00-\x07\x0e-\x19]")
_SAMPLE_CHARS = 8192


@record
class Encoding:
    name: str
    bom: bytes = b""

    def decode(self, data: bytes) -> str:
        """Never fails. `data` has no byte-order mark."""
        return decode_line(data) if self.name == "utf-8" else data.decode(self.name, "replace")


def sniff_unicode(start: bytes) -> Encoding | None:
    """For a stream: the encoding, if its start has a byte-order mark or is UTF-16 or UTF-32."""
    for name in _UNICODE:
        if start.startswith(mark := "\ufeff".encode(name)):
            return Encoding(name, mark)
    if b"\0" in start[:_SAMPLE_CHARS] and (name := _ask_chardet(start)[0]) in _UNICODE[:-1]:
        return Encoding(name)
    return None


def detect_encoding(data: bytes) -> Encoding:
    if sniffed := sniff_unicode(data):
        return sniffed
    # chardet rules UTF-8 out at the first stray byte.
    valid = data.decode(errors="ignore")
    valid_bytes = len(valid.encode())
    if len(data) - valid_bytes <= valid_bytes - len(valid):
        return Encoding("utf-8")
    phrases = b"\n".join(re.findall(_FOREIGN_PHRASE, data))
    name, confidence = _ask_chardet(phrases)
    # A few Chinese or Greek words score low, while Western accents can pass for them. But accents
    # stand between plain letters, and other scripts fill whole words.
    guessed = phrases.decode(name, "replace")
    if _OTHER_SCRIPT.search(guessed):
        run = rb"[\x80-\xff]{2}" if len(guessed) < len(phrases) else rb"[\x80-\xff]{3}"
        confidence = bool(re.search(run, phrases))
    if confidence >= _MIN_CONFIDENCE:
        return Encoding(name)
    return Encoding("cp1252" if valid.isascii() else "utf-8")


def _ask_chardet(data: bytes) -> tuple[str, float]:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(data, encoding_era=era, prefer_superset=True, compat_names=False)
    return (guess["encoding"], guess["confidence"]) if guess["encoding"] else ("cp1252", 0)


def looks_binary(text: str) -> bool:
    sample = text[:_SAMPLE_CHARS]
    return len(_UNPRINTABLE.findall(sample)) > 8 + len(sample) / 50


def decode_text(data: bytes) -> str:
    """Text from a file in any common encoding, with every line ending as a line feed."""
    encoding = detect_encoding(data)
    text = encoding.decode(data[len(encoding.bom) :])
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
