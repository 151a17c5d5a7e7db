"""Finds the lines that show how a recurring report's figures went."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from muxdesk.system1.rows import Row

_TIMES = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d(?::\d\d)?[.,\d]*|\b\d{10,}(?:\.\d+)?")
_FIRST_WORD = re.compile(r"[A-Za-z]{2}")
# A number that stands alone or before its unit, and is no part of a name or an address.
_FIGURE = re.compile(r"(?<![\w./#-])-?\d{1,15}(?:\.\d+)?(?:e[-+]?\d\d?)?(?![\d.]|[a-f]+\d)")
_STEPS = 5


def course(rows: Sequence[Row], is_most_of_the_output: bool) -> list[Row]:
    """Of rows that are spread over one kind: the ends, the extremes and some between.

    Nothing if no figure drifts, or if the only one is a counter on the lines that fill the output.
    """
    figures = [_figures(row.text) for row in rows]
    width = len(figures[0])
    if any(len(each) != width for each in figures):
        return []
    drifting = [column for column in zip(*figures, strict=True) if _drifts(column)]
    if not drifting or (is_most_of_the_output and len(drifting) == 1 and _counts(drifting[0])):
        return []
    last = len(rows) - 1
    places = [last, 0]
    for column in drifting:
        places += column.index(max(column)), column.index(min(column))
    places += (last * step // _STEPS for step in range(1, _STEPS))
    return [rows[at] for at in dict.fromkeys(places)]


def _figures(text: str) -> list[float]:
    text = _TIMES.sub("", text)
    word = _FIRST_WORD.search(text)
    return [float(each) for each in _FIGURE.findall(text, word.start() if word else 0)]


def _drifts(values: Sequence[float]) -> bool:
    """Whether each value is much nearer to the one before than chance would put it."""
    mean = fmean(values)
    scatter = fmean(abs(value - mean) for value in values)
    steps = [after - before for before, after in pairwise(values)]
    is_one_way = min(steps) >= 0 or max(steps) <= 0
    return scatter > 0 and (is_one_way or fmean(map(abs, steps)) < 0.7 * scatter)


def _counts(values: Sequence[float]) -> bool:
    steps = [after - before for before, after in pairwise(values)]
    is_whole = all(value.is_integer() for value in values)
    return is_whole and min(steps) > 0 and max(steps) <= 3 * min(steps) + 1
