"""How alarming a line is: by the level that it was logged at, or else by its words."""

import re

from muxdesk.base.terminal import decode_line, render_line
from muxdesk.system1.ranker import cues as cue
from muxdesk.system1.ranker import words

# TROUBLE is a line that speaks of a fault without being marked as one.
ROUTINE, TROUBLE, WARNING, ERROR, FATAL = range(5)

_LEVELS = {
    name: gravity
    for gravity, names in (
        (ROUTINE, b"trace debug verbose info information notice fine log dbg inf dbug trce"),
        (WARNING, b"warn warning wrn"),
        (ERROR, b"error err severe fail failure"),
        (FATAL, b"fatal critical crit panic emerg emergency alert ftl"),
    )
    for name in names.split()
}
_NAMES = b"|".join(sorted(_LEVELS, reverse=True))
# A level as logging libraries write it: as a field, in brackets, in capitals or before a colon.
LEVEL = re.compile(
    rb"""(?<![^\s\[\](<|{,:.])(?:
          "?[\w.@]{0,12}?(?i:level|lvl|severity)(?:name)?"?[:=]\ ?"?(?P<field>[A-Za-z\x10-\x19]+)"?
        | [\[<](?:\w+:)?\ *(?P<enclosed>(?i:%s))\ *[\]>]
        | (?P<bare>%s)(?![^\s\]):|,/])
        | (?P<named>%s)(?=:\s|\t)
        | (?P<padded>Info|Warning|Error|Fatal)(?=\ \ ))"""
    % (_NAMES, _NAMES.upper(), _NAMES),
    re.VERBOSE,
)
_LEVEL_REACH = 200
_CLOCK = re.compile(rb"\d\d:\d\d:\d\d|\d{6}")
# One letter beside a time, as glog, Android and MongoDB write it, or a number, as pino does.
_SHORT_LEVEL = re.compile(
    rb'^([WEF])\d{4} \d\d:|\d\d:\d\d:\d\d[.\d]*(?: +\d+){0,2} +([WEF])[ /]|"s":"([WEF])"'
    rb'|"level": ?([456])0\b|^([WEF])/\w'
)
_SHORT_LEVELS = dict(zip(b"WEF456", (WARNING, ERROR, FATAL) * 2, strict=True))
_REQUEST_STATUS = re.compile(rb"(?<![\x10-\x19])([\x14\x15])[\x10-\x19]{2}")
_TELLING_WORDS = frozenset(
    {*words.FAILURE, *words.TROUBLE, *words.WARNING, *words.NEGATION, b"expected"}
    | {b"w", b"e", b"f"}
    | {name for name, gravity in _LEVELS.items() if gravity}
)
_TELLING_FORMS = re.compile(
    rb"Error|Exception|Warning|WARN|ERR|FATAL|CRIT|\*\*\*|[\x10-\x1a]+|[WEF]/"
)
_NOT_CAPITALS = bytes(code for code in range(256) if not 65 <= code <= 90)
_QUOTED = cue.GUTTER | cue.FRAME | cue.PROMPT | cue.ADVICE | cue.PASSED
_DEPRECATION_ALONE = re.compile(r"(?i)(?!.*\bwarn).*deprecat.*")
_WARNING_CLASS = re.compile(r"[a-z]Warning: ")
_SIGNS = _TELLING_WORDS | words.PASSING | words.ADVICE | _LEVELS.keys()


class Gauge:
    """Lines with the same signs of trouble and the same punctuation are read only once."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, ...], int] = {}

    def gravity(self, line: bytes, template: bytes, punctuation: bytes) -> int:
        said = words.spaced(template if template.isascii() else _lower(template)).split()
        forms = _TELLING_FORMS.findall(template)
        if not forms and _TELLING_WORDS.isdisjoint(said):
            return ROUTINE
        # Capitals tell a level from a word.
        capitals = template.translate(None, _NOT_CAPITALS)[:12]
        key = (punctuation, capitals, template[:1], *forms, *filter(_SIGNS.__contains__, said))
        if (gravity := self._known.get(key)) is None:
            gravity = self._known[key] = _gravity(line, template)
        return gravity


def heading_gravity(line: bytes) -> int:
    """Of a line with only a level and a source, whose message follows on the next."""
    level = LEVEL.match(line)
    if level is None or len(line.split()) > 2:
        return ROUTINE
    return _LEVELS.get(level[level.lastindex or 0].lower(), ROUTINE)


def _gravity(line: bytes, template: bytes) -> int:
    if short := _SHORT_LEVEL.search(line, 0, _LEVEL_REACH):
        return _SHORT_LEVELS[short[short.lastindex or 0][0]]
    status = _REQUEST_STATUS.search(template)
    least = ROUTINE if status is None else ERROR if status[1] == b"\x15" else TROUBLE
    level = LEVEL.search(template)
    if level is None or not (level["field"] or level.start() < _LEVEL_REACH):
        return max(least, _by_words(line))
    if not (logged := _LEVELS.get(level[level.lastindex or 0].lower(), ROUTINE)):
        return max(least, min(TROUBLE, _by_words(line)))
    # A passing test or quoted source can hold the name of a level.
    is_logged = level["field"] or not level.start() or _CLOCK.search(line, 0, _LEVEL_REACH)
    return max(least, logged) if is_logged or _by_words(line) else least


def _lower(text: bytes) -> bytes:
    return decode_line(text).lower().encode()


def _by_words(line: bytes) -> int:
    text = render_line(decode_line(line))
    cues = cue.read_line(text).cues
    if cues & _QUOTED and not cues & cue.VERDICT:
        return ROUTINE
    if cues & cue.WARNING and not cues & cue.TALLY and not _DEPRECATION_ALONE.fullmatch(text):
        return WARNING
    if cues & (cue.VERDICT | cue.EXCEPTION | cue.EXIT_BAD) and not cues & cue.GUTTER:
        return ERROR
    if _WARNING_CLASS.search(text):
        return WARNING
    if cues & (cue.FAILURE | cue.TROUBLE | cue.WARNING) or ", expected " in text:
        return TROUBLE
    return ROUTINE
