"""Searching a log as it looks on screen, a block at a time."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Protocol

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.logs.reader import BLOCK_BYTES, MAX_ROW_BYTES, LogReader, Row

MAX_QUERY_CHARS = 1000
ROW_TIMEOUT_SECS = 1.0
_BLOCK_TIMEOUT_SECS = 0.05
_COLOURS = re.compile(rb"\x1b\[(?:[0-9;]*m|0?K)")
# Bytes that rendering may change.
_CONTROLS = bytes(code for code in (*range(32), 127) if code not in b"\t\n")
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x06\x10-\x1a\x1c-\x1f]")
_DOTTED = bytes(code if 32 <= code < 127 else ord("·") for code in range(256))
# With these, a pattern may match a line and yet not the text around it, or only slowly.
_SEES_OTHER_LINES = re.compile(r"\\[AZzG]|\(\?(?:<?!|>|-|\()|\[\^|[*+?}]\+")
# The regex library unrolls counted repeats, so a large count would exhaust memory.
_COUNTED_REPEAT = re.compile(r"(?<!\\)\{(\d+)")
_MAX_UNROLLED = 100_000


class Matcher(Protocol):
    def may_match(self, lines: str) -> bool:
        """False only if none of these lines can match."""

    def matches(self, text: str, before: int) -> bool:
        """Whether a match starts at or before that index of one line."""


class Query:
    """Text or a regular expression, as typed into a search box."""

    def __init__(self, text: str, *, is_regex: bool = False, match_case: bool = False) -> None:
        import regex

        if len(text) > MAX_QUERY_CHARS:
            raise MuxdeskError(f"Search for at most {MAX_QUERY_CHARS:,} characters.")
        if is_regex:
            _refuse_huge_repeats(text)
        flags = regex.MULTILINE | (0 if match_case else regex.IGNORECASE)
        try:
            self._pattern = regex.compile(text if is_regex else regex.escape(text), flags)
        except (regex.error, ValueError, KeyError, RecursionError) as error:
            raise MuxdeskError(f"Not a regular expression: {error}.") from error
        self._literal = text.lower() if not is_regex and text.isascii() else None
        self._line_by_line = is_regex and _SEES_OTHER_LINES.search(text) is not None

    def may_match(self, lines: str) -> bool:
        if self._literal is not None:
            return self._literal in lines.lower()
        if self._line_by_line:
            return True
        try:
            found = self._pattern.search(lines, timeout=_BLOCK_TIMEOUT_SECS, concurrent=True)
        except TimeoutError:
            self._line_by_line = True
            return True
        return found is not None

    def matches(self, text: str, before: int) -> bool:
        if self._literal is not None and self._literal not in text.lower():
            return False
        try:
            found = self._pattern.search(text, timeout=ROW_TIMEOUT_SECS, concurrent=True)
        except TimeoutError:
            raise MuxdeskError(
                "This pattern takes too long. Avoid nested repeats such as (a|aa)+."
            ) from None
        return found is not None and found.start() <= before

    def spans(self, text: str, timeout_secs: float) -> list[tuple[int, int]]:
        """Where to highlight. A slow pattern gets none; `matches` is the one to report it."""
        try:
            found = self._pattern.finditer(text, timeout=timeout_secs, concurrent=False)
            return [each.span() for each in found if each.end() > each.start()]
        except TimeoutError:
            return []


def decode_row(row: Row) -> str:
    """Binary data keeps its ASCII and gets a dot for each other byte, as in a hex dump."""
    try:
        return row.data.decode()
    except UnicodeDecodeError:
        if _NEVER_IN_TEXT.search(row.data):
            return row.data.translate(_DOTTED).decode("latin-1")
        return decode_line(row.data)


def row_text(row: Row) -> str:
    return render_line(decode_row(row))


def matching_rows(
    reader: LogReader, matcher: Matcher, rows: range, pause: Callable[[], None]
) -> Iterator[int]:
    """The matches among `rows`, which may run backwards.

    `pause` is called after every bit of work. It may sleep, or raise to end the search.
    """
    if not rows:
        return
    low, high = sorted((rows[0], rows[-1]))
    first_block, last_block = reader.block_of_row(rows[0]), reader.block_of_row(rows[-1])
    for block in range(first_block, last_block + rows.step, rows.step):
        pause()
        plain = _plain_text(reader, block)
        if plain is None or matcher.may_match(plain):
            held = reader.rows_of_block(block)
            wanted = range(max(held.start, low), min(held.stop, high + 1))
            found = _matches_in(reader, matcher, wanted, pause)
            yield from found if rows.step > 0 else reversed(list(found))


def next_match(
    reader: LogReader, matcher: Matcher, start: int, step: int, pause: Callable[[], None]
) -> int | None:
    """The first match from row `start` on, going round the end of the log."""
    count = reader.extent.rows
    start %= max(count, 1)
    if step > 0:
        stretches = (range(start, count), range(start))
    else:
        stretches = (range(min(start, count - 1), -1, -1), range(count - 1, start, -1))
    found = (matching_rows(reader, matcher, each, pause) for each in stretches)
    return next(chain.from_iterable(found), None)


def _plain_text(reader: LogReader, block: int) -> str | None:
    """All that the block's rows can match, unless only rendering each can tell."""
    start = block * BLOCK_BYTES
    data = reader.read(start - MAX_ROW_BYTES, start + BLOCK_BYTES + MAX_ROW_BYTES)
    if b"\x1b" in data:
        data = _COLOURS.sub(b"", data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    if len(data.translate(None, _CONTROLS)) < len(data):
        return None
    return decode_line(data)


def _matches_in(
    reader: LogReader, matcher: Matcher, rows: range, pause: Callable[[], None]
) -> Iterator[int]:
    for index, row in zip(rows, reader.rows(rows.start, rows.stop), strict=False):
        pause()
        text = row_text(row)
        before = len(text)
        if not row.ends_line:
            # A match may run on into the line's next piece.
            text, before = text + row_text(reader.row(index + 1)), before - 1
        if matcher.matches(text, before):
            yield index


def _refuse_huge_repeats(pattern: str) -> None:
    unrolled = 1
    for count in _COUNTED_REPEAT.findall(pattern):
        unrolled = unrolled * max(int(count), 1) if ")" in pattern else int(count)
        if unrolled > _MAX_UNROLLED:
            raise MuxdeskError("This pattern's repeat counts are too large. Use + or * instead.")
