"""Which stretches of one sequence became which of another, in close to linear time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

# `old[a:b]` became `new[c:d]`.
Difference = tuple[int, int, int, int]

# An exact alignment is quadratic, at 64 pairs a step. Longer stretches are cut first.
_MAX_ALIGNED = 20_000


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """Of lines, words or characters. In order, and with something unchanged between any two."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[~i] != new[~i]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    # What only one side has cannot match, and without it most edits leave two equal sequences.
    shared = set(old[head:old_end]) & set(new[head:new_end])
    numbers = {item: number for number, item in enumerate(shared)}
    old_at = [i for i in range(head, old_end) if old[i] in shared]
    new_at = [i for i in range(head, new_end) if new[i] in shared]
    pairs = _pairs([numbers[old[i]] for i in old_at], [numbers[new[i]] for i in new_at])
    kept = [(head - 1, head - 1), *((old_at[i], new_at[j]) for i, j in pairs), (old_end, new_end)]
    gaps = [(a + 1, b, c + 1, d) for (a, c), (b, d) in pairwise(kept) if b - a > 1 or d - c > 1]
    return _joined(gaps, old, new)


def _pairs(old: list[int], new: list[int]) -> Iterator[tuple[int, int]]:
    """The places, on both sides, of the items that stay."""
    if old == new:
        yield from zip(range(len(old)), range(len(new)), strict=True)
        return
    from rapidfuzz.distance import Indel

    for (a, c), (b, d) in pairwise(_cuts(old, new)):
        for i, j, size in Indel.editops(old[a:b], new[c:d]).as_matching_blocks():
            yield from zip(range(a + i, a + i + size), range(c + j, c + j + size), strict=True)


def _cuts(old: list[int], new: list[int]) -> Iterator[tuple[int, int]]:
    """At unique items as far apart as the limit allows. Where there are none, in proportion."""
    marks = [(0, 0), *_anchors(old, new), (len(old), len(new))]
    yield (last := marks[0])
    for (a, c), (b, d) in pairwise(marks):
        if b + d - sum(last) > _MAX_ALIGNED:
            pieces = (b - a + d - c) // _MAX_ALIGNED + 1
            for piece in range(pieces):
                yield (last := (a + (b - a) * piece // pieces, c + (d - c) * piece // pieces))
    yield marks[-1]


def _anchors(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """Where the items that each side has once stand, as many as keep their order (patience)."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: index for index, item in enumerate(new) if in_old[item] == in_new[item] == 1}
    # `ends[n]` is the earliest place in `new` that ends an ordered run of n + 1 anchors.
    ends: list[int] = []
    previous: dict[int, int] = {}
    origin: dict[int, int] = {}
    for index, item in enumerate(old):
        if (place := places.get(item)) is not None:
            length = bisect_left(ends, place)
            ends[length : length + 1] = [place]
            previous[place], origin[place] = ends[length - 1] if length else -1, index
    anchors, place = [], ends[-1] if ends else -1
    while place >= 0:
        anchors.append((origin[place], place))
        place = previous[place]
    return anchors[::-1]


def _joined(gaps: list[Difference], old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """An added function stays one piece, though a blank line in it could match the next one."""
    joined: list[Difference] = []
    for a, b, c, d in reversed(gaps):
        if joined:
            start, old_end, _, new_end = joined[-1]
            between = start - b
            if old[old_end - between : old_end] == new[new_end - between : new_end]:
                joined.pop()
                b, d = old_end - between, new_end - between
        if a < b or c < d:
            joined.append((a, b, c, d))
    return joined[::-1]
