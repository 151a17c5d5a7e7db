"""Where a formula starts and ends. Prices, shell variables and escaped brackets are not maths."""

import re

from muxdesk.ui.markdown.styled import EAST_ASIAN

# Longer ones are shown as typed.
MAX_CHARS = 4000
CLOSERS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)"}
_PAIRED = {
    opener: re.compile(rf"{re.escape(opener)}((?:[^\\`]|\\.)+?){re.escape(closer)}", re.DOTALL)
    for opener, closer in CLOSERS.items()
}
_DOLLARS = re.compile(r"\$(?!\s)((?:[^\\`$\n]|\\.)+)(?<!\s)\$(?!\d)")
# Some models pad a formula, as in $ x^2 $. It must then be one letter or show its notation.
_PADDED = re.compile(
    r"(?<!\d )\$( (?:[^\W\d]|(?=[^$\n]*(?:[\\^]|_[{\d]|\b[A-Za-z]_| = ))"
    r"(?:[^\\`$\n]|\\.)+) )\$(?!\d)"
)
# Models also write these with no delimiters around them.
_ENVIRONMENT = re.compile(r"\\begin(\{(?:equation|align|aligned|gather|multline|eqnarray)\*?\})")
_TEX = re.compile(r"\\[A-Za-z]")
_OPERATOR = re.compile(r"[\\^_=+<>]|^\s.*\s$", re.DOTALL)
# Between two prices or variables lies a piece of a sentence, a quoted word or a pattern.
_NOT_MATHS = (
    r"^[^=]*(?<!\S)(?:and|or|the|to|is|are|of|for|with|per|not|then|into|from)\s"
    r"|^[\d.,]+[kKmMbB]?[,;]?\s+\(?[^\W\d_]{3}|\"|\.\*"
    rf"|^[?@#*!].|\w[/:,;-]$|{EAST_ASIAN}"
)
# As in $HOME/$USER, where the second dollar opens a name.
_STARTS_A_NAME = re.compile(r"(?!(?:th|st|s)\b)[A-Za-z_{($]")
_ENDS_A_WORD = re.compile(r"[A-Za-z0-9$]")
_INDEX = re.compile(r"_(?:\w|\{.*\})")
# Basic regular expressions group with \( too.
_PATTERN = ".*"


def formula_at(text: str, start: int, limit: int) -> int | None:
    """The end of the formula that opens at `start`, if one does."""
    opener = text[start : start + 2]
    found = _PAIRED.get(opener, _PADDED if opener == "$ " else _DOLLARS).match(text, start, limit)
    if found is None or not (tex := found[1]).strip():
        return None
    if opener == "\\(":
        is_maths = _PATTERN not in tex
    elif opener == "\\[":
        is_maths = _OPERATOR.search(tex) is not None
    else:
        is_maths = _dollars_hold_maths(tex, text[start - 1 : start], text[found.end() : limit][:3])
    return found.end() if is_maths else None


def _dollars_hold_maths(tex: str, before: str, after: str) -> bool:
    # A unit or an index, as in 5 $\mu$m and H$_2$O, may touch a word.
    if tex[0] in "\\^" or _INDEX.fullmatch(tex):
        return True
    if _ENDS_A_WORD.match(before) or _STARTS_A_NAME.match(after):
        return False
    return _TEX.search(tex) is not None or re.search(_NOT_MATHS, tex) is None


def opens_display(line: str) -> bool:
    """Whether a formula takes this line to itself. No later line may change the answer."""
    opener, rest = line[:2], line[2:].rstrip()
    if opener not in ("$$", "\\["):
        return _ENVIRONMENT.match(line) is not None
    if CLOSERS[opener] in rest:
        return formula_at(line, 0, len(line)) == len(rest) + 2
    return not rest or _TEX.search(rest) is not None or "=" in rest


def closer_of(line: str) -> str:
    """What ends the display formula that this line opens."""
    return f"\\end{found[1]}" if (found := _ENVIRONMENT.match(line)) else CLOSERS[line[:2]]


def tex_of(typed: str) -> tuple[str, bool]:
    """A formula without its delimiters, and whether they ask for display style."""
    if _ENVIRONMENT.match(typed):
        return typed, True
    if typed[:2] not in CLOSERS:
        return typed[1:-1], False
    return typed[2:-2], typed[:2] != "\\("
