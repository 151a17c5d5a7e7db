"""Masks secrets in whole texts, and in pieces that are cut from a longer one."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from muxdesk.base.secrets.masks import MASK, Secret, tagged_mask, with_masks
from muxdesk.base.secrets.memory import MaskMemory
from muxdesk.base.secrets.shapes import KEY_LABEL, MAX_KEY_CHARS, Found, find_keys, find_tokens

# This much of a known value is masked even without the rest. Less could be its vendor's prefix.
_MIN_PIECE = 20
# Every such piece holds one of the value's aligned stretches of this length.
_PROBE = _MIN_PIECE // 2
_MAX_TOKEN_BYTES = 4096
# How far above a value its name may stand.
_NAME_BYTES = 400
_COLOUR = re.compile(r"(\x1b\[[0-9;]*[mK])")
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class _Hit(NamedTuple):
    start: int
    end: int
    # Called only for the hits that are left once overlaps are settled, since it uses up a name.
    mask: Callable[[], str]


class Masker:
    """Searches UTF-8 as one character a byte, so that a piece of a log needs no decoding."""

    def __init__(
        self,
        known: Mapping[str, str] | None = None,
        *,
        enabled: bool = True,
        memory: MaskMemory | None = None,
    ) -> None:
        """`known` gives each exact value the name that its mask shows."""
        self.known = dict(known or {})
        self.enabled = enabled
        self.memory = MaskMemory() if memory is None else memory

    def find(self, text: str) -> list[Secret]:
        """In order, and apart from each other."""
        if not self.enabled or not text:
            return []
        data = text.encode(errors="surrogatepass")
        secrets = self._search(data.decode("latin-1"), [(0, len(data))])
        return secrets if len(data) == len(text) else _in_characters(data, secrets)

    def mask(self, text: str) -> str:
        """Line feeds stay, so line numbers hold."""
        return with_masks(text, self.find(text))

    def recognise(self, path: str, text: str) -> None:
        """If the file's name says that all of it is a secret, that is masked from now on."""
        from muxdesk.base.secrets.credentials import lone_secret

        if self.enabled and (lone := lone_secret(path, text)) and not self.find(text):
            self.memory.mask_for(lone[1].encode(errors="replace"), lone[0], anywhere=True)

    def read(
        self,
        read_at: Callable[[int, int], bytes],
        start: int,
        end: int,
        *,
        spare_lines_under: int = 0,
    ) -> bytes:
        """Bytes `start` to `end` of a file, masked also where they hold only part of a secret.

        `read_at` takes an offset and a count. A caller who never cuts short lines, and masks the
        few that it keeps, can spare them the search for tokens, which is most of the work.
        """
        if not self.enabled:
            return read_at(start, end - start)
        first = max(start - MAX_KEY_CHARS, 0)
        around = read_at(first, end + MAX_KEY_CHARS - first)
        start, end = start - first, end - first
        text = around.decode("latin-1")
        spans = [(start, end)]
        if spare_lines_under:
            spans = _not_to_spare(text, start, end, spare_lines_under)
        inside = [
            Secret(max(each.start - start, 0), each.end - start, each.mask)
            for each in self._search(text, _whole_lines(text, spans))
            if each.start < end and each.end > start
        ]
        return (
            with_masks(text[start:end], inside).encode("latin-1") if inside else around[start:end]
        )

    def _search(self, text: str, spans: list[tuple[int, int]]) -> list[Secret]:
        """Blocks are sought in the whole text, and all else in these spans of it."""
        hits = [hit for low, high in spans for hit in _uncoloured(self._on_lines, text, low, high)]
        secrets = _apart([*hits, *self._blocks(text)])
        if not self.memory:
            return secrets
        # Only now does the memory hold the values that this text is the first to name.
        again = [
            hit for low, high in spans for hit in _uncoloured(self._remembered, text, low, high)
        ]
        return _apart([*again, *(_Hit(s.start, s.end, s.mask.__str__) for s in secrets)])

    def _blocks(self, text: str) -> Iterator[_Hit]:
        yield from self._hits(text, find_keys(text))
        if "Secret" in text:
            from muxdesk.base.secrets.credentials import find_secret_data

            yield from self._hits(text, find_secret_data(text))

    def _on_lines(self, text: str) -> Iterator[_Hit]:
        # Their patterns compile on import, which start-up should not wait for.
        from muxdesk.base.secrets.assignments import find_assigned
        from muxdesk.base.secrets.credentials import find_placed
        from muxdesk.base.secrets.tables import find_in_columns

        for value, name in self.known.items():
            data = value.encode(errors="replace")
            for start, end in _pieces(text, data.decode("latin-1")):
                yield _Hit(start, end, partial(self._known_mask, data, name, text[start:end]))
        yield from self._hits(text, find_tokens(text))
        yield from self._hits(text, find_assigned(text))
        yield from self._hits(text, find_placed(text))
        yield from self._hits(text, find_in_columns(text))

    def _remembered(self, text: str) -> Iterator[_Hit]:
        for start, end, mask in self.memory.find(text.encode("latin-1")):
            yield _Hit(start, end, mask.__str__)

    def _hits(self, text: str, found: Iterable[Found]) -> Iterator[_Hit]:
        for each in found:
            if not MASK.search(value := text[each.start : each.end]):
                yield _Hit(each.start, each.end, partial(self._mask_of, each, value))

    def _known_mask(self, value: bytes, name: str, piece: str) -> str:
        mask = self.memory.mask_for(value, name, anywhere=True)
        self.memory.add(piece.encode("latin-1"), mask)
        return mask

    def _mask_of(self, found: Found, value: str) -> str:
        data = value.encode("latin-1")
        if found.is_named:
            from muxdesk.base.secrets.literals import is_distinctive

            return self.memory.mask_for(data, found.label, anywhere=is_distinctive(value))
        mask = tagged_mask(found.label, value)
        # The other shapes need nothing beside them to be found again.
        if found.label in ("aws-secret", KEY_LABEL):
            self.memory.add(data, mask)
        return mask


def _uncoloured(
    search: Callable[[str], Iterable[_Hit]], text: str, low: int, high: int
) -> Iterator[_Hit]:
    """Searches a span as it is shown, since `grep --color` puts codes inside names and values."""
    lines = text[low:high]
    parts = _COLOUR.split(lines) if "\x1b" in lines else [lines]
    hits = list(search("".join(parts[::2])))
    if hits:
        shown_ends = list(accumulate(map(len, parts[::2])))
        skipped = list(accumulate(map(len, parts[1::2]), initial=low))
        for start, end, mask in hits:
            first, last = bisect_right(shown_ends, start), bisect_right(shown_ends, end - 1)
            yield _Hit(start + skipped[first], end + skipped[last], mask)


def _not_to_spare(text: str, start: int, end: int, long_line: int) -> list[tuple[int, int]]:
    from muxdesk.base.secrets.assignments import far_values

    # The first and the last line go on in the pieces before and after this one.
    spans = [(start, start), (end, end)]
    spans += ((at, min(at + _NAME_BYTES, end)) for at in far_values(text, start, end))
    while start + long_line <= end:
        if not (following := text.rfind("\n", start, start + long_line) + 1):
            following = text.find("\n", start, end) + 1 or end
            spans.append((start, following))
        start = following
    return spans


def _whole_lines(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """With the lines above that may name a value, and joined where they then meet."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        low = max(text.rfind("\n", 0, max(start - _NAME_BYTES, 0)) + 1, start - _MAX_TOKEN_BYTES)
        high = text.find("\n", end, end + _MAX_TOKEN_BYTES)
        high = high if high >= 0 else end + _MAX_TOKEN_BYTES
        if joined and low <= joined[-1][1]:
            low, high = joined[-1][0], max(high, joined.pop()[1])
        joined.append((low, high))
    return joined


def _in_characters(data: bytes, secrets: Iterable[Secret]) -> list[Secret]:
    moved, done, count = [], 0, 0
    for secret in secrets:
        start = count + len(data[done : secret.start].translate(None, _CONTINUATION_BYTES))
        count = start + len(data[secret.start : secret.end].translate(None, _CONTINUATION_BYTES))
        moved.append(Secret(start, count, secret.mask))
        done = secret.end
    return moved


def _pieces(text: str, value: str) -> Iterator[tuple[int, int]]:
    """Where the value stands, or much of it, as when a program has shortened a line."""
    if len(value) <= _MIN_PIECE:
        probes = [(0, value)]
    else:
        probes = [(at, value[at : at + _PROBE]) for at in range(0, len(value) - _PROBE + 1, _PROBE)]
    for offset, probe in probes:
        at = text.find(probe)
        while at >= 0:
            before = _shared(text[max(at - offset, 0) : at][::-1], value[:offset][::-1])
            after = _shared(text[at : at + len(value) - offset], value[offset:])
            if before + after >= min(len(value), _MIN_PIECE):
                yield at - before, at + after
            at = text.find(probe, at + after)


def _shared(one: str, other: str) -> int:
    """How many characters both start with."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _apart(hits: list[_Hit]) -> list[Secret]:
    """Those that overlap become one, with the mask of the longest, or else the first listed."""
    apart: list[Secret] = []
    for start, end, mask in sorted(hits, key=lambda each: (each.start, -each.end)):
        if not apart or start >= apart[-1].end:
            apart.append(Secret(start, end, mask()))
        elif end > apart[-1].end:
            apart[-1] = Secret(apart[-1].start, end, apart[-1].mask)
    return apart
