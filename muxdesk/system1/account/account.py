"""Which lines stand for an output's kinds, and what to say of the lines that were left out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from statistics import median

from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import Secret, with_masks
from muxdesk.conversation.omissions import Omission
from muxdesk.conversation.outputs import LineRange
from muxdesk.system1.account import templates
from muxdesk.system1.account.census import BLANK, UNSORTED, UNSORTED_ALARM, Census, Template
from muxdesk.system1.account.course import course
from muxdesk.system1.account.gravity import ERROR, TROUBLE, WARNING
from muxdesk.system1.account.grouping import Family, LineKind, families_of, kinds_of
from muxdesk.system1.layout import size_of
from muxdesk.system1.rows import CUT_AFTER, Row, is_binary, read_blocks

# No budget holds more lines than this, or more of one long line than so many pieces.
_MOST_LINES, _MOST_PIECES = 400, 12
# Among more rare kinds than the few, none stands out.
_RARE, _FEW_RARE = 3, 8
_LEAST_REPORTS, _MOST_REPORTS, _REPORT_SAMPLES = 5, 8, 25
_COMMON = 20
_LABEL_CHARS, _SHORT_LABEL_CHARS = 110, 70
# Room that is always left for the lines that sum up the rest.
REMAINDER_BYTES = 104
_LONG_NAME = re.compile(r"[\w./$#-]{16,}[./](?=\w)")
_FEW_KINDS, _FEW_TROUBLES = 3, 8

# Gives the raw text of each of these lines.
Fetch = Callable[[Sequence[LineRange]], Mapping[LineRange, bytes]]


class Account:
    def __init__(self, census: Census, fetch: Fetch, masker: Masker) -> None:
        self._census = census
        self._fetch = fetch
        self._masker = masker
        self._rows: dict[int, list[Row]] = {}
        self._masked: dict[LineKind, bytes] = {}
        kinds = kinds_of(census.templates.values(), census.counts)
        # The gravest first, and of those the rarest.
        self.kinds = sorted(kinds, key=lambda kind: (-kind.gravity, kind.count))
        self._kinds_by_id = {each.id: kind for kind in kinds for each in kind.templates}

    def kind_of(self, row: Row) -> LineKind | None:
        return self.kind_of_line(row.number)

    def kind_of_line(self, number: int) -> LineKind | None:
        return self._kinds_by_id.get(self._census.ids_within([(number, number)]))

    def worth_naming(self) -> list[LineKind]:
        """The largest kinds, the alarming ones, and then the others that recur."""
        by_size = sorted(self.kinds, key=lambda kind: -kind.count)
        recurring = (kind for kind in by_size if kind.count > 1)
        kinds = dict.fromkeys([*by_size[:_FEW_KINDS], *self.alarming(is_logging=True), *recurring])
        return [kind for kind in islice(kinds, _MOST_LINES // 4) if self.label(kind)]

    def alarming(self, is_logging: bool) -> list[LineKind]:
        """Warnings and errors. Also lines that only speak of trouble, unless a build has many."""
        troubles = sum(kind.gravity == TROUBLE for kind in self.kinds)
        least = TROUBLE if is_logging or troubles <= _FEW_TROUBLES else WARNING
        return [kind for kind in self.kinds if kind.gravity >= least]

    def examples(self, kinds: Iterable[LineKind], beside: Iterable[Row] = ()) -> list[Row]:
        """The first line of each of these kinds that those rows do not show."""
        shown = set(map(self.kind_of, beside))
        return self._read(self._first(kind.templates[0]) for kind in kinds if kind not in shown)

    def wordings(self, kinds: Iterable[LineKind]) -> list[Row]:
        """The first line with each name that these kinds have filled in, if those are few."""
        few = (kind.templates for kind in kinds if len(kind.templates) <= _COMMON)
        return self._read(_in_turns(map(self._first, some) for some in few))

    def further(self, kinds: Sequence[LineKind]) -> list[Row]:
        """Lines of these kinds, each taking its turn. No exact copies."""
        rows = self._read(_in_turns(map(self._lines_of, kinds[:_MOST_LINES])))
        firsts = {row.text: row for row in reversed(rows)}
        return [row for row in rows if row.flags or firsts[row.text] is row]

    def rare(self, only_if_few: bool) -> list[Row]:
        """The lines of rare kinds, and of a rare word where a few others are usual."""
        counts = self._census.counts
        odd = [kind.templates for kind in self.kinds if kind.count <= _RARE]
        for kind in self.kinds:
            if median(counts[e.id] for e in kind.templates) >= _COMMON:
                odd += [[each] for each in kind.templates if counts[each.id] <= _RARE]
        usual = sum(kind.count for kind in self.kinds if kind.count >= _COMMON)
        if only_if_few and (len(odd) > _FEW_RARE or 2 * usual < counts.total()):
            return []
        # Of many, the later ones are nearer to how things ended.
        odd.sort(key=lambda some: (-some[0].gravity, -ord(some[0].id)))
        lines = (chain.from_iterable(map(self._census.numbers, some)) for some in odd)
        return self._read(_in_turns(islice(lines, _MOST_LINES)))

    def courses(self) -> list[Row]:
        total = self._census.counts.total()
        reports = [
            kind
            for kind in self.kinds
            if kind.count >= _LEAST_REPORTS and len(kind.templates) == 1
            if b"#" in templates.message_of(kind.templates[0].text)[0]
        ]
        reports = sorted(reports, key=lambda kind: -kind.count)[:_MOST_REPORTS]
        samples = [self._census.spread(e.templates[0], _REPORT_SAMPLES) for e in reports]
        self._read(chain.from_iterable(samples))
        found = (
            course([self._rows[n][0] for n in numbers], 5 * kind.count > total)
            for kind, numbers in zip(reports, samples, strict=True)
            if all(self._rows[n] for n in numbers)
        )
        return [row for rows in zip_longest(*found) for row in rows if row]

    def omissions(self, told: Sequence[LineRange], room: int, total_lines: int) -> list[str]:
        """Lines that count every line outside these ranges, in as much detail as there is room."""
        shown = Counter(self._census.ids_within(told))
        left = self._census.counts - shown
        left[UNSORTED] += total_lines - self._census.counts.total()
        left[UNSORTED] -= sum(high - low + 1 for low, high in told) - shown.total()
        if left.total() <= left[BLANK]:
            return []
        missing: Counter[LineKind] = Counter()
        for each in left.keys() & self._kinds_by_id.keys():
            missing[self._kinds_by_id[each]] += left[each]
        seen = {self._kinds_by_id.get(each) for each in shown}
        named: dict[str, int] = {}
        room -= REMAINDER_BYTES
        for kinds, depth in self._to_name(missing, seen):
            label = self.label(kinds[0], depth)
            label = _clipped(label, _SHORT_LABEL_CHARS if kinds[0] in seen else _LABEL_CHARS)
            count = sum(missing[kind] for kind in kinds)
            cost = 0 if label in named else size_of(Omission(total_lines, label).line) + 1
            if cost > room:
                break
            if any(map(str.isalpha, label)):
                room -= cost
                named[label] = named.get(label, 0) + count
                for kind in kinds:
                    del missing[kind]
        told_by_kind = [Omission(count, label) for label, count in named.items()]
        return [each.line for each in (*told_by_kind, *_remainders(missing, left))]

    def label(self, kind: LineKind, depth: int = 0) -> str:
        """Its template as a reader gets it, or only so many words of its message."""
        first = kind.templates[0]
        if is_binary(first.example):
            return ""
        if kind not in self._masked:
            # A secret is known by its shape, which a template would spoil.
            text = first.example.decode(errors="replace")
            secrets = [Secret(each.start, each.end, "*") for each in self._masker.find(text)]
            line = with_masks(text, secrets).encode()
            self._masked[kind] = templates.template_of(line) if secrets else first.text
        template = templates.with_wildcards(self._masked[kind], kind.varying)
        if depth:
            label = b"".join(templates.openings_of(template)[:depth][-1:]) + b"*"
        else:
            label, _ = templates.message_of(template)
        return _clipped(templates.as_text(label), _LABEL_CHARS)

    def _to_name(self, missing: Counter[LineKind], seen: set[LineKind | None]) -> Iterator[Family]:
        """The bulk of what is missing and the alarming kinds, and then other large kinds."""
        alarming = [kind for kind in self.kinds if kind.gravity >= WARNING and kind in missing]
        others = [kind for kind in self.kinds if kind.gravity < WARNING and kind in missing]
        total = sum(missing[kind] for kind in others)
        least = 1 if len(others) <= _FEW_KINDS else max(2, total // 40)
        # A kind of trouble that has its example is named by itself.
        alone = [
            kind
            for kind in others
            if missing[kind] >= max(least, total // 8) or (kind.gravity == TROUBLE and kind in seen)
        ]
        families = [
            *(Family([kind]) for kind in alone),
            *families_of([kind for kind in others if kind not in alone]),
        ]
        sized = [(sum(map(missing.__getitem__, each.kinds)), each) for each in families]
        sized.sort(key=lambda pair: -pair[0])
        large = [each for size, each in sized if size >= least or each.kinds[0] in alone]
        yield from large[:1]
        yield from (Family([kind]) for kind in sorted(alarming, key=lambda kind: kind in seen))
        yield from large[1:]

    def _first(self, template: Template) -> int:
        return next(self._census.numbers(template))

    def _lines_of(self, kind: LineKind) -> Iterator[int]:
        """Its first and its last, each other wording, and then the rest from the start."""
        wordings = kind.templates[:_MOST_LINES]
        yield self._first(wordings[0])
        yield max(next(self._census.numbers(each, backwards=True)) for each in wordings)
        yield from _in_turns(map(self._census.numbers, wordings))

    def _read(self, numbers: Iterable[int]) -> list[Row]:
        """The rows of the first of these lines, in this order."""
        wanted = list(dict.fromkeys(islice(numbers, 2 * _MOST_LINES)))[:_MOST_LINES]
        unread = [(number, number) for number in sorted(wanted) if number not in self._rows]
        self._rows |= {number: [] for number, _ in unread}
        for (number, _), raw in self._fetch(unread).items():
            if not is_binary(raw):
                self._rows[number] = _rows_of(raw, number, self._census.index_of(number))
        return [row for number in wanted for row in self._rows[number]]


def _rows_of(line: bytes, number: int, index: int) -> list[Row]:
    """The start of a long line, or the last frame of a redrawn one."""
    for block in read_blocks([line + b"\n"], number):
        count = len(block.numbers)
        offsets = range(min(count, _MOST_PIECES)) if block.flags[0] & CUT_AFTER else [count - 1]
        return [
            Row.decode(index + step, number, block.raws[at], block.flags[at])
            for step, at in enumerate(offsets)
        ]
    return []


def _in_turns(sources: Iterable[Iterator[int]]) -> Iterator[int]:
    return (number for turn in zip_longest(*sources) for number in turn if number is not None)


def _remainders(missing: Counter[LineKind], left: Counter[str]) -> Iterator[Omission]:
    alarming = [kind for kind in missing if kind.gravity >= WARNING]
    if count := sum(missing[kind] for kind in alarming) + left[UNSORTED_ALARM]:
        what = "errors" if all(kind.gravity >= ERROR for kind in alarming) else "warnings or errors"
        yield Omission(count, "", f"{what} of {_kinds(len(alarming), left[UNSORTED_ALARM])}")
    others = [kind for kind in missing if kind.gravity < WARNING]
    if count := sum(missing[kind] for kind in others) + max(0, left[UNSORTED]):
        what = "lines" if (count := count + left[BLANK]) > 1 else "line"
        yield Omission(count, "", f"{what} of {_kinds(len(others), left[UNSORTED])}")


def _kinds(count: int, unsorted: int) -> str:
    if unsorted > 0:
        return "many other kinds"
    return "another kind" if count == 1 else f"{count} other kinds"


def _clipped(label: str, most: int) -> str:
    """Long paths and class names give way first, then the end."""
    if len(label) > most:
        label = _LONG_NAME.sub("*", label)
    return label if len(label) <= most else f"{label[: most - 1].rstrip('* ')}*"
