"""Reads one JSON object member by member, and its lists item by item, in bounded memory.

Exports hold lone surrogates. json-stream refuses them and ijson's C parser changes or refuses
them, while ijson's Python parser keeps a run of long strings in memory.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

_READ_CHARS = 256 * 1024
# A value that fails this near the end of the buffer may only be cut off, in `fals` or `\u00e`.
_LONGEST_TOKEN = 16
_NOT_SPACE = re.compile(r"[^ \t\r\n]")


class JsonStream:
    """Raises ValueError with a sentence that names the line."""

    def __init__(self, file: TextIO, max_value_chars: int) -> None:
        self._file = file
        self._max_value_chars = max_value_chars
        self._decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
        self._buffer = ""
        self._at = 0
        self._lines_dropped = 0
        self._chars_dropped = 0

    @property
    def position(self) -> int:
        return self._chars_dropped + self._at

    def names(self) -> Iterator[str]:
        """The caller reads each member's `value` or `items` before it asks for the next name."""
        for _ in self._between("{", "}"):
            if self.peek() != '"':
                raise self._unexpected("a name in double quotes")
            name = self.value()
            self._take(":")
            yield name
        if self.peek():
            raise self._unexpected("the end of the file")

    def items(self) -> Iterator[Any]:
        for _ in self._between("[", "]"):
            yield self.value()

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or self._near_end(error.pos)
                if cut_off and self._read_more():
                    continue
                cause = "the file is cut off or broken" if cut_off else error.msg.lower()
                raise ValueError(f"Line {self._line(error.pos)}: {cause}.") from None
            except RecursionError:
                raise ValueError(f"Line {self._line(self._at)} is nested too deeply.") from None
            # A number may go on beyond the buffer.
            if isinstance(value, int | float) and self._near_end(end) and self._read_more():
                continue
            if end - self._at > self._max_value_chars:
                raise self._too_large()
            self._at = end
            return value

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while (found := _NOT_SPACE.search(self._buffer, self._at)) is None:
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found.group()

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _take(self, char: str) -> None:
        if self.peek() != char:
            raise self._unexpected(repr(char))
        self._at += 1

    def _near_end(self, position: int) -> bool:
        return position >= len(self._buffer) - _LONGEST_TOKEN

    def _read_more(self) -> bool:
        pending = len(self._buffer) - self._at
        if pending > self._max_value_chars:
            raise self._too_large()
        # Doubling keeps the cost of parsing a long value again and again linear.
        more = self._file.read(max(_READ_CHARS, pending))
        if more:
            self._lines_dropped += self._buffer.count("\n", 0, self._at)
            self._chars_dropped += self._at
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _line(self, position: int) -> int:
        return self._lines_dropped + self._buffer.count("\n", 0, position) + 1

    def _unexpected(self, wanted: str) -> ValueError:
        found = self.peek()
        cause = f"expected {wanted}, not {found!r}" if found else "the file is cut off"
        return ValueError(f"Line {self._line(self._at)}: {cause}.")

    def _too_large(self) -> ValueError:
        return ValueError(
            f"The record at line {self._line(self._at)} is over the limit of "
            f"{self._max_value_chars:,} characters."
        )


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a usable number.")
    return number
