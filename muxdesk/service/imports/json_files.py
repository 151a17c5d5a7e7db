"""Reads large JSON files one record at a time, at the speed of Python's C parser."""

import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import UTF_8, sniff_unicode

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_RECORD_CHARS = 128_000_000
_READ_CHARS = 1 << 20
_FREE_BYTES, _MAX_RATIO = 32 << 20, 300
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)


def as_text(data: Any) -> IO[str]:
    """A broken byte costs one character, and not its record."""
    encoding = sniff_unicode(data.peek(4096)) or UTF_8
    data.read(len(encoding.bom))
    return io.TextIOWrapper(data, encoding.name, "replace")


def check_unpacked(size: int, packed: int) -> None:
    if size > _FREE_BYTES + _MAX_RATIO * packed:
        raise MuxdeskError(
            f"It unpacks to more than {_MAX_RATIO} times its size, which no chat does."
        )


def json_lines(path: Path) -> Iterator[Any]:
    """None stands for a line that is no JSON, such as the last of a file being written."""
    size, packed = 0, 0
    broken: tuple[type[Exception], ...] = ()
    with path.open("rb") as file:
        data: Any = file
        if file.peek(4).startswith(ZSTD_MAGIC):
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd
            data, packed = zstd.ZstdFile(file), path.stat().st_size
            broken = (EOFError, zstd.ZstdError)
        try:
            with as_text(data) as text:
                while line := text.readline(MAX_RECORD_CHARS):
                    if packed:
                        check_unpacked(size := size + len(line), packed)
                    _check_record(len(line))
                    try:
                        yield _DECODER.decode(line)
                    except (ValueError, RecursionError):
                        if not line.isspace():
                            yield None
        except broken:
            yield None


class JsonValues:
    """Walks the outer levels of one document. Raises MuxdeskError where that is broken."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._text, self._at = file, "", 0

    def skip(self, mark: str) -> bool:
        """Passes this bracket if it comes next."""
        is_next = self._next() == mark
        self._at += is_next
        return is_next

    def value(self) -> Any:
        self._next()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError):
                if not self._read_more():
                    raise MuxdeskError("The file is cut off or broken. Export it again.") from None
            else:
                return value

    def items(self) -> Iterator[Any]:
        """Of the list that comes next. Any other value is the only item."""
        if not self.skip("["):
            yield self.value()
            return
        while not self.skip("]"):
            yield self.value()

    def _next(self) -> str:
        while True:
            self._at = gap.end() if (gap := _BETWEEN.match(self._text, self._at)) else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        _check_record(len(rest))
        more = self._file.read(max(_READ_CHARS, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)


def _check_record(chars: int) -> None:
    if chars >= MAX_RECORD_CHARS:
        raise MuxdeskError(f"A record is broken, or longer than {MAX_RECORD_CHARS:,} characters.")
