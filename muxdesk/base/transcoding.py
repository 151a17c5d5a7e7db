"""Output that is not UTF-8 with line feeds, as text that is. Every reader of logs expects that."""

import codecs
import re
from collections.abc import Iterable, Iterator

from muxdesk.base.files import UTF_8, Encoding, detect_encoding, looks_binary, sniff_unicode
from muxdesk.base.records import record

# As much as `file_read` takes, so that both see the same evidence.
SAMPLE_BYTES = 16 << 20
_LONE_RETURN = re.compile(r"\r(?!\r*(?:\n|\Z))")
_REDRAW = re.compile(r"\x1b\[|^\r|\n\r|%[^\r\n%]{0,200}\r(?!\n)")
_WIDE_LINE = re.compile(rb"\0\n\0(?<=(?:[\r -~]\0){3}\n\0)")
_NARROW_LINE = re.compile(rb"[ -~]{3}\n(?!\0)")


@record
class Transcoding:
    encoding: Encoding
    ends_lines_at_returns: bool = False
    # UTF-16 amid other output cannot be decoded, but without its zeros most of it can be read.
    drops_zeros: bool = False

    @classmethod
    def needed_for(cls, sample: bytes, *, is_file: bool) -> "Transcoding | None":
        """None for output that stays as it is, binary output included.

        A file is read as `file_read` reads it. No encoding is guessed for other output, which
        several programs may have written, or cut in the middle of a character.
        """
        encoding = detect_encoding(sample) if is_file else sniff_unicode(sample) or UTF_8
        is_wide = encoding.name.startswith(("utf-16", "utf-32"))
        is_mixed = is_wide and bool(_NARROW_LINE.search(sample))
        if (is_mixed or not is_wide) and _WIDE_LINE.search(sample):
            is_text = not looks_binary(sample.replace(b"\0", b"").decode("latin-1"))
            return cls(UTF_8, drops_zeros=True) if is_text else None
        text = encoding.decode(sample[len(encoding.bom) :])
        if looks_binary(text):
            return None
        at_returns = _returns_end_lines(text, is_file)
        return None if encoding == UTF_8 and not at_returns else cls(encoding, at_returns)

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


def _returns_end_lines(text: str, is_file: bool) -> bool:
    """As in a file from an old Mac or from Excel. In a progress bar, they draw a line again."""
    is_one_line = "\n" not in text.rstrip("\n")
    if is_file:
        return bool(_LONE_RETURN.search(text)) and (is_one_line or not _REDRAW.search(text))
    return is_one_line and text.rstrip("\r\n").count("\r") > 1 and not _REDRAW.search(text)
