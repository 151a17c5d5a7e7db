"""A file's text as the model sees it, and the way back to bytes in the file's own form."""

import codecs
from collections import Counter
from pathlib import Path
from typing import Annotated

from muxdesk.base.alignment import differences
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import Encoding, detect_encoding, looks_binary
from muxdesk.base.records import record
from muxdesk.workplace.lines import hunks, split_lines

EncodingArgument = Annotated[str, "Only for a legacy file, such as cp1252."]
# These codecs write a byte-order mark of their own, each time that they are called.
_MARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


@record
class TextFile:
    path: Path
    encoding: Encoding
    # With the line ends that are on disk.
    raw: str
    # What `raw` was decoded from.
    data: bytes

    @classmethod
    def decode(cls, path: Path, data: bytes, given: str = "") -> "TextFile":
        """`given` is the encoding that the caller names. A byte-order mark overrules it."""
        encoding = detect_encoding(data)
        if given.strip() and not encoding.bom:
            encoding = _named(given.strip(), path, data, encoding)
        body = data[len(encoding.bom) :]
        raw = encoding.decode(body)
        if "\0" in raw or looks_binary(raw):
            raise MuxdeskError(
                f"{path} is a binary file of {len(data):,} bytes, not text. "
                "Use a command such as `file` or `xxd` on it."
            )
        return cls(path, encoding, raw, body)

    @property
    def guess(self) -> str:
        """A sentence that says so, if the encoding is a guess."""
        if not self.encoding.is_guess:
            return ""
        return (
            f"The file is not valid UTF-8. It was read as {self.encoding.name}, which is a guess."
        )

    @property
    def text(self) -> str:
        """With a line feed for every line end."""
        return self.raw.replace("\r\n" if "\n" in self.raw else "\r", "\n")

    def encode_text(self, text: str) -> bytes:
        """Lines that stay keep their ends, and new lines end as their neighbours do."""
        crlf, total = self.raw.count("\r\n"), self.raw.count("\n")
        if 0 < crlf < total:
            return self.encode_raw(self._with_mixed_ends(text))
        end = "\r\n" if crlf else "\r" if "\r" in self.raw and not total else "\n"
        return self.encode_raw(text.replace("\n", end))

    def encode_raw(self, raw: str) -> bytes:
        """Text that stays keeps its bytes, also those that encoding it again would alter."""
        is_sure = not self.encoding.is_guess
        if is_sure and self.raw.encode(self.encoding.name, "ignore") == self.data:
            return self.encoding.bom + self._encode(raw)
        spliced = self._splice(raw)
        if self.encoding.decode(spliced) != raw:
            raise MuxdeskError(
                f"{self.path} has bytes that are not {self.encoding.name}, and this change would "
                "alter them. Give its real `encoding`, or convert it with `iconv` first."
            )
        return self.encoding.bom + spliced

    def _encode(self, raw: str) -> bytes:
        if self.encoding.is_guess and not raw.isascii():
            raise MuxdeskError(
                f"Nothing was written. {self.guess} New text outside ASCII would be corrupted if "
                "that is wrong. Check with file_read which encoding gives sound text, and pass it "
                "as `encoding`."
            )
        try:
            return raw.encode(self.encoding.name)
        except UnicodeEncodeError as error:
            raise MuxdeskError(
                f"{self.path} is to be saved as {self.encoding.name}, which cannot hold "
                f"{raw[error.start]!a}. Use an escape or another character."
            ) from None

    def _splice(self, raw: str) -> bytes:
        old, new = split_lines(self.raw), split_lines(raw)
        feed = "\n".encode(self.encoding.name)
        *ended, rest = self.data.split(feed)
        saved = [*(line + feed for line in ended), rest]
        out, position = [], 0
        for start, end, added in hunks(old, new):
            out += saved[position:start]
            was, now = "".join(old[start:end]), "".join(added)
            characters, kept = self._bytes_of_each(was, b"".join(saved[start:end])), 0
            for a, b, c, d in differences(was, now):
                out += [*characters[kept:a], self._encode(now[c:d])]
                kept = b
            out += characters[kept:]
            position = end
        return b"".join(out + saved[position:])

    def _bytes_of_each(self, text: str, data: bytes) -> list[bytes]:
        found, at = [], 0
        for character in text:
            spelling = character.encode(self.encoding.name, "ignore")
            if not (spelling and data.startswith(spelling, at)):
                spelling = self._first_character(data[at : at + 8], character)
            found.append(spelling)
            at += len(spelling)
        return found

    def _first_character(self, data: bytes, character: str) -> bytes:
        """Stray bytes, or one of the characters that Shift JIS has twice."""
        try:
            data.decode(self.encoding.name)
        except UnicodeDecodeError as error:
            if error.start == 0:
                return data[: error.end]
        spellings = (data[:size] for size in range(1, 5))
        return next((each for each in spellings if self.encoding.decode(each) == character), b"")

    def _with_mixed_ends(self, text: str) -> str:
        lines = split_lines(self.raw)
        ends = ["\r\n" if line.endswith("\r\n") else "\n" for line in lines]
        if not lines[-1].endswith("\n"):
            ends[-1] = Counter(ends[:-1]).most_common(1)[0][0]
        out, position = [], 0
        for start, end, added in hunks(split_lines(self.text), split_lines(text)):
            out += lines[position:start]
            for offset, line in enumerate(added):
                out.append(line.replace("\n", ends[max(min(start + offset, end - 1), 0)]))
            position = end
        return "".join(out + lines[position:])


def _named(given: str, path: Path, data: bytes, detected: Encoding) -> Encoding:
    try:
        name = codecs.lookup(given).name
        # This fails for the codecs that are no encodings of text, such as `hex` and `idna`.
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        raise MuxdeskError(
            f"{given[:40]!r} is no known encoding. Use a name such as utf-8, cp1252 or shift_jis."
        ) from None
    plain = _MARKED.get(name, name)
    encoding = Encoding(plain, "\ufeff".encode(plain) if name in _MARKED and not data else b"")
    text = encoding.decode(data)
    is_other = not detected.is_guess and not data.isascii() and text != detected.decode(data)
    failures = text.count("\ufffd") - data.count("\ufffd".encode())
    if is_other or failures * 2 > len(text) - len(text.encode("ascii", "ignore")):
        told = f"It {'may be' if detected.is_guess else 'is'} {detected.name}."
        raise MuxdeskError(
            f"{path} is not {name}. {told} `encoding` says how a file is saved now; "
            "to convert it, use `iconv`."
        )
    return encoding
