"""Characters that a model cannot tell from plain ones, and often cannot type."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

_PLAIN = {
    **dict.fromkeys("‘’‚‛′ʼ", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    # Chooses between an emoji and its text form.
    **dict.fromkeys("\ufe0e\ufe0f", ""),
}
_SPACES = "\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_MAX_NAMED = 5


@cache
def plain_character(character: str) -> str:
    """Empty for an invisible one. An accented letter comes apart, however it was composed."""
    if character in _PLAIN:
        return _PLAIN[character]
    invisible = unicodedata.category(character) == "Cf"
    return "" if invisible else unicodedata.normalize("NFKD", character)


def plain(text: str) -> str:
    """The same for all texts that look the same."""
    if text.isascii():
        return text
    return text.translate({ord(each): plain_character(each) for each in set(text)})


def look_alike(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that looks like `name`, if there is exactly one."""
    wanted = plain(name)
    found = [each for each in names if plain(each) == wanted]
    return found[0] if len(found) == 1 else None


def name_unusual(text: str, other: str) -> str:
    """Names the characters beyond ASCII that `text` has and `other` lacks. Empty if none."""
    known = set(other)
    unusual = [each for each in dict.fromkeys(text) if not each.isascii() and each not in known]
    return ", ".join(
        f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in unusual[:_MAX_NAMED]
    )


def loose_pattern(pattern: str) -> str:
    """The regular expression, with each space, quote and dash also matching its look-alikes."""

    def loosened(found: re.Match[str]) -> str:
        plain_one = plain_character(found[1]) if found[1] else ""
        alike = [each for each in (*_PLAIN, *_SPACES) if plain_character(each) == plain_one]
        return f"[{plain_one}{''.join(alike)}]" if plain_one and alike else found[0]

    return re.sub(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\(\?[\w-]+|(.)", loosened, pattern)
