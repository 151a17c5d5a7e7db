"""A log as rows of bounded length, a block at a time, so that memory stays flat.

A row is usually a line. A line that was redrawn with carriage returns gives a row for each
kind of frame, and a very long line gives a row for each piece.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from muxdesk.base.terminal import ESCAPE_PATTERN, decode_line, render_line

LONG_LINE_BYTES = 1500
CUT_BEFORE, CUT_AFTER, OVERWRITTEN = 1, 2, 4

_PIECE_BYTES = 240
_UNFINISHED_BYTES = 16 * 1024
ESCAPE = re.compile(ESCAPE_PATTERN.encode())
# Control characters that terminal output has no use for. UTF-16 text is full of zeros.
_NEVER_IN_TEXT = bytes([*range(1, 7), *range(16, 27), *range(28, 32)])
# A row's shape leaves out numbers and hexadecimal ids.
NOT_SHAPE = b"0123456789abcdef "
ALARM_STEMS = b"err warn wrn fail fatal crit panic severe except traceback denied conflict".split()
_PROGRESS_BYTES = b"0123456789#=>-.|/\\ " + bytes(range(128, 256))


@dataclass(slots=True)
class Row:
    # Its place among all the rows of the stretch.
    index: int
    number: int
    text: str
    flags: int = 0
    # How many rows differ from it only in numbers, itself included.
    copies: int = 1

    @classmethod
    def decode(cls, index: int, number: int, raw: bytes, flags: int, copies: int = 1) -> "Row":
        return cls(index, number, render_line(decode_line(raw)), flags, copies)

    @property
    def size(self) -> int:
        return len(self.text.encode()) + 1


@dataclass
class Block:
    """Undecoded rows, joined by line feeds. Most are never looked at one by one."""

    start: int
    text: bytes
    numbers: Sequence[int]
    flags: bytes | bytearray

    @cached_property
    def raws(self) -> list[bytes]:
        return self.text.split(b"\n")

    @cached_property
    def shapes(self) -> list[bytes]:
        return self.text.translate(None, NOT_SHAPE).split(b"\n")

    @cached_property
    def alarms(self) -> list[int]:
        """The offsets of the rows with the plainest signs of trouble. Far faster than reading."""
        return sorted(lines_with(self.text.lower(), ALARM_STEMS))

    @property
    def end(self) -> int:
        return self.start + len(self.numbers)

    def row(self, offset: int) -> Row:
        return Row.decode(
            self.start + offset, self.numbers[offset], self.raws[offset], self.flags[offset]
        )


def is_binary(raw: bytes) -> bool:
    return len(raw.translate(None, _NEVER_IN_TEXT)) < len(raw) * 0.98


def without_escapes(text: bytes) -> bytes:
    """The very same object if it has none."""
    return ESCAPE.sub(b"", text) if b"\x1b" in text else text


def lines_with(text: bytes, stems: Iterable[bytes]) -> set[int]:
    """The offsets of the lines that hold any of these."""
    found = set()
    for stem in stems:
        line = start = 0
        while (at := text.find(stem, start)) >= 0:
            line += text.count(b"\n", start, at)
            found.add(line)
            if (start := text.find(b"\n", at)) < 0:
                break
    return found


def read_blocks(chunks: Iterable[bytes | int], first_line: int = 1) -> Iterator[Block]:
    """A number among the chunks stands for a skipped one, and counts its line feeds."""
    start, number, rest, opening = 0, first_line, b"", 0
    for chunk in chunks:
        if isinstance(chunk, int):
            start, number, rest, opening = start + 1, number + chunk, b"", CUT_BEFORE
            continue
        data = rest + chunk
        lines, line_feed, rest = data.replace(b"\r\n", b"\n").rpartition(b"\n")
        if line_feed:
            block = _block(start, number, lines, opening)
            number, opening = block.numbers[-1] + 1, 0
        elif len(rest) > _UNFINISHED_BYTES:
            # The line goes on. Its last row waits for the next chunk, since it may be incomplete.
            block = _block(start, number, rest, opening)
            text, _, last = block.text.rpartition(b"\n")
            rest = last + (b"\r" if rest.endswith(b"\r") else b"")
            opening = block.flags[-1] & CUT_BEFORE
            block = Block(start, text, block.numbers[:-1], block.flags[:-1])
        else:
            continue
        if block.numbers:
            start = block.end
            yield block
    if rest:
        yield _block(start, number, rest, opening)


def only_within(blocks: Iterable[Block], ranges: Sequence[tuple[int, int]]) -> Iterator[Block]:
    """The rows whose line numbers lie in the ranges."""
    waiting = sorted(ranges, reverse=True)
    for block in blocks:
        wanted = []
        for number in block.numbers:
            while waiting and waiting[-1][1] < number:
                waiting.pop()
            wanted.append(bool(waiting) and waiting[-1][0] <= number)
        offsets = range(len(wanted))
        for is_wanted, group in groupby(offsets, wanted.__getitem__):
            low, *rest = group
            high = low + len(rest) + 1
            if is_wanted:
                text = b"\n".join(block.raws[low:high])
                yield Block(block.start + low, text, block.numbers[low:high], block.flags[low:high])


def _block(start: int, number: int, text: bytes, opening: int) -> Block:
    rows: list[bytes] = []
    numbers: list[int] = []
    flags = bytearray()
    done = 0
    for line_start, line_end in _unusual_lines(text):
        if plain := text.count(b"\n", done, line_start):
            rows.append(text[done : line_start - 1])
            numbers += range(number, number + plain)
            flags += bytes(plain)
        split, split_flags = _split_line(text[line_start:line_end])
        rows += split
        numbers += [number + plain] * len(split)
        flags += split_flags
        number, done = number + plain + 1, line_end + 1
    last = range(number, number + text.count(b"\n", done) + (done <= len(text)))
    if last:
        rows.append(text[done:])
    flags += bytes(len(last))
    flags[0] |= opening
    return Block(start, b"\n".join(rows), [*numbers, *last] if numbers else last, flags)


def _unusual_lines(text: bytes) -> Iterator[tuple[int, int]]:
    """Where the lines are that are long or redrawn. It strides over the others."""
    start = 0
    while start < len(text):
        limit = start + LONG_LINE_BYTES + 1
        redraw = text.find(b"\r", start, limit)
        if redraw < 0 and limit > len(text):
            return
        if line_end := text.rfind(b"\n", start, limit if redraw < 0 else redraw) + 1:
            start = line_end
            continue
        end = text.find(b"\n", start)
        end = len(text) if end < 0 else end
        yield start, end
        start = end + 1


def _split_line(line: bytes) -> tuple[list[bytes], bytearray]:
    rows, flags = [], bytearray()
    for frame, flag in _frames(line) if b"\r" in line else ((line, 0),):
        if len(frame) <= LONG_LINE_BYTES:
            rows.append(frame)
            flags.append(flag)
            continue
        pieces = _pieces(ESCAPE.sub(b"", frame))
        rows += pieces
        flags += bytes([flag | CUT_BEFORE | CUT_AFTER]) * len(pieces)
        flags[-len(pieces)] &= ~CUT_BEFORE
        flags[-1] &= ~CUT_AFTER
    return rows, flags


def _frames(line: bytes) -> list[tuple[bytes, int]]:
    """The last frame of each kind. A progress bar can hide a message that it drew over."""
    frames = line.split(b"\r")
    erased = False
    while len(frames) > 1 and not ESCAPE.sub(b"", frames[-1]).strip():
        erased |= frames.pop().endswith(b"K")
    if len(frames) == 1:
        return [(frames[0], OVERWRITTEN), (b"", 0)] if erased else [(frames[0], 0)]
    kinds = line.translate(None, _PROGRESS_BYTES).split(b"\r")
    latest = dict(zip(kinds, frames, strict=False))
    last = latest.pop(kinds[len(frames) - 1])
    earlier = [*latest.values(), last] if erased else latest.values()
    return [
        *((frame, OVERWRITTEN) for frame in earlier if frame.strip()),
        (b"" if erased else last, 0),
    ]


def _pieces(line: bytes) -> list[bytes]:
    """Cut where records end, if there are any, so that like pieces can be told from odd ones."""
    pieces, start = [], 0
    while len(line) - start > _PIECE_BYTES:
        low, high = start + _PIECE_BYTES // 6, start + _PIECE_BYTES
        for mark in (b"},", b"\\n", b"><", b"; "):
            if (end := line.find(mark, low, high + _PIECE_BYTES)) >= 0:
                end += 1 if mark == b"><" else 2
                break
        else:
            end = line.rfind(b",", low, high) + 1 or line.rfind(b" ", low, high) + 1 or high
            while end > high - 3 and line[end] & 0xC0 == 0x80:
                end -= 1
        pieces.append(line[start:end])
        start = end
    return [*pieces, line[start:]] if start < len(line) or not pieces else pieces
