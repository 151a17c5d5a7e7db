"""Characters that a model cannot tell from plain ones, and often cannot type."""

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
