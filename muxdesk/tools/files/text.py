"""A file's text as the model sees it, and the way back to bytes in the file's own form."""

from collections import Counter
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import Encoding, detect_encoding, looks_binary
from muxdesk.base.records import record
from muxdesk.tools.files.lines import hunks, split_lines


@record
class TextFile:
    path: Path
    encoding: Encoding
    # With the line ends that are on disk.
    raw: str

    @classmethod
    def decode(cls, path: Path, data: bytes) -> "TextFile":
        encoding = detect_encoding(data)
        try:
            raw = data[len(encoding.bom) :].decode(encoding.name)
        except UnicodeDecodeError:
            raw = "\0"
        if "\0" in raw or looks_binary(raw):
            raise MuxdeskError(
                f"{path} is a binary file of {len(data):,} bytes, not text. "
                "Use a command such as `file` or `xxd` on it."
            )
        return cls(path, encoding, raw)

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
        try:
            return self.encoding.bom + raw.encode(self.encoding.name)
        except UnicodeEncodeError as error:
            raise MuxdeskError(
                f"{self.path} is saved as {self.encoding.name}, which cannot hold "
                f"{raw[error.start]!a}. Use an escape or another character."
            ) from None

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
