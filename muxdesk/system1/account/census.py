"""One pass over an output of any size that notes the template of each line."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, pairwise, repeat

from muxdesk.conversation.outputs import LineRange
from muxdesk.system1.account import templates
from muxdesk.system1.account.gravity import Gauge, heading_gravity
from muxdesk.system1.rows import ALARM_STEMS, CUT_AFTER, Block, lines_with

# Each line is noted as one character, so that str methods can count and find the lines of a kind.
BLANK, UNSORTED, UNSORTED_ALARM = "\0", "\1", "\2"
_FIRST_ID = 3
# Past the first limit only lines that alarm or look new get a template, and past the second none.
_MANY_TEMPLATES, _MOST_TEMPLATES = 1500, 5000
# Past this, lines are told apart by their shapes, and few new ones in a block are read.
_CLOSE_READING_BYTES, _LATE = 6 * 1024 * 1024, 300
_MOST_REMEMBERED = 60_000
_READ_PIECES = 16


@dataclass(slots=True)
class Template:
    id: str
    text: bytes
    punctuation: bytes
    # The first line that has it, unmasked.
    example: bytes
    gravity: int


@dataclass(slots=True)
class _Lines:
    """Those of one block."""

    first: int
    ids: str
    # The index of each line's first row.
    indexes: Sequence[int]


class Census:
    def __init__(self) -> None:
        self.templates: dict[bytes, Template] = {}
        self.counts: Counter[str] = Counter()
        self.is_taken = False
        self._blocks: list[_Lines] = []
        self._ids: dict[bytes, str] = {}
        self._punctuations: set[bytes] = set()
        self._gauge = Gauge()
        self._bytes_read = 0

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            self._add(block)
            yield block
        self.is_taken = True

    def ids_within(self, ranges: Iterable[LineRange]) -> str:
        return "".join(
            lines.ids[max(0, low - lines.first) : high - lines.first + 1]
            for low, high in ranges
            for lines in self._blocks[max(0, self._place(low)) : self._place(high) + 1]
        )

    def index_of(self, number: int) -> int:
        lines = self._blocks[self._place(number)]
        return lines.indexes[number - lines.first]

    def numbers(self, template: Template, backwards: bool = False) -> Iterator[int]:
        """Of the lines that have it."""
        for lines in self._blocks[:: -1 if backwards else 1]:
            ids, at = lines.ids, len(lines.ids) if backwards else -1
            while (
                at := ids.rfind(template.id, 0, at) if backwards else ids.find(template.id, at + 1)
            ) >= 0:
                yield lines.first + at

    def spread(self, template: Template, count: int) -> list[int]:
        """The numbers of so many lines that have it, evenly from the first to the last."""
        last = self.counts[template.id] - 1
        ranks = sorted({last * step // (count - 1) for step in range(count)})
        numbers, passed = [], 0
        for lines in self._blocks:
            end = passed + lines.ids.count(template.id)
            for rank in ranks[bisect_left(ranks, passed) : bisect_left(ranks, end)]:
                rest = lines.ids.split(template.id, rank - passed + 1)[-1]
                numbers.append(lines.first + len(lines.ids) - len(rest) - 1)
            passed = end
        return numbers

    def _place(self, number: int) -> int:
        return bisect_right(self._blocks, number, key=lambda lines: lines.first) - 1

    def _add(self, rows: Block) -> None:
        block, indexes = _whole_lines(rows)
        coded = templates.with_codes(block.text)
        marked = block if coded is block.text else replace(block, text=coded)
        if is_close := self._bytes_read < _CLOSE_READING_BYTES:
            keys = templates.zeroed(coded).split(b"\n")
        else:
            keys = marked.shapes
        self._bytes_read += len(coded)
        if fresh := list(dict.fromkeys(filterfalse(self._ids.__contains__, keys))):
            offsets = self._worth_reading(marked, keys, fresh, is_close)
            self._learn(block, marked, keys, offsets)
        first, ids = block.numbers[0], "".join(map(self._ids.get, keys, repeat(UNSORTED)))
        if self._blocks and first < self._blocks[-1].first + len(self._blocks[-1].ids):
            # The line began in the block before.
            first, ids, indexes = first + 1, ids[1:], indexes[1:]
        if ids:
            self._blocks.append(_Lines(first, ids, indexes))
            self.counts.update(ids if ids.strip(ids[0]) else {ids[0]: len(ids)})
        ends_close_reading = is_close and self._bytes_read >= _CLOSE_READING_BYTES
        if ends_close_reading or len(self._ids) > _MOST_REMEMBERED:
            self._ids = {}

    def _worth_reading(
        self, marked: Block, keys: list[bytes], fresh: list[bytes], is_close: bool
    ) -> list[int]:
        """The first lines with these keys or, late in the output, some and the alarming ones."""
        at, most = -1, len(fresh) if is_close else _LATE
        offsets = [at := keys.index(key, at + 1) for key in fresh[:most]]
        if len(offsets) == len(fresh):
            return offsets
        coded = lines_with(marked.text, templates.BAD_CODES)
        alarms = {keys[at]: at for at in sorted({*marked.alarms, *coded}, reverse=True)}
        unknown = sorted(at for key, at in alarms.items() if key not in self._ids)
        self._ids.update((keys[at], UNSORTED_ALARM) for at in unknown)
        return sorted({*offsets, *unknown[:_LATE]})

    def _learn(self, block: Block, marked: Block, keys: list[bytes], offsets: list[int]) -> None:
        lines = b"\n".join(map(marked.raws.__getitem__, offsets))
        found = templates.templates_of(templates.zeroed(lines)).split(b"\n")
        # Each template that is new, with the offset of its first line.
        new = dict(zip(found[::-1], offsets[::-1], strict=True))
        texts = list(filterfalse(self.templates.__contains__, dict.fromkeys(found)))
        late = texts[max(0, _MANY_TEMPLATES - len(self.templates)) :]
        alarms = lines_with(b"\n".join(late).lower(), (*ALARM_STEMS, *templates.BAD_CODES))
        ids = {late[place]: UNSORTED_ALARM for place in alarms}
        punctuations = templates.punctuation_of(b"\n".join(texts)).split(b"\n")
        for text, punctuation in zip(texts, punctuations, strict=False):
            stands_out = text in ids or punctuation not in self._punctuations
            if not text.strip():
                ids[text] = BLANK
            elif len(self.templates) < (_MOST_TEMPLATES if stands_out else _MANY_TEMPLATES):
                self._punctuations.add(punctuation)
                line, new_id = block.raws[new[text]], chr(_FIRST_ID + len(self.templates))
                gravity = self._gauge.gravity(line, text, punctuation)
                if line[:1].isspace() and new[text]:
                    gravity = max(gravity, heading_gravity(marked.raws[new[text] - 1]))
                self.templates[text] = Template(new_id, text, punctuation, line, gravity)
        ids |= {text: self.templates[text].id for text in new.keys() & self.templates.keys()}
        self._ids.update(
            zip(map(keys.__getitem__, offsets), map(ids.get, found, repeat(UNSORTED)), strict=True)
        )


def _whole_lines(block: Block) -> tuple[Block, Sequence[int]]:
    """One row for each line: the start of a long one, and the last frame of a redrawn one.

    Also the index that each line's row had.
    """
    numbers = range(block.numbers[0], block.numbers[-1] + 1)
    if len(numbers) == len(block.numbers):
        return block, range(block.start, block.end)
    lines, indexes = [], array("q")
    for start, end in pairwise(bisect_left(block.numbers, n) for n in (*numbers, numbers.stop)):
        start = start if block.flags[start] & CUT_AFTER else end - 1
        lines.append(b"".join(block.raws[start : min(end, start + _READ_PIECES)]))
        indexes.append(block.start + start)
    return Block(block.start, b"\n".join(lines), numbers, bytes(len(lines))), indexes
