"""Finds the values in a table's column of secrets: CSV, a database's output, or Markdown."""

import re
from collections.abc import Generator, Iterator

from muxdesk.base.secrets.assignments import PREFIX
from muxdesk.base.secrets.literals import Rank, Setting, is_secret, rank_of
from muxdesk.base.secrets.shapes import Found

# A heading that ends so may be a secret's name. Plain text comes first, for a fast search.
_HEADING_ENDS = [
    re.compile(stem + r'(?=["`*]{0,2} *(?:[,;|\t\r\n]|\xe2\x94\x82))')
    for stem in ("pass(?:word|wd)?", "pwd", "secret", "key", "token")
]
_PREFIX = re.compile(PREFIX + r" *(?:\xef\xbb\xbf)?", re.ASCII)
_SEPARATORS = ("|", "\xe2\x94\x82", "\t", ",", ";")
_PADDING = ' \r"`*'
_HEADING = re.compile(r"(?:[\w#][\w./-]*(?: [\w./-]+){0,4})?", re.ASCII)
_RULE = re.compile(r"[-+=|: \r\x80-\xff]+")
_MAX_HEADER_CHARS = 2000


def find_in_columns(text: str) -> Iterator[Found]:
    lower = text.encode("latin-1").lower().decode("latin-1")
    ends = sorted(match.end() for stem in _HEADING_ENDS for match in stem.finditer(lower))
    done = 0
    for at in ends:
        if at >= done:
            done = text.find("\n", at) + 1 or len(text)
            start = text.rfind("\n", 0, at) + 1
            if done - start <= _MAX_HEADER_CHARS:
                done = yield from _under(text, start, done)


def _under(text: str, start: int, end: int) -> Generator[Found, None, int]:
    """The secrets in the rows below, if this line is a header. It returns the table's end."""
    header = text[_after_prefix(text, start) : end]
    separator = next((each for each in _SEPARATORS if each in header), None)
    # A list in code has a space after each comma.
    if separator is None or (separator in ",;" and f"{separator} " in header):
        return end
    headings = [text[low:high] for low, high in _cells(text, start, end - 1, separator)]
    if sum(map(bool, headings)) < 2 or not all(map(_HEADING.fullmatch, headings)):
        return end
    ranks = {at: rank_of(name) for at, name in enumerate(headings) if rank_of(name)}
    while ranks and end < len(text):
        line, end = end, text.find("\n", end) + 1 or len(text) + 1
        if _RULE.fullmatch(text, _after_prefix(text, line), end - 1):
            continue
        if len(cells := _cells(text, line, end - 1, separator)) != len(headings):
            return line
        for at, rank in ranks.items():
            value = text[slice(*cells[at])]
            setting = Setting.INLINE if rank == Rank.VAGUE else Setting.LINE
            if is_secret(value, rank, setting, is_literal=True):
                yield Found(*cells[at], headings[at].replace(" ", "_"), is_named=True)
    return end


def _after_prefix(text: str, start: int) -> int:
    prefix = _PREFIX.match(text, start)
    # `name | ` is also how compose prefixes its logs, but here it is a cell.
    return prefix.end() if prefix and not re.search(r"\w +\| ", prefix[0]) else start


def _cells(text: str, start: int, end: int, separator: str) -> list[tuple[int, int]]:
    """Where each cell of a line stands, without its quotes and padding."""
    # A line number such as `1|` cannot be told from a cell, and counts as one in every line.
    if separator not in text[start : (first := _after_prefix(text, start))]:
        start = first
    cells = []
    while start <= end:
        quote_end = text.find(f'"{separator}', start + 1, end) if text[start:end][:1] == '"' else -1
        stop = text.find(separator, max(start, quote_end), end)
        cell = text[start : stop if stop >= 0 else end]
        low = start + len(cell) - len(cell.lstrip(_PADDING))
        cells.append((low, low + len(cell.strip(_PADDING))))
        start += len(cell) + len(separator)
    return cells
