"""Finds the rows of a block that deserve a closer look, and counts the kinds of row.

Nearly all of the work is done by bytes methods on whole blocks. Python looks only at the rows
that are new in some way.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import count, islice, repeat

from muxdesk.base.terminal import decode_line, render_line
from muxdesk.system1.ranker import words
from muxdesk.system1.ranker.cues import EXIT_BAD, read_line
from muxdesk.system1.ranker.outliers import MIN_GROUP, odd_rows
from muxdesk.system1.rows import NOT_SHAPE, Block

# A row's offset in its block, and its priority.
Seed = tuple[int, float]

# A row's skeleton is its shape without words.
_NOT_SKELETON = bytes(range(97, 123)) + b"_"
_NOT_PUNCTUATION = _NOT_SKELETON.upper() + _NOT_SKELETON
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_ALARMS = {
    **dict.fromkeys(words.WARNING, 1.2),
    **dict.fromkeys(words.TROUBLE | {b"not", b"expected", b"exit", b"exited"}, 2.0),
    **dict.fromkeys(words.FAILURE | {b"conflict", b"caused"}, 4.0),
}
# Forms that are not words, each rewritten as an alarming word.
_DISGUISES = ((b"Error:", b" error "), (b"Exception", b" error "), (b"<<<<<<< ", b" conflict "))
_MAX_HITS = 200
# A step's last rows are like the log's last rows: its cause may be there, in any words.
_STEP_END, _STEP_END_ROWS, _MOST_EXITS = 3.9, (22, 50), 4

_MAX_REMEMBERED_BYTES = 24 * 1024 * 1024
_ENTRY_BYTES = 120
# Past these amounts the costly checks run on a sample of blocks, and the rest are skimmed.
_CLOSE_READING_BYTES = 12 * 1024 * 1024
_SAMPLE_EVERY = 16
# A failed run is seldom explained by an odd number, so only a short one is searched for them.
_FAILED_RUN_BYTES = 400_000
_MANY_FRESH, _MANY_ROWS = 1000, 30_000


class SeedFinder:
    def __init__(self, failed: bool) -> None:
        self._failed = failed
        # Indexes of rows with an outlying number.
        self.odd: set[int] = set()
        self._shapes: Counter[bytes] = Counter()
        self._skeletons: Counter[bytes] = Counter()
        self._alarms: Counter[tuple[bytes, bytes]] = Counter()
        self._words: set[bytes] = set()
        self._remembered = self._bytes_read = self._blocks_read = 0

    def seeds(self, block: Block) -> list[Seed]:
        if self._remembered > _MAX_REMEMBERED_BYTES:
            self._forget()
        self._bytes_read += len(block.text)
        self._blocks_read += 1
        closely = self._bytes_read < _CLOSE_READING_BYTES or self._blocks_read % _SAMPLE_EVERY == 0
        shapes = block.shapes
        known = len(self._shapes)
        self._shapes.update(shapes)
        found: list[Seed] = []
        # A dict keeps its order, so the new shapes are the last ones in it.
        if fresh := list(islice(reversed(self._shapes), len(self._shapes) - known))[::-1]:
            offsets = _first_offsets(shapes, fresh)
            joined = b"\n".join(fresh)
            self._remembered += len(joined) + _ENTRY_BYTES * len(fresh)
            skeletons = joined.translate(None, _NOT_SKELETON).split(b"\n")
            found += self._new_skeletons(skeletons, offsets)
            if not closely and len(fresh) > _MANY_FRESH:
                skeleton_at = dict(zip(offsets, skeletons, strict=True))
                offsets = [at for at in block.alarms if at in skeleton_at][:_MANY_FRESH]
                skeletons = [skeleton_at[at] for at in offsets]
            raws = list(map(block.raws.__getitem__, offsets))
            found += self._telling_words(raws, skeletons, offsets)
        compare = self._bytes_read < _FAILED_RUN_BYTES if self._failed else closely
        if compare and len(shapes) < _MANY_ROWS and len(self.odd) < _MANY_FRESH:
            odd = list(_odd_offsets(block, shapes))
            self.odd.update(block.start + offset for offset in odd)
            found += [(offset, _novelty(len(self.odd))) for offset in odd]
        return found

    def counts(self, raws: list[bytes]) -> tuple[list[int], list[int]]:
        """For each row: how many rows share its shape, and how many shapes share its skeleton."""
        shapes = b"\n".join(raws).translate(None, NOT_SHAPE)
        skeletons = shapes.translate(None, _NOT_SKELETON)
        return (
            [self._shapes.get(shape, 1) for shape in shapes.split(b"\n")[: len(raws)]],
            [self._skeletons.get(each, 1) for each in skeletons.split(b"\n")[: len(raws)]],
        )

    def _new_skeletons(self, skeletons: list[bytes], offsets: list[int]) -> list[Seed]:
        known = len(self._skeletons)
        self._skeletons.update(skeletons)
        novel = list(islice(reversed(self._skeletons), len(self._skeletons) - known))[::-1]
        self._remembered += sum(map(len, novel)) + _ENTRY_BYTES * len(novel)
        novelty = _novelty(len(novel))
        novel = novel[: 2 * _MAX_HITS]
        return [
            (offsets[at], novelty / self._skeletons[skeleton] ** 0.25)
            for skeleton, at in zip(novel, _first_offsets(skeletons, novel), strict=True)
        ]

    def _telling_words(
        self, raws: list[bytes], skeletons: list[bytes], offsets: list[int]
    ) -> Iterator[Seed]:
        """Rows with an alarming word, or with a word that the log has not used before."""
        text = b"\n".join(raws)
        if b"\x1b" in text:
            text = _COLOUR.sub(b"", text)
        for form, word in _DISGUISES:
            text = text.replace(form, word)
        tokens = words.spaced(text.replace(b"\0", b" ").replace(b"\n", b" \0 ")).split()
        counts = Counter(filter(bytes.isalpha, tokens))
        new_words = counts.keys() - self._words
        self._words |= new_words
        self._remembered += sum(map(len, new_words)) + _ENTRY_BYTES * len(new_words)
        unused = {word for word in new_words if counts[word] <= 2}
        unused = unused if len(unused) <= _MAX_HITS else set()
        novelty = _novelty(len(unused) // 3)
        telling = {b"\0", *_ALARMS, *unused}
        found = b" ".join(filter(telling.__contains__, tokens)).split(b"\0")
        for line, hits in enumerate(found):
            if hits != b" " and (said := hits.split()):
                if weight := max(map(_ALARMS.get, said, repeat(0.0))):
                    key = hits, skeletons[line]
                    seen = self._alarms[key] = self._alarms.get(key, 0) + 1
                    yield offsets[line], weight / seen**0.4
                    if b"exit" in hits and seen <= _MOST_EXITS and _is_failing_exit(raws[line]):
                        yield from ((offsets[line] - back, _STEP_END) for back in _STEP_END_ROWS)
                if not unused.isdisjoint(said):
                    unused.difference_update(said)
                    yield offsets[line], novelty

    def _forget(self) -> None:
        """Keep what is common. Whatever else comes again will look new, which costs little."""
        self._shapes, self._skeletons = (
            Counter(dict(islice((pair for pair in counts.items() if pair[1] > 1), 4000)))
            for counts in (self._shapes, self._skeletons)
        )
        self._alarms = Counter(dict(self._alarms.most_common(1000)))
        self._words = self._words if len(self._words) < 10_000 else set()
        self._remembered = 0


def _is_failing_exit(raw: bytes) -> bool:
    return bool(read_line(render_line(decode_line(raw))).cues & EXIT_BAD)


def _novelty(rivals: int) -> float:
    """The priority of a row that is new or odd: the fewer such rows, the higher."""
    return 1 + 2.5 / (1 + rivals / 15)


def _first_offsets(keys: list[bytes], wanted: list[bytes]) -> list[int]:
    """`wanted` is in the order of first appearance, so one walk finds them all."""
    at = -1
    return [at := keys.index(key, at + 1) for key in wanted]


def _odd_offsets(block: Block, shapes: list[bytes]) -> Iterator[int]:
    """Rows are compared within their shape or, if that is rare, with those punctuated alike."""
    counts = Counter(shapes)
    common = {shape: shape + b"\n" for shape, rows in counts.items() if rows >= MIN_GROUP}
    punctuation = b"\n".join(shapes).translate(None, _NOT_PUNCTUATION).split(b"\n")
    for offsets in _positions_by_key(map(common.get, shapes, punctuation)):
        if len(offsets) >= MIN_GROUP:
            yield from (offsets[at] for at in odd_rows(list(map(block.raws.__getitem__, offsets))))


def _positions_by_key(keys: Iterable[bytes]) -> Iterable[list[int]]:
    groups: defaultdict[bytes, list[int]] = defaultdict(list)
    deque(map(list.append, map(groups.__getitem__, keys), count()), maxlen=0)
    return groups.values()
