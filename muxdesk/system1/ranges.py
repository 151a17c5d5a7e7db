"""Ranges and kinds out of a small model's answer, which is seldom just the JSON asked for."""

import re
from collections.abc import Iterable

from muxdesk.conversation.outputs import LineRange

_NUMBER = r"""["']?(-?\d{1,12})(?:\.0+)?(?!\d)["']?"""
_OBJECT = re.compile(r"\{([^{}]*)\}")
_START, _END = (
    re.compile(rf"""\b(?:{name})(?:_?line)?["']?\s*[:=]\s*{_NUMBER}""", re.IGNORECASE)
    for name in ("start|from|first", "end|to|last")
)
_PAIR = re.compile(
    rf"""\[\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\]|["'](\d{{1,12}}) ?- ?(\d{{1,12}})["']"""
)
_KINDS = re.compile(r"""keep_kinds["']?\s*[:=]\s*\[([^\[\]]*)\]?""")
_MAX_ANSWER_CHARS = 100_000


def parse_ranges(answer: str, first_line: int, last_line: int) -> tuple[LineRange, ...]:
    """The answer's ranges, clamped, sorted and merged. Empty if it has none within the log.

    Prose, code fences, loose quoting and an answer that was cut off are all tolerated.
    """
    # A list of two kinds would read as a range.
    answer = _KINDS.sub("", _after_thinking(answer))
    for candidate in reversed(answer.split("keep_ranges")[1:] or [answer]):
        ordered = ((min(pair), max(pair)) for pair in _pairs(candidate))
        clamped = ((max(start, first_line), min(end, last_line)) for start, end in ordered)
        if ranges := merge_ranges(pair for pair in clamped if pair[0] <= pair[1]):
            return ranges
    return ()


def parse_kinds(answer: str) -> set[int]:
    """The numbers in its last list of kinds, written as `3` or as `"K3"`."""
    lists = _KINDS.findall(_after_thinking(answer))
    return {int(number) for number in re.findall(r"\d{1,6}", lists[-1])} if lists else set()


def merge_ranges(ranges: Iterable[LineRange]) -> tuple[LineRange, ...]:
    merged: list[LineRange] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)


def _pairs(text: str) -> list[LineRange]:
    pairs = []
    for fields in _OBJECT.findall(text):
        if start := _START.search(fields):
            pairs.append((int(start[1]), int((_END.search(fields) or start)[1])))
    return pairs or [(int(a or c), int(b or d)) for a, b, c, d in _PAIR.findall(text)]


def _after_thinking(answer: str) -> str:
    """Some local models think aloud in the text, and try out ranges there."""
    return answer.rpartition("</think>")[2][:_MAX_ANSWER_CHARS]
