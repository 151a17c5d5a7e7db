"""Replaces text that is in a file exactly, or looks so. A failure shows what is really there."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import accumulate

from muxdesk.base.alignment import differences
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.lookalikes import name_unusual, plain, plain_character

_LINE_NUMBER = re.compile(r"^ *\d+\| ?", re.MULTILINE)
_WORD = re.compile(r"\w+|.", re.DOTALL)
MAX_LINE_CHARS = 2000
_MAX_HINT_LINES = 30
_MAX_HINT_CHARS = 4000
_MAX_COMPARED_LINES = 5000


def numbered(number: int, line: str) -> str:
    if len(line) > MAX_LINE_CHARS:
        line = f"{line[:MAX_LINE_CHARS]} [… {len(line) - MAX_LINE_CHARS:,} more characters]"
    return f"{number}| {line}"


def replace_text(
    text: str, old: str, new: str, *, everywhere: bool, mask: Callable[[str], str] = str
) -> tuple[str, str]:
    """The new text, and a note if the match was not exact. A failure quotes `mask(text)`."""
    if not old:
        raise MuxdeskError("old_text is empty. Give the text to replace, or use file_write.")
    if old == new:
        problem = "old_text and new_text are the same, so there is nothing to change."
        if old not in text and (at := plain(text).find(plain(old))) >= 0:
            first = plain(text).count("\n", 0, at)
            there = "".join(text.split("\n")[first : first + old.count("\n") + 1])
            problem += (
                f" But {_unlike(there, old)}Give that character in old_text, as a \\u escape."
            )
        raise MuxdeskError(problem)
    if old not in text:
        return _replace_look_alikes(text, old, new, everywhere=everywhere, mask=mask)
    if not everywhere:
        _require_single(text, old)
    return text.replace(old, new), ""


def _require_single(text: str, old: str) -> None:
    if text.find(old, text.find(old) + 1) >= 0:
        raise MuxdeskError(
            f"old_text is in the file more than once, at lines {_lines_of(text, old)}. Add "
            "nearby lines to single one out, or set replace_all to change them all."
        )


def _replace_look_alikes(
    text: str, old: str, new: str, *, everywhere: bool, mask: Callable[[str], str]
) -> tuple[str, str]:
    """Only the words that differ between `old` and `new` are written. The rest stay the file's."""
    plain_text, plain_old = plain(text), plain(old)
    found = [each.start() for each in re.finditer(re.escape(plain_old), plain_text) if each[0]]
    # Where each character of the text starts in `plain_text`.
    starts = [0, *accumulate(map(len, map(plain_character, text)))] if found else []

    def is_between_letters(place: int) -> bool:
        return starts[bisect_left(starts, place)] == place and not (
            place < len(plain_text) and unicodedata.combining(plain_text[place])
        )

    found = [
        at for at in found if is_between_letters(at) and is_between_letters(at + len(plain_old))
    ]
    if not found:
        hint = hint_for(mask(text), mask(old), new)
        raise MuxdeskError(f"old_text is not in the file. {hint}")
    if not everywhere and len(found) > 1:
        _require_single(plain_text, plain_old)
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    word_starts = [0, *accumulate(len(plain(word)) for word in old_words)]
    changes = differences(old_words, new_words)
    pieces, kept = [], 0
    for at in found:
        for a, b, c, d in changes:
            pieces += [text[kept : bisect_left(starts, at + word_starts[a])], *new_words[c:d]]
            kept = bisect_left(starts, at + word_starts[b])
    first = text[bisect_left(starts, found[0]) : bisect_left(starts, found[0] + len(plain_old))]
    note = f"It matched by looks: {_unlike(first, old)}Text that you left unchanged is as it was."
    return "".join(pieces) + text[kept:], note


def _unlike(there: str, old: str, name: str = "old_text") -> str:
    sides = (("the file", name_unusual(there, old)), (name, name_unusual(old, there)))
    said = "; ".join(f"{side} has {characters}" for side, characters in sides if characters)
    return said and f"{said}. "


def _lines_of(text: str, old: str) -> str:
    found: list[str] = []
    position = text.find(old)
    while position >= 0 and len(found) < 10:
        found.append(str(text.count("\n", 0, position) + 1))
        position = text.find(old, position + 1)
    return ", ".join(found) + (" and more" if position >= 0 else "")


def hint_for(
    text: str, old: str, new: str, names: tuple[str, str] = ("old_text", "new_text")
) -> str:
    """Why `old` may be missing from the text. `names` are the model's words for the two."""
    bare = _LINE_NUMBER.sub("", old)
    if bare != old and bare.strip() and bare in text:
        return "It has file_read's line numbers in it. Leave out each `N| `."
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    applied = ""
    if len(new.strip()) > 10 and new in text:
        applied = f"{names[1]} is already at line {_lines_of(text, new)}. "
    start = _closest(lines, wanted)
    if start is None:
        return applied + "Nothing is close to it. Read the file and copy the text exactly."
    near = lines[start : start + len(wanted)]
    if "".join(near).split() == "".join(wanted).split():
        lead = "These lines differ from it only in spaces, tabs or line breaks"
    else:
        lead = "The closest lines are these"
    shown = "\n".join(numbered(n, line) for n, line in enumerate(near[:_MAX_HINT_LINES], start + 1))
    if unlike := _unlike("".join(near), old, names[0]):
        applied += f"Mind that {unlike}"
    return f"{applied}{lead}; copy them exactly:\n{shown[:_MAX_HINT_CHARS]}"


def _closest(lines: list[str], wanted: list[str]) -> int | None:
    """Where most of the wanted lines line up, or failing that where the longest nearly does."""
    offsets = {"".join(line.split()): index for index, line in enumerate(wanted) if line.strip()}
    votes: Counter[int] = Counter()
    for index, line in enumerate(lines):
        if (key := "".join(line.split())) in offsets:
            votes[max(index - offsets[key], 0)] += len(key)
    if votes:
        return votes.most_common(1)[0][0]
    longest = max(wanted, key=len)
    matcher = SequenceMatcher(None, b=longest.strip()[:200])
    best, found = 0.6, None
    for index, line in enumerate(lines[:_MAX_COMPARED_LINES]):
        matcher.set_seq1(line.strip()[:200])
        if matcher.real_quick_ratio() > best < matcher.quick_ratio() and matcher.ratio() > best:
            best, found = matcher.ratio(), max(index - wanted.index(longest), 0)
    return found
