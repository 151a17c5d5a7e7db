"""Masks secrets in whole texts, and in pieces that are cut from a longer one."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from muxdesk.base.secrets.masks import Secret, named_mask, tagged_mask, with_masks
from muxdesk.base.secrets.shapes import MAX_KEY_CHARS, Found, find_keys, find_tokens

# This much of a known value is masked even without the rest. Less could be its vendor's prefix.
_MIN_PIECE = 20
# Every such piece holds one of the value's aligned stretches of this length.
_PROBE = _MIN_PIECE // 2
_MAX_TOKEN_BYTES = 4096


class Masker:
    def __init__(self, known: Mapping[str, str] | None = None, *, enabled: bool = True) -> None:
        """`known` gives each exact value the name that its mask shows."""
        self.known = dict(known or {})
        self.enabled = enabled

    def find(self, text: str) -> list[Secret]:
        """In order, and apart from each other."""
        if not self.enabled:
            return []
        return _apart([*self._values(text), *_tagged(text, find_keys(text))])

    def mask(self, text: str) -> str:
        """Line feeds stay, so line numbers hold."""
        return with_masks(text, self.find(text))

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
        # One character a byte, so that positions hold whatever the encoding.
        text = around.decode("latin-1")
        secrets = list(_tagged(text, find_keys(text)))
        spans = [(start, end)]
        if spare_lines_under and not _has_line_of(spare_lines_under, text[start:end]):
            # The first and the last line go on in the pieces before and after this one.
            spans = [(start, start), (end, end)]
        for span in spans:
            secrets += self._values_on_lines(text, *span)
        inside = [
            Secret(max(each.start - start, 0), each.end - start, each.mask)
            for each in _apart(secrets)
            if each.start < end and each.end > start
        ]
        return (
            with_masks(text[start:end], inside).encode("latin-1") if inside else around[start:end]
        )

    def _values_on_lines(self, text: str, start: int, end: int) -> Iterator[Secret]:
        """From line end to line end, since no token spans one."""
        low = max(text.rfind("\n", 0, start) + 1, start - _MAX_TOKEN_BYTES)
        high = text.find("\n", end, end + _MAX_TOKEN_BYTES)
        lines = text[low : high if high >= 0 else end + _MAX_TOKEN_BYTES]
        for each in self._values(lines, as_bytes=True):
            yield Secret(each.start + low, each.end + low, each.mask)

    def _values(self, text: str, *, as_bytes: bool = False) -> Iterator[Secret]:
        for value, name in self.known.items():
            if as_bytes:
                value = value.encode(errors="replace").decode("latin-1")
            for start, end in _pieces(text, value):
                yield Secret(start, end, named_mask(name))
        yield from _tagged(text, find_tokens(text))


def _has_line_of(length: int, text: str) -> bool:
    start = 0
    while start + length <= len(text):
        if not (start := text.rfind("\n", start, start + length) + 1):
            return True
    return False


def _tagged(text: str, found: Iterable[Found]) -> Iterator[Secret]:
    for start, end, label in found:
        yield Secret(start, end, tagged_mask(label, text[start:end]))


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


def _apart(secrets: list[Secret]) -> list[Secret]:
    """Those that overlap become one, with the mask of the longest, or else the first listed."""
    apart: list[Secret] = []
    for secret in sorted(secrets, key=lambda each: (each.start, -each.end)):
        if not apart or secret.start >= apart[-1].end:
            apart.append(secret)
        elif secret.end > apart[-1].end:
            apart[-1] = Secret(apart[-1].start, secret.end, apart[-1].mask)
    return apart
