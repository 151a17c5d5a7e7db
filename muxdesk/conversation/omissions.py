"""The lines in which a result says what kinds of line it left out, and the way back to those."""

import re

from muxdesk.base.records import record

_LINE = re.compile(r"\[(\d+) more(?: like: (.+)| ([^\]:]+))\]")
_PIECES = re.compile(r"(\s*\*[\s*]*|#+|\s+)")


@record
class Omission:
    count: int
    # `#` stands for a number, a time or an id, and `*` for any text. Empty for lines of many kinds.
    template: str = ""
    # What those are, such as "lines of 12 other kinds".
    remainder: str = ""

    @property
    def line(self) -> str:
        what = f"like: {self.template}" if self.template else self.remainder
        return f"[{self.count} more {what}]"


def omissions_in(result: str, log_id: str) -> list[Omission]:
    """Those above the note that names this log. One result can hold the output of several."""
    lines = result.split("\n")
    notes = [at for at, line in enumerate(lines) if line.startswith("[Kept ") and log_id in line]
    found: list[Omission] = []
    for line in reversed(lines[: notes[-1]] if notes else []):
        if told := _LINE.fullmatch(line):
            found.insert(0, Omission(int(told[1]), told[2] or "", told[3] or ""))
        elif not line.startswith("[The output has "):
            break
    return found


def is_omission(line: str) -> bool:
    return _LINE.fullmatch(line) is not None


def pattern_of(template: str) -> str:
    """A regular expression for the lines that have this template."""
    pattern = "".join(map(_piece_pattern, _PIECES.split(template.strip())))
    return pattern.removeprefix(".*").removesuffix(".*")


def _piece_pattern(piece: str) -> str:
    if "*" in piece:
        return ".*"
    if "#" in piece:
        return r"\S+?"
    return r"\s+" if piece.isspace() else re.escape(piece)
