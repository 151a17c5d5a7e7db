"""Searching a log as it looks on screen, a block at a time."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Protocol

from muxdesk.base.terminal import decode_line
from muxdesk.protocol.log_rows import BLOCK_BYTES, MAX_ROW_BYTES, LogReader, row_text

_COLOURS = re.compile(rb"\x1b\[(?:[0-9;]*m|0?K)")
# Bytes that rendering may change.
_CONTROLS = bytes(code for code in (*range(32), 127) if code not in b"\t\n")


class Matcher(Protocol):
    def may_match(self, lines: str) -> bool:
        """False only if none of these lines can match."""

    def matches(self, text: str, before: int) -> bool:
        """Whether a match starts at or before that index of one line."""


def matching_rows(
    reader: LogReader, matcher: Matcher, rows: range, pause: Callable[[], object]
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
    reader: LogReader, matcher: Matcher, start: int, step: int, pause: Callable[[], object]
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
    reader: LogReader, matcher: Matcher, rows: range, pause: Callable[[], object]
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
