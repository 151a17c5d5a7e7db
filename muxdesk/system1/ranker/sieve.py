"""One pass over a log of any size that keeps a bounded pool of rows worth weighing."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from muxdesk.base.records import record
from muxdesk.system1.ranker.seeds import SeedFinder
from muxdesk.system1.rows import Block, Row, is_binary

POOL_ROWS = 1000
_HEAD_ROWS, _TAIL_ROWS = 12, 200
_MAX_SEEDS, _FIRST_SEEDS = 300, 80
# The context of a seed whose priority is above _WIDE.
_BEFORE, _AFTER, _WIDE = 6, 22, 1.9
_RED = re.compile(rb"\x1b\[(?:\d+;)*(?:31|91|41)[;m]")
_MANY_BINARY = 10

# A row's bytes, line number and flags.
_Stored = tuple[bytes, int, int]


@record
class Pool:
    rows: list[Row]
    # For each row: how many shapes in the log share its skeleton, and if it was printed in red.
    kin: list[int]
    red: list[bool]
    # Indexes of the rows with an outlying number.
    odd: set[int]


def sift(blocks: Iterable[Block], failed: bool) -> Pool:
    sieve = _Sieve(failed)
    for block in blocks:
        sieve.add(block)
    return sieve.pool()


def _without_binary(stored: dict[int, _Stored]) -> dict[int, _Stored]:
    """Where many rows are plainly binary, so are the short ones that are merely not UTF-8."""
    foreign = {index: raw for index, (raw, _, _) in stored.items() if not raw.isascii()}
    binary = {index for index, raw in foreign.items() if is_binary(raw)}
    if len(binary) > _MANY_BINARY:
        binary |= {at for at, raw in foreign.items() if "\ufffd" in raw.decode(errors="replace")}
    return {index: row for index, row in stored.items() if index not in binary}


class _Sieve:
    def __init__(self, failed: bool) -> None:
        self._finder = SeedFinder(failed)
        self._seeds: dict[int, float] = {}
        # The last blocks stay whole. Of the earlier ones, only rows around seeds are kept.
        self._recent: deque[Block] = deque()
        self._kept: dict[int, _Stored] = {}

    def add(self, block: Block) -> None:
        for offset, priority in self._finder.seeds(block):
            if priority > self._seeds.get(block.start + offset, 0):
                self._seeds[block.start + offset] = priority
        if len(self._seeds) > _MAX_SEEDS:
            self._seeds = {seed: self._seeds[seed] for seed in self._best_seeds()[:_MAX_SEEDS]}
        # A copy, which holds none of what has been worked out from it.
        self._recent.append(replace(block))
        while len(self._recent) > 2 and block.end - self._recent[1].start >= POOL_ROWS:
            self._retire(self._recent.popleft())

    def pool(self) -> Pool:
        first, total = (self._recent[0].start, self._recent[-1].end) if self._recent else (0, 0)

        def known(indexes: Iterable[int]) -> list[int]:
            return [index for index in indexes if first <= index < total or index in self._kept]

        chosen = set(known([*range(_HEAD_ROWS), *range(total - _TAIL_ROWS, total)]))
        seeds = self._best_seeds()
        # Many seeds get a little context before any gets a lot.
        spans = [range(seed - 1, seed + 3) for seed in seeds[:_FIRST_SEEDS]]
        for span in (*spans, *map(self._span, seeds)):
            if len(chosen) + len(span) > POOL_ROWS:
                break
            chosen.update(known(span))
        rest = (index for index in range(total - 1, first - 1, -1) if index not in chosen)
        chosen.update(list(islice(rest, POOL_ROWS - len(chosen))))
        for block in self._recent:
            self._keep(block, chosen)
        stored = _without_binary({at: self._kept[at] for at in sorted(chosen & self._kept.keys())})
        raws = [raw for raw, _, _ in stored.values()]
        copies, kin = self._finder.counts(raws)
        rows = [
            Row.decode(index, number, raw, flags, count)
            for (index, (raw, number, flags)), count in zip(stored.items(), copies, strict=False)
        ]
        red = [_RED.search(raw) is not None for raw in raws]
        return Pool(rows, kin, red, self._finder.odd & chosen)

    def _best_seeds(self) -> list[int]:
        """Of equals, the later comes first."""
        return sorted(sorted(self._seeds, reverse=True), key=self._seeds.__getitem__, reverse=True)

    def _span(self, seed: int) -> range:
        before, after = (_BEFORE, _AFTER) if self._seeds[seed] > _WIDE else (2, 4)
        return range(seed - before, seed + after + 1)

    def _retire(self, block: Block) -> None:
        near = (seed for seed in self._seeds if block.start - _AFTER <= seed < block.end + _BEFORE)
        self._keep(block, set(range(_HEAD_ROWS)).union(*map(self._span, near)))
        if len(self._kept) > 2 * _MAX_SEEDS * (_BEFORE + _AFTER):
            wanted = set(range(_HEAD_ROWS)).union(*map(self._span, self._seeds))
            self._kept = {index: self._kept[index] for index in wanted & self._kept.keys()}

    def _keep(self, block: Block, indexes: Iterable[int]) -> None:
        start, end = block.start, block.end
        for at in [index - start for index in indexes if start <= index < end]:
            self._kept[start + at] = block.raws[at], block.numbers[at], block.flags[at]
