"""Output that is not UTF-8 with line feeds, as text that is. Every reader of logs expects that."""

import codecs
import re
from collections.abc import Iterable, Iterator

from muxdesk.base.files import Encoding, detect_encoding, looks_binary
from muxdesk.base.records import record

# As much as `file_read` takes, so that both see the same evidence.
SAMPLE_BYTES = 16 << 20
_LONE_RETURN = re.compile(r"\r(?!\r*(?:\n|\Z))")
_REDRAW = re.compile(r"\x1b\[|^\r|\n\r|%[^\r\n%]{0,200}\r(?!\n)")
_PRINTS_FILES = re.compile(r"^$|\b(?:cat|head|tail|sed|grep|rg|nl|iconv|git show)\b")
_WIDE_LINE = re.compile(rb"\0\n\0(?<=(?:[\r -~]\0){3}\n\0)")
_NARROW_LINE = re.compile(rb"[ -~]{3}\n(?!\0)")


@record
class Transcoding:
    encoding: Encoding
    ends_lines_at_returns: bool = False
    # UTF-16 amid other output cannot be decoded, but without its zeros most of it can be read.
    drops_zeros: bool = False

    @classmethod
    def needed_for(cls, sample: bytes, command: str = "") -> "Transcoding | None":
        """None for output that is right as it is, and for binary output."""
        if sample.isascii() and b"\r" not in sample and b"\0" not in sample:
            return None
        encoding = detect_encoding(sample)
        # A file is read as `file_read` reads it.
        is_file = bool(command and _PRINTS_FILES.search(command))
        if encoding.is_guess and not is_file and _is_mostly_utf8(sample):
            encoding = Encoding("utf-8")
        is_wide = encoding.name.startswith(("utf-16", "utf-32"))
        is_mixed = is_wide and bool(_NARROW_LINE.search(sample))
        if (is_mixed or not is_wide) and _WIDE_LINE.search(sample):
            is_text = not looks_binary(sample.replace(b"\0", b"").decode("latin-1"))
            return cls(Encoding("utf-8"), drops_zeros=True) if is_text else None
        text = encoding.decode(sample[len(encoding.bom) :])
        if looks_binary(text):
            return None
        at_returns = _returns_end_lines(text, command)
        is_plain = encoding.name == "utf-8" and not encoding.bom and not at_returns
        return None if is_plain else cls(encoding, at_returns)

    def apply(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        held = ""
        if self.drops_zeros:
            chunks = (each.replace(b"\0", b"").replace(codecs.BOM_UTF16_LE, b"") for each in chunks)
        for piece in codecs.iterdecode(chunks, self.encoding.name, "replace"):
            text = (held + piece).replace("\ufeff", "")
            # A line feed may follow in the next piece.
            body = text.rstrip("\r")
            held = text[len(body) :][:2]
            yield (_LONE_RETURN.sub("\n", body) if self.ends_lines_at_returns else body).encode()
        yield b"\n" if held and self.ends_lines_at_returns else held.encode()


def _is_mostly_utf8(sample: bytes) -> bool:
    """A log holds several programs' text, and one stray byte must not garble all the rest."""
    valid = sample.decode(errors="ignore")
    valid_bytes = len(valid.encode())
    return len(sample) - valid_bytes <= valid_bytes - len(valid)


def _returns_end_lines(text: str, command: str) -> bool:
    """As in a file from an old Mac or from Excel. In a progress bar, they draw a line again."""
    if not _LONE_RETURN.search(text):
        return False
    is_one_line = "\n" not in text.rstrip("\n")
    if _PRINTS_FILES.search(command):
        return is_one_line or (bool(command) and not _REDRAW.search(text))
    return is_one_line and text.count("\r") > 1 and not _REDRAW.search(text)
