"""Finds the values that stand under a secret's name, in the syntaxes of configuration.

Nothing here knows a file's type, since the same line also arrives through `grep -n`, a diff or
a JSON string. The text has one character a byte.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from muxdesk.base.secrets.literals import Rank, Setting, is_secret, rank_of
from muxdesk.base.secrets.shapes import KEY_MARK, Found


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


# Every secret's name holds one. A pattern that starts with plain text is searched many times
# faster than a joint one.
_STEMS = [
    _compile(stem + r"s?(?![a-z])[\w.-]{0,40}")
    for stem in (
        *("pass(?:word|wd|phrase|code)?", "pwd?", "psk", "pepper", "_pat", "key(?:base|data)?"),
        *("secret(?:string|value)?", "token", "auth(?:orization)?", "credential", "cookie"),
        *("salt", "_pin", "sig(?==)", "bearer", "identified by"),
    )
]
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_.-"
# Dashes, and the file and line that `grep -C` joins on with them.
_BEFORE_NAME = _compile(r"^(?:.*-\d+-|.*\.\w+-(?=[A-Z_\d]+$))?[-.]*")
_LOOK_BACK, _SCOPE_CHARS, _MAX_ITEMS = 200, 4000, 200
# Of a test, which a log may have on every line.
_VERDICT = _compile(r"(?<!\w)PASS[: \t]")
_WORD_WITH_DIGIT = _compile(r"[^\s\d]{0,64}\d")
_LONG_VALUE = _compile(r"\w{0,16}[\\\"'(]{0,4}[^\n\"',]{8}[^\n]{8}|\w{0,16}[\"'][^\n\"']{16}")
# What `grep -n`, `cat -n`, `file_read`, compose's logs, a diff or a comment puts before a line.
PREFIX = (
    r"(?: *\d+(?:\| ?|[\t:-]|\xe2\x86\x92)|[^\s:]+?[:-]\d+[:-]|[\w./-]*[./][\w./-]*[:-]"
    r"|[\w.-]+ +\| ){0,2}(?:[-+<>#] ?)?"
)
_LINE_START = _compile(
    PREFIX + r"(?P<indent>[ \t]*)(?:[-#;] *)?(?P<word>(?:export|ENV|ARG|set|setenv)(?: -\w+)? +)?"
    r"(?:\\?[\"']|:)?"
)
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)"
_QUOTE = r"""(?:\\*["'])"""
_LINE_END = _compile(rf"[,;]?(?:[ \t]+(?:#|//|\\$).*|[ \t]*)(?:{_BREAK}|\r|\0|$)")

# From the end of a name to its value. The first that fits decides.
_GAPS = {
    # `name: X` and then `value: …`, in Kubernetes, ECS, Terraform, .NET and property lists.
    "pair": rf"(?:{_QUOTE}?(?:,|: *\{{?)?[ \t]*(?:{_BREAK}{PREFIX}[ \t]*)?"
    rf"{_QUOTE}?(?:Parameter)?[Vv]alue{_QUOTE}?[ \t]*[:=][ \t]*"
    r"|\" *\{[^{}]{0,300}?\bdefault *= *)",
    "element": rf'(?:(?:</\w+>|">)\s*{PREFIX}\s*<(?:value|string)>|{_QUOTE}?(?: [\w:]+="[^"]*")*>)'
    r"(?:<!\[CDATA\[)?",
    "block": rf"{_QUOTE}?(?:: *[|>][-+]?| *= *(?:\"{{3}}|<<-?\w+)) *(?={_BREAK})",
    "list": rf"{_QUOTE}?(?: *[:=] *\[ *(?={_QUOTE}|{_BREAK})|: *(?={_BREAK}))",
    "default": r":-",
    "sign": rf"{_QUOTE}?\]?(?:: ?[\w&.\[\]| ]{{3,24}}?(?= = )| string)?[ \t]*"
    rf"(?P<sign>=>|[:?]?=(?!=)|(?<=[A-Z])=(?==\S{{16}})|:(?!:))[ \t]*"
    rf"(?:(?:&\w+|!!\w+|\*\*) +)?"
    rf"(?:\(?{_BREAK}{PREFIX}[ \t]+(?={_QUOTE}[^\n:]*{_QUOTE}[,;]?\r?$))?",
    "argument": rf"{_QUOTE}(?:, *(?:default=)?(?={_QUOTE}[^\n]*?{_QUOTE} *\))|\) or )",
    "fallback": r" (?:\|\||\?\?) (?=[\"'])",
    # A sentence: "the password is …", "the password for admin is: …".
    "sentence": r"(?: (?:for|of) [\w@.'\"`-]+(?: [\w@.'\"`-]+){0,2}?)? is(?: now)?:? +",
    "space": r"[ \t]+(?:\| +)?",
}
_GAP = re.compile("|".join(f"(?P<_{name}>{gap})" for name, gap in _GAPS.items()), re.A | re.M)
# What these need before the name. A link's address is no element, and a list is no call.
_OPENINGS = {
    "_element": _compile(r'(?:<(?:\w+:)?|<(?:name|key)>|\b(?:name|key)=\\*")\Z'),
    "_argument": _compile(rf"(?i:env|get|set|put|add|def|fetch|config)\w*\( ?{_QUOTE}\Z"),
}
_QUOTED = _compile(
    r"""(?:[bru@]|\w{0,12}Secret\w{0,6}\()?(?P<quote>"{3}|'{3}|\\*["']|`)"""
    r"(?P<value>(?:[^\\\n]|\\.){0,8192}?)(?P=quote)"
)
_BARE = _compile(r"(?:[^\s\\\0]|\\++[^nrt\"\s]){1,256}[\w+/.-]*=*")
_PHRASE = _compile(r"[a-z]{3,}(?: [a-z]{3,}){3,}")
_SCHEME = _compile(r"(?i:bearer|basic|token|apikey) +")
_COOKIE_NAME = _compile(r"[\w.-]+=(?=\w)")
_ELEMENT_TEXT = _compile(r"(?P<value>[^<\n]+?)(?=</|\]\]>)")
# A line that holds one value and nothing else, or the next value of a list in brackets.
_ITEM = _compile(
    rf"{_BREAK}{PREFIX} *(?:- +)?(?P<quote>{_QUOTE}?)(?P<value>[^\s\\\"']*[^\s\\\"':])(?P=quote),?"
    rf"(?=[ \t]*(?:{_BREAK}|$))|,? *{_QUOTE}(?P<inline>[^\s\\\"']+){_QUOTE}(?= *[,\]])"
)
# Where an unquoted value ends within a line, by the character before its name.
_ENDS = {";": "[;\"'<]", "?": "[&#\"'<)]", "&": "[&#\"'<)]", '"': r'"|[;&]\w+=', "'": r"'|[;&]\w+="}
_ENDS_VARIABLE = r"""["'`]|[;,&]\w+=|[;,)\]}]+$"""
_ENDS_ARGUMENT = r"""["'`,;)\]}]|&\w+="""
# A word after a space is a value in these, and prose elsewhere.
_NETRC = _compile(r"(?:\bmachine +\S+|\blogin +\S+)\s+" + PREFIX + r"\s*\Z")
# What code has and configuration has not: a field of an object, or the name of a source file.
_IN_CODE = _compile(r"(?:self|this|cls)\.|\S+\.(?:py|rb|go|[jt]sx?|kt|swift|lua|scala|exs?)[:-]")
_BEFORE_BOUND = _compile(r"(?:\b(?:for|as|import|var|let) |[(,*] *)\Z")
_AFTER_BOUND = _compile(r",| *:?=|: *\w")
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")

_BLOCK_SIGNS = ("|\n", "|-", "|\r", ">\n", ">-", ">\r")
# A rank, a setting, and whether the value cannot be code.
_Standing = tuple[Rank, Setting, bool]
_FAR_VALUE_MARKS = (_compile(r'alue(?:"?:|>)'), _compile(r": [|>][-+]?\r?\n"))


def find_assigned(text: str) -> Iterator[Found]:
    # Ten times as fast as `text.lower()`.
    lower = text.encode("latin-1").lower().decode("latin-1")
    names = {match.end(): match.start() for stem in _STEMS for match in stem.finditer(lower)}
    for end, stem in sorted(names.items()):
        if _VERDICT.match(text, stem) or not (gap := _GAP.match(text, end)):
            continue
        low = max(stem - 80, 0)
        start = low + len(lower[low:stem].rstrip(_NAME_CHARACTERS))
        # The letter of an escape is no part of it.
        start += text[start - 1 : start + 1] in ("\\n", "\\t")
        name = _without_prefix(text[start:end])
        rank = Rank.PASSWORD if lower[stem:end] == "identified by" else rank_of(name)
        if rank and _may_be_a_value(gap, name, rank) and not text.endswith("[masked:", 0, start):
            if gap.lastgroup in ("_block", "_list") or text.startswith(_BLOCK_SIGNS, gap.end()):
                yield from _items(text, name, rank, gap)
            elif found := _Assignment(name, rank, gap).secret():
                yield found


def far_values(text: str, start: int, end: int) -> Iterator[int]:
    """The places where a value may stand on another line than its name."""
    for mark in _FAR_VALUE_MARKS:
        yield from (match.end() for match in mark.finditer(text, start, end))


@lru_cache(maxsize=1024)
def _without_prefix(name: str) -> str:
    return _BEFORE_NAME.sub("", name)


def _may_be_a_value(gap: re.Match[str], name: str, rank: Rank) -> bool:
    """Most names stand in prose or in code, and this rules them out at a tenth of the cost."""
    if gap.lastgroup == "_space" and not (name.isupper() or name in ("password", *_DIRECTIVES)):
        return bool(_WORD_WITH_DIGIT.match(gap.string, gap.end()) or rank == Rank.PASSWORD)
    is_block = gap.lastgroup in ("_block", "_list", "_pair")
    return rank > Rank.VAGUE or is_block or bool(_LONG_VALUE.match(gap.string, gap.end()))


class _Assignment:
    """A secret's name, the syntax after it, and the value that this leads to."""

    def __init__(self, name: str, rank: Rank, gap: re.Match[str]) -> None:
        self._name, self._rank, self._gap = name, rank, gap
        self._text, self._form = gap.string, gap.lastgroup
        name_start = gap.start() - len(name)
        self._above = self._before = self._text[max(name_start - _LOOK_BACK, 0) : name_start]
        for line_end in ("\n", "\r", "\0", "\\n"):
            self._before = self._before.rpartition(line_end)[2]
        # None if other text comes before the name on its line.
        self._line = _LINE_START.fullmatch(self._before)
        self._quoted = _QUOTED.match(self._text, gap.end())

    def secret(self) -> Found | None:
        if not self._is_one():
            return None
        start, end = self._span()
        value, standing = self._text[start:end], self._standing(end)
        is_folder = self._name in ("PWD", "OLDPWD") and value.startswith("/")
        if standing is None or is_folder or KEY_MARK in value:
            return None
        rank, setting, is_literal = standing
        label = "password" if " " in self._name else self._name
        found = Found(start, end, label, is_named=True)
        return found if is_secret(value, rank, setting, is_literal=is_literal) else None

    def _is_one(self) -> bool:
        if self._form in _OPENINGS:
            return bool(_OPENINGS[self._form].search(self._before))
        # In `"PASSWORD=" + value`, the quote ends a string.
        is_in_string = self._quoted and self._before.endswith(self._quoted["quote"])
        return not is_in_string or bool(re.match(_QUOTE, self._gap[0]))

    def _span(self) -> tuple[int, int]:
        text = self._text
        whole = (
            _ELEMENT_TEXT.match(text, self._gap.end()) if self._form == "_element" else self._quoted
        )
        start = whole.start("value") if whole else self._gap.end()
        if scheme := _SCHEME.match(text, start):
            start, self._rank = scheme.end(), Rank.KEY
        elif self._name.lower().endswith("cookie") and (cookie := _COOKIE_NAME.match(text, start)):
            start = cookie.end()
        if whole or self._form == "_element":
            return start, whole.end("value") if whole else start
        return start, self._unquoted_end(start)

    def _unquoted_end(self, start: int) -> int:
        text, opener, is_upper = self._text, self._before[-1:], self._name.isupper()
        phrase = self._line and _PHRASE.match(text, start)
        if phrase and _LINE_END.match(text, phrase.end()):
            return phrase.end()
        if not (word := _BARE.match(text, start)):
            return start
        if self._form == "_default":
            ends = r"\}"
        elif self._form == "_sentence":
            ends = r"""["'`]|^<|[.,;)]+$"""
        elif opener in _ENDS and not self._gap[0].startswith(opener):
            ends = _ENDS[opener]
        elif self._line:
            # In code, a comma or a semicolon follows a name or a call.
            ends = r"(?<=[\w)\]])[,;]$" + ("" if is_upper else r"|;[\w ]{3,}=")
        else:
            ends = _ENDS_VARIABLE if is_upper or self._form == "_space" else _ENDS_ARGUMENT
        cut = re.search(ends, word[0])
        return start + cut.start() if cut else word.end()

    def _standing(self, end: int) -> _Standing | None:
        rank, gap, line, is_quoted = self._rank, self._gap, self._line, bool(self._quoted)
        after = self._quoted.end() if self._quoted else end
        line_end = _LINE_END.match(self._text, after) if line else None
        is_argument = self._text.startswith((",", ")"), after)
        is_variable = self._name.isupper() and gap[0] == "=" and not is_argument
        if is_variable or self._form in ("_element", "_default"):
            return rank, Setting.SURE, True
        if self._form == "_pair":
            return rank, Setting.SURE, is_quoted
        if self._form == "_sentence":
            return rank, Setting.INLINE, False
        if self._form == "_space":
            return self._standing_after_a_space(bool(line_end))
        if gap[0] == ":" and not is_quoted:
            # Without a space after it, the colon is seldom an assignment.
            return Rank.VAGUE, Setting.INLINE, False
        if not (line and line_end and self._form == "_sign"):
            return rank, Setting.INLINE, is_quoted or self._before.endswith((";", "?", "&", "--"))
        if is_quoted:
            return rank, Setting.LINE, True
        # A diff puts one space before the lines that stay.
        is_indented = gap["sign"] != ":" and line["indent"] not in ("", " ")
        if (is_indented and self._may_be_a_variable(end)) or line_end[0].startswith((",", ";")):
            return rank, Setting.INLINE, False
        is_yaml_variable = gap["sign"] == ":" and self._name.isupper()
        return rank, Setting.SURE if is_yaml_variable else Setting.LINE, False

    def _may_be_a_variable(self, end: int) -> bool:
        """Whether the line is known to be code, or the lines above bind the value as a name."""
        if _IN_CODE.match(self._name) or _IN_CODE.match(self._before):
            return True
        text, start = self._text, self._gap.end()
        first = text.find(text[start:end], max(start - _SCOPE_CHARS, 0), start)
        return first >= 0 and bool(
            _BEFORE_BOUND.search(text, max(first - 8, 0), first)
            or _AFTER_BOUND.match(text, first + end - start)
        )

    def _standing_after_a_space(self, ends_line: bool) -> _Standing | None:
        name, rank, quoted = self._name, self._rank, self._quoted
        is_netrc = name == "password" and _NETRC.search(self._above)
        is_set = self._line and self._line["word"] and name.isupper()
        if is_netrc or is_set or name in _DIRECTIVES:
            return rank, Setting.SURE, True
        if self._before.endswith("--"):
            is_prose = self._before.endswith(("the --", "and --", "or --"))
            return rank, Setting.INLINE, not is_prose
        if quoted and quoted["quote"] != "`" and name.isupper():
            return rank, Setting.INLINE, True
        if ends_line or name.lower() == "bearer":
            return rank if rank == Rank.PASSWORD else Rank.VAGUE, Setting.INLINE, bool(quoted)
        return None


def _items(text: str, label: str, rank: Rank, gap: re.Match[str]) -> Iterator[Found]:
    """The lines of a block, or the values of a list."""
    is_block = gap.lastgroup != "_list"
    position = gap.end() + len(re.findall(r"^[|>]?[-+]?", text[gap.end() : gap.end() + 2])[0])
    for _ in range(_MAX_ITEMS):
        if not (item := _ITEM.match(text, position)):
            return
        group, position = "inline" if item["inline"] else "value", item.end()
        is_literal = is_block or group == "inline" or bool(item["quote"])
        setting = Setting.LINE if is_block else Setting.INLINE
        if is_secret(item[group], rank, setting, is_literal=is_literal):
            yield Found(*item.span(group), label, is_named=True)
