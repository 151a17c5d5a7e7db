"""Reads one JSON object member by member, and its lists item by item, in bounded memory."""

import json
import math
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

import ijson

# Exports hold lone surrogates, which ijson's C parser changes or refuses.
from ijson.backends.python import basic_parse_coro

_READ_CHARS = 256 * 1024
# The parser lets go of what it has read only when a piece ends outside a string.
_AFTER_LAST_STRING = re.compile(r'.*[^\\]"[,}]', re.DOTALL)
_BAD_NUMBER = re.compile(r"symbol '[-\dNI]")
_MAX_DEPTH = 200
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class JsonStream:
    """Raises ValueError with a sentence that names the line."""

    def __init__(self, file: TextIO, max_value_chars: int) -> None:
        self._max_value_chars = max_value_chars
        self._events = self._parse(file)
        # The characters that have been read, and how many that were when the last value ended.
        self.position = self._value_start = 0
        self._line = 1

    def first_character(self) -> str:
        """The first thing to ask. White space is passed over, and an empty file has none."""
        return str(next(self._events)[1])

    def close(self) -> None:
        self._events.close()

    def names(self) -> Iterator[str]:
        """The caller reads each member's `value` or `items` before it asks for the next name."""
        return (name for kind, name in self._events if kind == "map_key")

    def items(self) -> Iterator[Any]:
        if next(self._events)[0] != "start_array":
            raise self._broken("expected a list")
        while (first := next(self._events))[0] != "end_array":
            yield self.value(first)

    def value(self, first: tuple[str, Any] | None = None) -> Any:
        builder, depth = ijson.ObjectBuilder(), 0
        for kind, value in chain([first] if first else (), self._events):
            if value == -math.inf:
                raise self._broken("that is not a usable number")
            if depth > _MAX_DEPTH:
                raise self._broken("it is nested too deeply")
            builder.event(kind, value)
            if not (depth := depth + _DEPTH.get(kind, 0)):
                break
        self._value_start = self.position
        return builder.value

    def _parse(self, file: TextIO) -> Generator[tuple[str, Any], None, None]:
        pieces = self._pieces(file)
        first = next(filter(str.strip, pieces), "")
        yield "first", first.lstrip()[:1]
        events = ijson.sendable_list()
        parser = basic_parse_coro(events, use_float=True)
        try:
            for piece in chain([first], pieces):
                parser.send(piece.encode())
                yield from events
                events.clear()
            parser.close()
        except ijson.IncompleteJSONError:
            raise self._broken("the file is cut off or broken") from None
        except (ijson.JSONError, json.JSONDecodeError) as error:
            yield from events
            cause = re.split(r" at\b|: line", str(error))[0][:60]
            is_number = _BAD_NUMBER.search(cause)
            raise self._broken("that is not a usable number" if is_number else cause) from None
        finally:
            with suppress(ijson.JSONError):
                parser.close()

    def _pieces(self, file: TextIO) -> Iterator[str]:
        line = 1
        while text := file.readline(_READ_CHARS):
            self._line, line = line, line + text.endswith("\n")
            self.position += len(text)
            if self.position - self._value_start > self._max_value_chars:
                raise self._broken(
                    f"a record is over the limit of {self._max_value_chars:,} characters"
                )
            found = None if text.endswith("\n") else _AFTER_LAST_STRING.match(text)
            yield from filter(None, (found[0], text[found.end() :]) if found else [text])

    def _broken(self, cause: str) -> ValueError:
        return ValueError(f"Line {self._line}: {cause[0].lower()}{cause[1:]}.")
