"""The lines that hold what the caller looks for, and how many of them a result leaves out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from muxdesk.logs.words import VAGUE_WORDS
from muxdesk.system1.layout import unique
from muxdesk.system1.rows import Block, Row, lines_with, without_escapes

_TERM = re.compile(r"""["`]([^"`]+)["`]|([^\s,;"`]+)""")
_MOST_TERMS, _MOST_ROWS, _MOST_TOLD = 12, 600, 3
_TERM_CHARS = 40


def literal_terms(looking_for: str) -> list[str]:
    """The whole phrase, then what is quoted in it and its telling words."""
    words = (quoted or word.strip("'().:?!") for quoted, word in _TERM.findall(looking_for))
    telling = [
        word
        for word in words
        if (len(word) > 2 or not word.islower()) and word.lower() not in VAGUE_WORDS
    ]
    terms = (term.strip().lower() for term in (looking_for, *telling))
    return list(dict.fromkeys(filter(None, terms)))[:_MOST_TERMS]


class Wanted:
    def __init__(self, looking_for: str) -> None:
        self._rows: dict[str, list[Row]] = {term: [] for term in literal_terms(looking_for)}
        self._counts: Counter[str] = Counter()

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if self._rows:
                self._search(block)
            yield block

    def rows(self) -> list[Row]:
        """The rarer a term, the more it tells."""
        rarest_first = sorted(self._rows, key=self._counts.__getitem__)
        return unique(row for term in rarest_first for row in self._rows[term])

    def shortfall(self, kept: Sequence[Row]) -> list[str]:
        """A line that says how many matches these rows lack, if they lack any."""
        texts = [row.text.lower() for row in kept]
        counts = []
        for term, count in sorted(self._counts.items(), key=lambda pair: pair[1]):
            if (left := count - sum(term in text for text in texts)) > 0:
                counts.append(f'{left} of {count} with "{term[:_TERM_CHARS]}"')
        more = ", and more" * (len(counts) > _MOST_TOLD)
        return [f"[Matches left out: {', '.join(counts[:_MOST_TOLD])}{more}]"] if counts else []

    def _search(self, block: Block) -> None:
        text = without_escapes(block.text)
        lower = text.decode(errors="replace").lower().encode()
        for term, rows in self._rows.items():
            stem = term.encode(errors="replace")
            if len(rows) < _MOST_ROWS:
                offsets = sorted(lines_with(lower, [stem]))
                rows += map(block.row, offsets[: _MOST_ROWS - len(rows)])
            self._counts[term] += len(re.findall(re.escape(stem) + b"()[^\n]*", lower))
