"""Finds the one place in a text that each hunk of a patch means, and changes it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.lookalikes import plain
from muxdesk.tools.arguments import quote
from muxdesk.tools.files.patch_format import Hunk
from muxdesk.tools.files.replacement import hint_for

# How lines are compared, from the strictest on.
_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    lambda line: plain(line).rstrip(),
    lambda line: plain(line).strip(),
)
_MOST_NAMED = 10
_MOST_ANCHORS = 200


def apply_hunks(text: str, hunks: Sequence[Hunk], mask: Callable[[str], str] = str) -> str:
    """Context and the last line end stay as the file has them. Errors quote `mask(text)`."""
    lines = text.removesuffix("\n").split("\n") if text else []
    finder, position = _Finder(lines), 0
    changes: list[tuple[int, int, list[str]]] = []
    for number, hunk in enumerate(hunks, 1):
        old = [line for mark, line in hunk.lines if mark != "+"]
        try:
            if not (starts := finder.places(hunk, old, position)):
                new = "\n".join(line for mark, line in hunk.lines if mark != "-")
                hint = hint_for(mask(text), mask("\n".join(old)), new, ("the hunk", "The new text"))
                raise MuxdeskError(f"its context and `-` lines are not in the file. {hint}")
            if len(starts) > 1:
                raise MuxdeskError(_ambiguous(starts))
            changes += _changes(hunk, starts[0], lines)
        except MuxdeskError as error:
            raise MuxdeskError(f"Hunk {number} of {len(hunks)}: {error}") from None
        position = starts[0] + len(old)
    out, position = [], 0
    for start, end, added in sorted(changes, key=lambda change: change[:2]):
        if start < position:
            raise MuxdeskError(f"Two hunks change line {start + 1}. Join them into one.")
        out += [*lines[position:start], *added]
        position = end
    out += lines[position:]
    return "\n".join(out) + "\n" * bool(out and (text.endswith("\n") or not text or not out[-1]))


class _Finder:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._in_form = cache(self._index)

    def places(self, hunk: Hunk, old: list[str], position: int) -> list[int]:
        """Where its old lines may start. `position` is the end of the hunk before it."""
        total, anchors = len(self._lines), self._anchors(hunk.anchors)
        if not old:
            after = [at + 1 for at in anchors if at + 1 >= position] or [at + 1 for at in anchors]
            return after if anchors and not hunk.at_end else [total]
        # The likeliest first. Each is the ranges in which the hunk would start.
        scopes = [[range(anchors[0] if anchors else 0, total)]]
        if anchors:
            blocks = [self._block(at) for at in anchors]
            if len(anchors) == 1:
                scopes.insert(0, [range(anchors[0], anchors[0] + 2)])
            scopes.insert(-1, blocks)
        if hunk.at_end:
            scopes.insert(0, [range(total - len(old), total)])
        matches = cache(lambda form: self._matches(old, form))
        # Hunks should be in the file's order, but one that is not may still have a single place.
        for least in (position, 0):
            for scope in scopes:
                stricter: list[int] = []
                for form in _FORMS:
                    inside = [at for at in matches(form) if any(at in each for each in scope)]
                    if found := [at for at in inside if at >= least]:
                        # A better match out of order is as likely as a worse one in order.
                        return stricter + found
                    stricter = inside
        return []

    def _index(self, form: Callable[[str], str]) -> tuple[list[str], dict[str, list[int]]]:
        lines, places = list(map(form, self._lines)), defaultdict(list)
        for at, line in enumerate(lines):
            places[line].append(at)
        return lines, places

    def _matches(self, old: list[str], form: Callable[[str], str]) -> list[int]:
        (lines, places), wanted = self._in_form(form), list(map(form, old))
        rarest = min(range(len(wanted)), key=lambda at: len(places.get(wanted[at], ())))
        starts = (at - rarest for at in places.get(wanted[rarest], ()) if at >= rarest)
        return [at for at in starts if lines[at : at + len(wanted)] == wanted]

    def _anchors(self, anchors: Sequence[str]) -> list[int]:
        """The lines that the last of them may be."""
        found: list[int] = []
        lines, places = self._in_form(_FORMS[-1]) if anchors else ([], {})
        for anchor in anchors:
            wanted = _FORMS[-1](anchor)
            own = places.get(wanted) or [at for at, line in enumerate(lines) if wanted in line]
            if found:
                blocks = [self._block(at) for at in found]
                inside = [at for at in own if any(at in block[1:] for block in blocks)]
                own = inside or [at for at in own if at > found[0]]
            if not own or len(own) > _MOST_ANCHORS:
                problem = "is in the file too often" if own else "is not in the file"
                raise MuxdeskError(
                    f"{quote(anchor)}, after `@@`, {problem}. Copy a line from above the change, "
                    "or leave `@@` bare."
                )
            found = own
        return found

    def _block(self, first: int) -> range:
        """A line, and those below it that are indented further or close its brackets."""
        depth = len(_indent(self._lines[first]))
        for at in range(first + 1, len(self._lines)):
            line = self._lines[at]
            if line.strip() and len(_indent(line)) <= depth and line.lstrip()[0] not in ")]{}":
                return range(first, at)
        return range(first, len(self._lines))


def _ambiguous(starts: Sequence[int]) -> str:
    named = ", ".join(str(at + 1) for at in starts[:_MOST_NAMED])
    named += " and more" * (len(starts) > _MOST_NAMED)
    return (
        f"it matches in {len(starts)} places, at lines {named}. "
        "Add lines of context, or put the line that starts its function or class after `@@`."
    )


def _changes(hunk: Hunk, start: int, lines: Sequence[str]) -> list[tuple[int, int, list[str]]]:
    """Lines `start:end`, and what takes their place."""
    changes: list[tuple[int, int, list[str]]] = []
    indented, at = _indenting(hunk, lines, start), start
    for mark, line in hunk.lines:
        if mark != " ":
            first, _, added = changes.pop() if changes and changes[-1][1] == at else (at, at, [])
            added += [indented(line) if line.strip() else line] * (mark == "+")
            changes.append((first, at + (mark == "-"), added))
        at += mark != "+"
    return changes


def _indenting(hunk: Hunk, lines: Sequence[str], start: int) -> Callable[[str], str]:
    """New lines move as far as the old ones had to, or they would land in the wrong block."""
    shifts: dict[str, set[tuple[str, str]]] = {" ": set(), "-": set()}
    old = (each for each in hunk.lines if each[0] != "+")
    for at, (mark, line) in enumerate(old, start):
        if line.strip():
            given, real = _indent(line), _indent(lines[at])
            less = "" if real.startswith(given) else given.removeprefix(real)
            more = "" if given.startswith(real) else real.removeprefix(given)
            shifts[mark].add((less, more))
    # Context that is one space short has only lost its mark.
    found = shifts["-"] or {("", "") if each == ("", " ") else each for each in shifts[" "]}
    added = [line for mark, line in hunk.lines if mark == "+" and line.strip()]
    if not added or found <= {("", "")}:
        return str
    less, more = found.pop()
    if found or (less and more) or not all(line.startswith(less) for line in added):
        raise MuxdeskError(
            f"it matches at line {start + 1}, but with other indentation. Copy the file's own."
        )
    return lambda line: more + line.removeprefix(less)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
