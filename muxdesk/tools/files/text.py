"""A file's text as the model sees it, and the way back to bytes in the file's own form."""

from collections import Counter
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import Encoding, detect_encoding, looks_binary
from muxdesk.base.records import record
from muxdesk.workplace.alignment import differences
from muxdesk.workplace.lines import hunks, split_lines


@record
class TextFile:
    path: Path
    encoding: Encoding
    # With the line ends that are on disk.
    raw: str
    # What `raw` was decoded from.
    data: bytes

    @classmethod
    def decode(cls, path: Path, data: bytes) -> "TextFile":
        encoding = detect_encoding(data)
        body = data[len(encoding.bom) :]
        raw = encoding.decode(body)
        if "\0" in raw or looks_binary(raw):
            raise MuxdeskError(
                f"{path} is a binary file of {len(data):,} bytes, not text. "
                "Use a command such as `file` or `xxd` on it."
            )
        return cls(path, encoding, raw, body)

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
        if self.raw.encode(self.encoding.name, "ignore") == self.data:
            return self.encoding.bom + self._encode(raw)
        spliced = self._splice(raw)
        if self.encoding.decode(spliced) != raw:
            raise MuxdeskError(
                f"{self.path} has bytes that are not {self.encoding.name}, and this change would "
                "alter them. Convert it with a command such as `iconv` first."
            )
        return self.encoding.bom + spliced

    def _encode(self, raw: str) -> bytes:
        try:
            return raw.encode(self.encoding.name)
        except UnicodeEncodeError as error:
            raise MuxdeskError(
                f"{self.path} is saved as {self.encoding.name}, which cannot hold "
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
                # A stray byte, or one of the characters that Shift JIS has twice.
                spellings = [data[at : at + size] for size in range(1, 5)]
                matching = (each for each in spellings if self.encoding.decode(each) == character)
                spelling = next(matching, spellings[0])
            found.append(spelling)
            at += len(spelling)
        return found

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
