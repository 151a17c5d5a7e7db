"""The form of each line: routine, as in a log, or structured, as in data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, cast

from muxdesk.system1.rows import CUT_AFTER, CUT_BEFORE, OVERWRITTEN, Row

Form = Literal[
    "logged", "passing", "progress", "filler", "diff", "json", "search", "table", "blank", "other"
]
ROUTINE: tuple[Form, ...] = ("logged", "passing", "progress", "filler")
STRUCTURED: tuple[Form, ...] = ("diff", "json", "search", "table")

# What a task runner or a container tool puts before each line of what it runs.
TASK_PREFIX = re.compile(r"@?[\w/-]+:[a-z][\w:-]*: |[a-z][\w.-]*[_-]\d+ +\| |\[[a-z]+:[\w:-]+\] ")
DIFF_START = re.compile(r"diff --(?:git|cc) |@@+ -\d+[,\d]* [-+]\d")
_IN_DIFF = re.compile(r"[-+ @\\]|$|index |(?:new|deleted|old) |similarity |rename |Binary ")
_CLOCK = r"\d\d:\d\d:\d\d"
_CHORES = """
    (?:down|up)?load|install|compil|build|fetch|process|import|export|copy|writ|link|check|resolv
    |collect|unpack|select|prepar|extract|inflat|creat|generat|remov|delet|sync|migrat|apply|patch
    |pull|push|render|convert|scann|index|wait|retry|sett|runn|read|pars|transform|updat|upgrad
"""
_FORM = re.compile(
    rf"""
      (?P<logged>
        npm\ (?:http|verb|sill|info|warn|timing) | \[\ *\d+\.\d{{3,}}\]
      | \[?{_CLOCK}\S*\ +[\[A-Za-z]
      | [A-Z][a-z]{{2}}\ +\d+\ {_CLOCK}\ \S+\ \S+
      | [^:]{{0,70}}{_CLOCK}(?:\.\d{{7}}Z(?:\ |$) | [^\]\ ]*(?:\ [-+]?\d{{4}})?\]\ \S+\ \S)
      | (?:[^"]{{0,90}}"|\S*\ ?)(?:GET|POST|PUT|DELETE)\ /\S*\ (?:HTTP/\S+\ )?[1-5]\d\d\b)
    | (?P<passing>
        \s*(?:ok\s|PASS\b|[✓✔√]|---\ (?:PASS|SKIP)|===\ (?:RUN|PAUSE|CONT)|\(pass\)|Passed\ \S+\ \[
          |\[\ +(?:OK|PASSED)\ +\]|\[\ RUN|\#\ Subtest|Start\ +\d+:|test\w*\ \(\S+\)$)
      | (?:\S+\ )?[.sxFE]{{12,}}(?:\ |$) | \S+\ [.sxFE]+\ +\[\ *\d+%\] | \S+::.*\ (?:PASSED|SKIPPED)
      | [^.]*+(?>(?:\.[^.]++)*)\.{{3,}}+\ *(?:ok|OK|done|yes|no|[Pp]assed|skipped|ignored)\b)
    | (?P<progress>
        \s*(?:\[\ *\d+(?:%|\ ?/\ ?\d+)\] | \(?\d+/\d+\)?(?:$|[\ :]) | .{{0,40}}\d%\ ?[|\[]
          | (?i:epoch|step|iter|iteration|batch|chunk|attempt)\ \[?\d
          | (?:[^a-zA-Z]{{1,24}}\ |[a-z]+:\ |\w+\ \d+:\ )?(?i:{_CHORES})(?:ing|ed):?\ [^\ ]
          | (?:\S*[/-])?(?:cc|gcc|[gc]\+\+|clang\+*|libtool:|CC|CXX|LD|AR)\ +\S+
          | make(?:\[\d+\])?:\ | >\ Task\ : | \#\d+\ (?:\d+\.\d|DONE|CACHED|sha256|\[) | Get:\d
          | Requirement\ already | Using\ cached | Auto-merging | '[^']+'\ ->\ '
          | \d+K\ \.{{5}} | [0-9a-f]{{12}}:\ [A-Z]))
    | (?P<json>\s*(?:"[^"]*"\ ?:|[\]}}],?$|[\[{{]$|[\[{{]+\s*"|"[^"]*",?$))
    | (?P<search>[^\s:]*[./][^\s:]*?(?::\d+:|-\d+-)(?!\d*:?\ (?:error|warning|note)))
    | (?P<table>(?:[^\t]*\t){{2}}[^\t]|(?:[^|│]*[|│]){{2}}|(?:[^,]*,(?!\ )){{3}}
        |\s*(?:\S++(?>(?:\ \S++)*)\ {{2,}}+){{2}}\S)
    """,
    re.VERBOSE,
)
_LEVEL = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL|LOG|INF|WRN|ERR|DBG"
_OPENS_WITH_LEVEL = re.compile(
    rf"\W?(?:{_LEVEL})[\]: ]|\[(?:info|debug|warn)\]|(?:info|debug|dbug|warn|fail): |level=\w"
    rf"|[IWEF]\d{{4}} {_CLOCK}|[VDIWEF]/\w+ *\("
)
_SPACED_LEVEL = re.compile(
    rf"[ \t\[.](?:(?:{_LEVEL})(?![^\]:/ \t])|(?:Info|Warning|Error|Debug)(?:  |\])"
    rf"|(?:{_LEVEL.lower()})[\]:\t]|(?:level|lvl)=\w)"
    r"|\d [VDIWEF][ /]\S"
)
_EARLY_LEVEL = re.compile(rf"(?:\S+ +){{1,3}}(?:{_LEVEL}) ")
_LEVEL_FIELD = re.compile(
    rf"""(?i)(?:level|levelname|severity|lvl)": ?(?:"(?:{_LEVEL}|information)"|[1-6]0\b)"""
    r'|"s":"[IWEFD]\d?"'
)
_TIME = re.compile(r"\d(?:\d:\d\d:\d\d|[:.]\d\d?[:.]\d\d?[.,:]\d{3}|\d{5}[ T]\d{6}\b)|\b1\d{9}")
_TIME_REACH = 80
_READ_CHARS = 200
_WORDY = re.compile(r"\S\D{28,}[^\d.]")
_ONLY_LETTERS = re.compile(r"[a-z ]+")
_LEAST_FILLER = 30
_WORD_REUSE = 15


def forms_of(rows: Sequence[Row]) -> list[Form]:
    forms: list[Form] = []
    in_diff = False
    for row in rows:
        text = row.text[:_READ_CHARS]
        if row.flags & CUT_BEFORE and forms:
            forms.append(forms[-1])
        elif in_diff := bool(DIFF_START.match(text) or (in_diff and _IN_DIFF.match(text))):
            forms.append("diff")
        elif row.flags & OVERWRITTEN:
            forms.append("progress")
        elif not text.strip():
            forms.append("blank")
        else:
            prefix = TASK_PREFIX.match(text)
            start = prefix.end() if prefix else 0
            found = _FORM.match(text, start)
            form = cast(Form, found.lastgroup) if found else "other"
            is_logged = form == "logged" or _has_level(row.text[start:], form)
            forms.append("logged" if is_logged else form)
    for at in _filler(rows, forms):
        forms[at] = "filler"
    return forms


def is_timed(text: str) -> bool:
    return _TIME.search(text, 0, _TIME_REACH) is not None


def _has_level(text: str, form: Form) -> bool:
    """Whether it has a level as a field, at its start, or beside a time and between spaces."""
    if form == "search" and not _TIME.match(text):
        return False
    if text.startswith("{"):
        return _LEVEL_FIELD.search(text) is not None
    if _OPENS_WITH_LEVEL.match(text):
        return True
    if form == "other" and _EARLY_LEVEL.match(text):
        return True
    return is_timed(text) and _SPACED_LEVEL.search(text, 0, _READ_CHARS) is not None


def _filler(rows: Sequence[Row], forms: list[Form]) -> list[int]:
    """Lines with no numbers or sentences: only bare letters, or the same few words."""
    wordy = [
        at
        for at, row in enumerate(rows)
        if forms[at] == "other"
        and not row.flags & (CUT_BEFORE | CUT_AFTER)
        and _WORDY.fullmatch(row.text)
    ]
    if len(wordy) < max(_LEAST_FILLER, len(rows) * 0.6):
        return []
    words = Counter(word for at in wordy for word in rows[at].text.split())
    if words.total() > _WORD_REUSE * len(words):
        return wordy
    return [at for at in wordy if _ONLY_LETTERS.fullmatch(rows[at].text)]
