"""A line's template: the line with `#` for each number, time and id.

Most functions take many lines at once, so that bytes methods and patterns do the work.
"""

import re
from collections.abc import Collection
from itertools import islice

from muxdesk.base.terminal import decode_line, render_line
from muxdesk.system1.account.gravity import LEVEL
from muxdesk.system1.rows import without_escapes

_DIGITS = b"0123456789"
# The digits of a code are hidden as control characters, so that they outlast other numbers.
_HIDDEN = bytes(range(16, 26))
_HIDE, _REVEAL = bytes.maketrans(_DIGITS, _HIDDEN), bytes.maketrans(_HIDDEN, _DIGITS)
_ZERO = bytes.maketrans(_DIGITS, b"0" * 10)
# Numbers that say how a thing went. Each pattern opens with a literal, which is found quickly.
_CODES = tuple(
    re.compile(pattern)
    for pattern in (
        rb'HTTP/[\d.]+"? +(?:status: )?([45]\d\d)\b',
        rb"T /\S* ([45]\d\d)\b",
        rb"\| ([45]\d\d) \|",
        rb'tatus(?:_?[cC]ode)?"?[:=] ?"?([45]\d\d)\b',
        rb'vel": ?([3-6]0)\b',
        rb"xit(?:ed)?(?: with)?(?:[ _](?:code|status))?[ :=]+([1-9])",
    )
)
# `3 errors` is another message than `0 errors`, but the same as `4 errors`.
_COUNTED_FAULTS = tuple(
    re.compile(pattern)
    for pattern in (
        rb'rror(?:(?<=[1-9] error)|(?<=\d0 error)|(?=s?"?[:=] ?[1-9]))',
        rb'fail(?:(?<=[1-9] fail)|(?<=\d0 fail)|(?=\w{0,4}"?[:=] ?[1-9]))',
    )
)
_MARK = b"\x1a"
# How a hidden status of 400 or more, or such a level, begins.
BAD_CODES = (b"\x14", b"\x15", b"\x16")
# Its letter would pass for the start of an id.
_GLOG_LEVEL = re.compile(rb"\n([IWEF])(?=0000 00:)")
_UUID = re.compile(rb"-[0a-fA-F]{4}-[0a-fA-F]{4}-[0a-fA-F]{4}-")
_NUMBER_END = re.compile(rb"0[0A-Za-z]*(?:[.:,_/+-][a-fA-F]*0[0A-Za-z]*)*")
# These run over the reversed text, where a word that ends in a number opens with one.
_NUMBER_START = re.compile(rb"\x00[A-Za-z]+")
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun"
_DATE_NAME = b"(?:%s)" % _MONTHS[::-1].replace(" ", "|").encode()
_DATE_NAMES = re.compile(rb"\x00[ /-]{1,2}%s\b(?: %s\b)?" % (_DATE_NAME, _DATE_NAME))
_DELIMITERS = b'",=:;|()[]{}<>\t'
_AS_SPACES = bytes.maketrans(_DELIMITERS, b" " * len(_DELIMITERS))
_NOT_DELIMITERS = bytes(sorted(set(range(256)) - {*_DELIMITERS, *b"\n"}))
_WORD = re.compile(rb"[^\s%s]+" % re.escape(_DELIMITERS))
# Numbers and marks, as far as the last number before the first word.
_TIME_PREFIX = re.compile(rb"(?:(?:[^A-Za-z*\x10-\x19\x80-\xff]|\b[A-Z]\b)*#[\])|:]*(?=\s+\S))?\s*")
_MESSAGE_KEY = re.compile(rb'"?\b(?:msg|message|event)"?[:=] ?"?')
_PLAIN_WORD = re.compile(rb"(?<![\w./-])[A-Za-z][A-Za-z-]*(?![\w./-])[^\w\s#*]*\s?")
_LONG_PREFIX = 24


def with_codes(text: bytes) -> bytes:
    """Without colours, and with the numbers that are no mere values made to count as words."""
    text = without_escapes(text)
    for pattern in _CODES:
        text = pattern.sub(_hidden, text)
    for pattern in _COUNTED_FAULTS:
        text = pattern.sub(lambda found: found[0] + _MARK, text)
    return text


def zeroed(coded: bytes) -> bytes:
    """Lines that are now equal have one template, which need be found only once."""
    return coded.translate(_ZERO)


def templates_of(zeroed_lines: bytes) -> bytes:
    text = _GLOG_LEVEL.sub(rb"\n\1 ", b"\n" + zeroed_lines)[1:]
    text = _NUMBER_END.sub(b"\0", _UUID.sub(b"-0-", text))[::-1]
    text = _DATE_NAMES.sub(_nameless, _NUMBER_START.sub(b"\0", text))
    return text[::-1].replace(b"\0", b"#")


def template_of(line: bytes) -> bytes:
    return templates_of(zeroed(with_codes(line)))


def words_of(template: bytes) -> list[bytes]:
    return template.translate(_AS_SPACES).split()


def punctuation_of(template: bytes) -> bytes:
    return template.translate(None, _NOT_DELIMITERS)


def message_of(template: bytes) -> tuple[bytes, int]:
    """From its level on, or else without its time; and where its own words begin in that."""
    level, key = LEVEL.search(template), _MESSAGE_KEY.search(template)
    if level and key and key.start() - level.end() > _LONG_PREFIX:
        opening = level[0] + b" * "
        return opening + template[key.start() :], len(opening) + len(key[0])
    if marks := [each for each in (level, key) if each]:
        start = min(each.start() for each in marks)
        return template[start:], (key or marks[0]).end() - start
    prefix = _TIME_PREFIX.match(template)
    return template[prefix.end() if prefix else 0 :], 0


def openings_of(template: bytes) -> list[bytes]:
    """As far as the first word of its message, and as far as the second."""
    message, start = message_of(template)
    words = islice(_PLAIN_WORD.finditer(message, start, start + 120), 2)
    return [message[: word.end()] for word in words]


def with_wildcards(template: bytes, varying: Collection[bytes]) -> bytes:
    return _WORD.sub(lambda word: b"*" if word[0] in varying else word[0], template)


def as_text(template: bytes) -> str:
    return " ".join(render_line(decode_line(template.translate(_REVEAL, _MARK))).split())


def _nameless(date: re.Match[bytes]) -> bytes:
    return re.sub(rb"\w+", b"\0", date[0])


def _hidden(found: re.Match[bytes]) -> bytes:
    return found[0][: found.start(1) - found.start()] + found[1].translate(_HIDE)
