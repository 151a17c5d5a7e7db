"""Joins templates that differ only where a name was filled in, and kinds that open alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from muxdesk.system1.account.census import Template
from muxdesk.system1.account.templates import openings_of, with_wildcards, words_of

# So many different words in one place are names. Fewer will do for paths, addresses and ids.
_LEAST_WORDS, _LEAST_IDS = 8, 3
_SAMPLED_KINDS, _MOST_FAMILIES = 150, 12

_Member = tuple[Template, list[bytes]]


@dataclass(slots=True, eq=False)
class LineKind:
    # In the order of their first lines.
    templates: list[Template]
    count: int
    # The words of the first template that differ in the others.
    varying: frozenset[bytes] = frozenset()

    @property
    def gravity(self) -> int:
        return self.templates[0].gravity

    @property
    def text(self) -> bytes:
        """With `*` for the words that vary. Unmasked."""
        first = self.templates[0].text
        return with_wildcards(first, self.varying) if self.varying else first


class Family(NamedTuple):
    # The first gives the family its label.
    kinds: list[LineKind]
    # How many words of their messages they share. 0 for one kind alone.
    depth: int = 0


def kinds_of(templates: Iterable[Template], counts: Mapping[str, int]) -> list[LineKind]:
    """In the order of their first lines."""
    alike: dict[tuple[int, int, bytes], list[_Member]] = defaultdict(list)
    for each in templates:
        if counts.get(each.id):
            words = words_of(each.text)
            alike[each.gravity, len(words), each.punctuation].append((each, words))
    kinds = [kind for members in alike.values() for kind in _split(members, counts)]
    return sorted(kinds, key=lambda kind: kind.templates[0].id)


def families_of(kinds: Sequence[LineKind]) -> Iterator[Family]:
    """Those that open alike go together. Of very many, a sample shows which openings recur."""
    sample = kinds[:: len(kinds) // _SAMPLED_KINDS + 1]
    openings = {kind: openings_of(kind.text) for kind in sample}
    forks = Counter(each[0] for each in {tuple(each) for each in openings.values() if each})
    # A second word that is seldom the same says no more than the first.
    depths = {
        kind: 1 if forks[each[0]] >= _LEAST_WORDS // 2 else len(each)
        for kind, each in openings.items()
        if each
    }
    found = {kind: openings[kind][depth - 1] for kind, depth in depths.items()}
    for opening, count in Counter(found.values()).most_common(_MOST_FAMILIES):
        if count > 1:
            eldest = next(kind for kind in found if found[kind] == opening)
            family = dict.fromkeys(_opening_like(eldest, opening, kinds))
            kinds = [kind for kind in kinds if kind not in family]
            if family:
                yield Family(list(family), depths[eldest])
    yield from (Family([kind]) for kind in kinds)


def _opening_like(
    eldest: LineKind, opening: bytes, kinds: Iterable[LineKind]
) -> Iterator[LineKind]:
    """Words at the same place as in the eldest need no closer look."""
    words = opening.rpartition(b"*")[2]
    place = eldest.text.find(words)
    for kind in kinds:
        at = (text := kind.text).find(words)
        if at >= 0 and ((at == place and words == opening) or opening in openings_of(text)):
            yield kind


def _split(members: list[_Member], counts: Mapping[str, int]) -> Iterator[LineKind]:
    """Splits by the place with the fewest different words, until only names differ."""
    waiting = [members]
    while waiting:
        members = waiting.pop()
        if len(members) == 1:
            yield LineKind([members[0][0]], counts[members[0][0].id])
            continue
        columns = map(dict.fromkeys, zip(*(words for _, words in members), strict=True))
        varying = {at: column for at, column in enumerate(columns) if len(column) > 1}
        plain = {at for at, column in varying.items() if _is_plain(column)}
        first = members[0][1]
        has_words = any(word.isalpha() for at, word in enumerate(first) if at not in varying)
        telling = [
            at
            for at, column in varying.items()
            if len(column) < (_LEAST_WORDS if at in plain else _LEAST_IDS)
            # Two words in a row are a phrase, and with no fixed word there is no message.
            or (at in plain and (not has_words or at - 1 in plain or at + 1 in plain))
        ]
        if telling:
            place = min(telling, key=lambda at: len(varying[at]))
            parts = defaultdict(list)
            for member in members:
                parts[member[1][place]].append(member)
            waiting += parts.values()
        else:
            templates = [each for each, _ in members]
            count = sum(counts[each.id] for each in templates)
            yield LineKind(templates, count, frozenset(first[at] for at in varying))


def _is_plain(words: Iterable[bytes]) -> bool:
    """Whether many are words of a language, in any script, and not paths, ids or names."""
    some = [word.strip(b".!?").decode(errors="replace") for word in islice(words, _LEAST_WORDS)]
    return 4 * sum(map(str.isalpha, some)) >= len(some)
