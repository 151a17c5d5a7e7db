"""Text with styles on stretches of it. Offsets count code points."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from muxdesk.base.records import record

# Laying out text costs more than its length, so longer text is shown in pieces of this size.
PIECE_CHARS = 4000
# Scripts that put no spaces between words, and their punctuation. Korean joins its particles on.
# It is slow to compile, so that waits for its first use.
EAST_ASIAN = "[\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]"
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc]")
_WORD = re.compile(r"[^\W\d_]\S*")
_NOT_PLAIN_ASCII = re.compile(r"[^\t\x20-\x7e]")
_HIDING_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs"})
# Fillers, joiners and variation selectors: letters or marks by category, yet blank on screen.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


class Span(NamedTuple):
    start: int
    end: int
    # strong, em, strike, code, link, dead_link, formula, footnote, revealed, or a syntax colour.
    style: str
    target: str = ""
    tip: str = ""


@record
class Styled:
    text: str
    spans: tuple[Span, ...] = ()


def runs_right_to_left(styled: Styled) -> bool | None:
    """By most of its words, or else the first. None without any: code and maths do not count."""
    text = styled.text
    for span in styled.spans:
        if span.style in ("code", "formula"):
            text = text[: span.start] + " " * (span.end - span.start) + text[span.end :]
    votes = [RIGHT_TO_LEFT.match(word) is not None for word in _WORD.findall(text)]
    if not votes:
        return None
    return votes[0] if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)


def pieces(text: str, size: int = PIECE_CHARS) -> Iterator[str]:
    """Cuts after a line or a word where it can. The pieces join up to `text`."""
    start = 0
    while len(text) - start > size:
        window = (start + size // 2, start + size)
        cut = text.rfind("\n", *window) + 1 or text.rfind(" ", *window) + 1 or start + size
        yield text[start:cut]
        start = cut
    yield text[start:]


def hides_something(text: str) -> bool:
    """Whether `reveal` would change any of its lines."""
    if not text.replace("\n", "").replace("\t", "").isprintable():
        return True
    return not text.isascii() and _BLANK.search(text) is not None


def reveal(line: str) -> Styled:
    """Spells out every character that is invisible or could reorder its neighbours."""
    if "\n" not in line and not hides_something(line):
        return Styled(line)
    shown: list[str] = []
    spans: list[Span] = []
    taken = length = 0
    for match in _NOT_PLAIN_ASCII.finditer(line):
        character = match.group()
        if unicodedata.category(character) in _HIDING_CATEGORIES or _BLANK.match(character):
            name = f"‹U+{ord(character):04X}›"
            length += match.start() - taken
            spans.append(Span(length, length + len(name), "revealed"))
            shown += (line[taken : match.start()], name)
            length += len(name)
            taken = match.end()
    return Styled("".join(shown) + line[taken:], tuple(spans))
