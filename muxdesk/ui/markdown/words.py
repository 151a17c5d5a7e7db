"""Which removed line became which added one, and which of their words are the change."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from muxdesk.base.alignment import Difference, differences

Stretches = list[tuple[int, int]]
_TOKEN = re.compile(r"[A-Za-z_0-9\u00c0-\u052f]+|[^\S\n]+|.", re.DOTALL)
_MAX_CHARS = 6000
# A line that keeps less than this of itself reads better as wholly new.
_LEAST_KEPT = 0.2
_LEAST_ALIKE = 62
_MAX_COMPARED = 400


class WordMarks:
    """Compares only the lines that are asked about."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = old, new
        self._pieces: dict[Difference, list[Difference]] = {}
        self._words: dict[Difference, tuple[list[Stretches], list[Stretches]]] = {}

    def of(self, block: Difference, index: int, *, is_new: bool) -> Stretches:
        if block not in self._pieces:
            self._pieces[block] = pieces(self._old, self._new, block)
        found, edge = self._pieces[block], 2 * is_new
        a, b, c, d = piece = found[bisect_right(found, index, key=lambda each: each[edge + 1])]
        if piece not in self._words:
            self._words[piece] = changed_words(self._old[a:b], self._new[c:d])
        return self._words[piece][is_new][index - piece[edge]]


def pieces(old: Sequence[str], new: Sequence[str], block: Difference) -> list[Difference]:
    """Cuts a block into pairs of lines that are alike, and the stretches between those."""
    from rapidfuzz.fuzz import ratio

    def likeness(i: int, j: int) -> float:
        return ratio(old[i].strip()[:300], new[j].strip()[:300])

    a, b, c, d = block
    size = (b - a) * (d - c)
    if size <= 1:
        return [block] if a < b or c < d else []
    if b - a == d - c:
        in_step = list(zip(range(a, b), range(c, d), strict=True))
        if size > _MAX_COMPARED or all(likeness(i, j) >= _LEAST_ALIKE for i, j in in_step):
            return [(i, i + 1, j, j + 1) for i, j in in_step]
    pairs = (
        [(i, j) for i in range(a, b) if old[i].strip() for j in range(c, d)]
        if size <= _MAX_COMPARED
        else []
    )
    i, j = max(pairs, key=lambda pair: likeness(*pair), default=(a, c))
    if not pairs or likeness(i, j) < _LEAST_ALIKE:
        return [block]
    before, after = pieces(old, new, (a, i, c, j)), pieces(old, new, (i + 1, b, j + 1, d))
    return [*before, (i, i + 1, j, j + 1), *after]


def changed_words(
    old: Sequence[str], new: Sequence[str]
) -> tuple[list[Stretches], list[Stretches]]:
    """For each line of either side. Words are compared across lines, so a rewrap is no change."""
    if not old or not new or max(sum(map(len, each)) for each in (old, new)) > _MAX_CHARS:
        return [[]] * len(old), [[]] * len(new)
    old, new = ([line.rstrip("\r\n") + "\n" for line in each] for each in (old, new))
    before, after = _TOKEN.findall("".join(old)), _TOKEN.findall("".join(new))
    found = list(differences(before, after))
    return (
        _by_line(old, before, [(a, b) for a, b, _, _ in found]),
        _by_line(new, after, [(c, d) for _, _, c, d in found]),
    )


def _by_line(lines: Sequence[str], tokens: Sequence[str], changed: Stretches) -> list[Stretches]:
    offsets = [0, *accumulate(map(len, tokens))]
    result, line_start = [], 0
    for line in lines:
        text = line.rstrip("\r\n")
        own: Stretches = []
        for first, last in changed:
            start, end = (
                max(offsets[first] - line_start, 0),
                min(offsets[last] - line_start, len(text)),
            )
            if start < end:
                # One stretch is calmer than two with a space or a bracket between them.
                joins = own and start - own[-1][1] <= 1
                own.append((own.pop()[0] if joins else start, end))
        new_chars = sum(len("".join(text[start:end].split())) for start, end in own)
        all_chars = len("".join(text.split()))
        result.append(own if new_chars <= (1 - _LEAST_KEPT) * all_chars else [])
        line_start += len(line)
    return result
