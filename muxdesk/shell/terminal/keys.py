"""Text with named keys, as a model writes it, and what a terminal is sent for it."""

import re

ENTER, ESCAPE, INTERRUPT = "\r", "\x1b", "\x03"
_ARROWS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION_KEYS = ("OP", "OQ", "OR", "OS", *(f"[{n}~" for n in (15, 17, 18, 19, 20, 21, 23, 24)))
_NAMED = {
    **dict.fromkeys(("enter", "return", "cr"), ENTER),
    **dict.fromkeys(("esc", "escape"), ESCAPE),
    **dict.fromkeys(("bs", "backspace"), "\x7f"),
    "tab": "\t",
    "s-tab": "\x1b[Z",
    "space": " ",
    "lt": "<",
    "delete": "\x1b[3~",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    **{name: f"\x1b[{letter}" for name, letter in _ARROWS.items()},
    **{f"f{number}": ESCAPE + code for number, code in enumerate(_FUNCTION_KEYS, start=1)},
}
_KEY = re.compile(
    rf"<(?P<name>{'|'.join(_NAMED)})>|<(?:c|ctrl)[-+](?P<control>[a-z@\[\\\]^_])>"
    r"|\r\n|\x1b(?:\[[0-9;]*[~A-Z]|O[A-DFHP-S])|[\x00-\x1f\x7f]",
    re.IGNORECASE | re.ASCII,
)
# Alone, each of these can only mean the key.
_SPELLED_CONTROL = re.compile(r"(?i:\^|ctrl[-+])([CDZcdz])|\\(?:x|u00)([01][0-9a-fA-F])")
_ARROW = re.compile(r"\x1b[\[O]([A-DFH])")


def strokes(text: str, *, named: bool = True) -> list[str]:
    """Each key by itself, and the runs of text between them."""
    if named and (alone := _SPELLED_CONTROL.fullmatch(text)):
        text = _control(alone[1]) if alone[1] else chr(int(alone[2], 16))
    found: list[str] = []
    position = 0
    for key in _KEY.finditer(text):
        if not named and key[0][0] == "<":
            continue
        if key["name"]:
            stroke = _NAMED[key["name"].lower()]
        else:
            stroke = _control(key["control"]) if key["control"] else key[0]
        found += (text[position : key.start()], ENTER if stroke in ("\n", "\r\n") else stroke)
        position = key.end()
    return [each for each in (*found, text[position:]) if each]


def encoded(stroke: str, has_application_keys: bool) -> bytes:
    if arrow := _ARROW.fullmatch(stroke):
        stroke = f"\x1b{'O' if has_application_keys else '['}{arrow[1]}"
    return stroke.encode(errors="replace")


def is_text(stroke: str) -> bool:
    return stroke[0] >= " " and stroke != "\x7f"


def as_lines(typed: list[str]) -> str:
    """What a program that reads lines would get. The last line may be unfinished."""
    lines = [""]
    for stroke in typed:
        if stroke == ENTER:
            lines.append("")
        elif stroke in ("\x7f", "\b"):
            lines[-1] = lines[-1][:-1]
        elif stroke in (INTERRUPT, "\x15"):
            lines[-1] = ""
        elif is_text(stroke) or stroke == "\t":
            lines[-1] += stroke
    return "\n".join(lines)


def spelled(typed: list[str]) -> str:
    """For a person to read: every key but Enter has its name."""
    names = {stroke: name.title() for name, stroke in reversed(_NAMED.items())}

    def shown(stroke: str) -> str:
        if is_text(stroke) or stroke == ENTER:
            return stroke.replace(ENTER, "\n")
        if stroke in names:
            return f"<{names[stroke]}>"
        return f"<Ctrl-{chr(ord(stroke) + 64)}>" if len(stroke) == 1 else f"<Esc>{stroke[1:]}"

    return "".join(map(shown, typed))


def _control(letter: str) -> str:
    return chr(ord(letter.upper()) - 64)
