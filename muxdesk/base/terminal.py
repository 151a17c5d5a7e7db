"""One line of program output as a terminal would show it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from muxdesk.base.records import record

# Control sequences, then strings such as titles and links, then two-character escapes.
ESCAPE_PATTERN = (
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P^_][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[ -/]*[0-Z\\^-~])"
)
_CONTROL = re.compile(rf"({ESCAPE_PATTERN}|[\x00-\x08\x0b-\x1f\x7f-\x9f])")
_MOVEMENT = re.compile(r"[\r\x08]|\x1b\[(?:[0-?]*[ -/]*[CDG]|0*[1-9]\d*K)")
# How far past the end of the text a cursor movement may reach.
_MAX_PADDING = 200
_SWITCHES = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "strike"}

# An index into the 256-colour palette, or red, green and blue.
Colour = int | tuple[int, int, int]


@record
class Style:
    foreground: Colour | None = None
    background: Colour | None = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False
    strike: bool = False


PLAIN = Style()


@record
class Span:
    start: int
    end: int
    style: Style


@record
class StyledLine:
    text: str
    # In order, and only where the style is not plain.
    spans: tuple[Span, ...]
    # The style in force at the end, which the next line starts with.
    carried: Style


def decode_line(raw: bytes) -> str:
    return raw.decode(errors="replace")


def render_line(raw: str) -> str:
    """The text that stays once escapes, carriage returns and backspaces have done their work."""
    if raw.isprintable():
        return raw
    raw = raw.rstrip("\r\n")
    return styled_line(raw).text if _MOVEMENT.search(raw) else _CONTROL.sub("", raw)


def styled_line(raw: str, style: Style = PLAIN) -> StyledLine:
    cells: list[str] = []
    styles: list[Style] = []
    column = 0
    for position, token in enumerate(_CONTROL.split(raw.rstrip("\r\n"))):
        if position % 2 == 0:
            if token:
                padding = column - len(cells)
                cells += " " * padding
                styles += [PLAIN] * padding
                cells[column : column + len(token)] = token
                styles[column : column + len(token)] = [style] * len(token)
                column += len(token)
        elif not token.startswith("\x1b["):
            column = {"\r": 0, "\b": max(0, column - 1)}.get(token, column)
        elif token.endswith("m"):
            style = _restyle(style, token[2:-1])
        elif token.endswith("K"):
            mode = _number(token[2:-1])
            if mode == 1:
                erased = min(column + 1, len(cells))
                cells[:erased], styles[:erased] = " " * erased, [PLAIN] * erased
            else:
                del cells[0 if mode else column :], styles[0 if mode else column :]
        else:
            count = _number(token[2:-1]) or 1
            target = {"C": column + count, "D": column - count, "G": count - 1}
            column = max(0, min(target.get(token[-1], column), len(cells) + _MAX_PADDING))
    return StyledLine("".join(cells), tuple(_spans(styles)), style)


def _spans(styles: list[Style]) -> Iterator[Span]:
    for style, run in groupby(enumerate(styles), key=itemgetter(1)):
        if style != PLAIN:
            columns = [column for column, _ in run]
            yield Span(columns[0], columns[-1] + 1, style)


def _restyle(style: Style, parameters: str) -> Style:
    groups = iter(parameters.split(";"))
    for group in groups:
        code, *details = map(_number, group.split(":"))
        if code == 0:
            style = PLAIN
        elif code in _SWITCHES:
            style = replace(style, **{_SWITCHES[code]: details != [0]})
        elif code == 22:
            style = replace(style, bold=False, dim=False)
        elif code - 20 in _SWITCHES and code != 21:
            style = replace(style, **{_SWITCHES[code - 20]: False})
        elif 30 <= code <= 39 or 90 <= code <= 97:
            style = replace(style, foreground=_colour(code, details, groups))
        elif 40 <= code <= 49 or 100 <= code <= 107:
            style = replace(style, background=_colour(code, details, groups))
        elif code == 58:
            # An underline's colour is not shown, but its numbers must not be read as codes.
            _colour(code, details, groups)
    return style


def _colour(code: int, details: list[int], following: Iterator[str]) -> Colour | None:
    if code % 10 < 8:
        return code % 10 + (8 if code >= 90 else 0)
    if code % 10 == 9:
        return None
    if not details:
        mode = _number(next(following, ""))
        details = [mode, *(_number(next(following, "")) for _ in range(3 if mode == 2 else 1))]
    if details[0] == 2 and len(details) >= 4:
        red, green, blue = (min(value, 255) for value in details[-3:])
        return red, green, blue
    return min(details[-1], 255) if details[0] == 5 else None


def _number(text: str) -> int:
    return int(text[:6]) if text.isdigit() else 0
