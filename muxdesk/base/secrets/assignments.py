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
        *("salt", "sig(?==)", "bearer", "identified by"),
    )
]
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_.-"
# Dashes, and the file and line that `grep -C` joins on with them.
_BEFORE_NAME = _compile(r"^(?:.*-\d+-|.*\.\w+-(?=[A-Z_\d]+$))?[-.]*")
_LOOK_BACK = 200
# Of a test, which a log may have on every line.
_VERDICT = _compile(r"(?<!\w)PASS[: \t]")
_WORD_WITH_DIGIT = _compile(r"[^\s\d]{0,64}\d")
_LONG_VALUE = _compile(r"\w{0,16}[\\\"'(]{0,4}[^\n\"',]{8}[^\n]{8}|\w{0,16}[\"'][^\n\"']{16}")
# What `grep -n`, `cat -n`, `file_read`, compose's logs, a diff or a comment puts before a line.
_PREFIX = (
    r"(?: *\d+(?:\| ?|[\t:-]|\xe2\x86\x92)|[^\s:]+?[:-]\d+[:-]|[\w./-]*[./][\w./-]*[:-]"
    r"|[\w.-]+ +\| ){0,2}(?:[-+<>#] ?)?"
)
_LINE_START = _compile(
    _PREFIX + r"(?P<indent>[ \t]*)(?:[-#;] *)?(?P<word>(?:export|ENV|ARG|set|setenv)(?: -\w+)? +)?"
    r"(?:\\?[\"']|:)?"
)
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)"
_QUOTE = r"""(?:\\*["'])"""
_LINE_END = _compile(rf"[,;]?(?:[ \t]+(?:#|//|\\$).*|[ \t]*)(?:{_BREAK}|\r|\0|$)")

# From the end of a name to its value. The first that fits decides.
_GAPS = {
    # `name: X` and then `value: …`, in Kubernetes, ECS, Terraform, .NET and property lists.
    "pair": rf"(?:{_QUOTE}?,?[ \t]*(?:{_BREAK}{_PREFIX}[ \t]*)?{_QUOTE}?(?:Parameter)?[Vv]alue"
    rf"{_QUOTE}?[ \t]*[:=][ \t]*|\" *\{{[^{{}}]{{0,300}}?\bdefault *= *)",
    "element": rf'(?:(?:</\w+>|">)\s*{_PREFIX}\s*<(?:value|string)>|{_QUOTE}?(?: [\w:]+="[^"]*")*>)'
    r"(?:<!\[CDATA\[)?",
    "block": rf"{_QUOTE}?: *[|>][-+]? *(?={_BREAK})",
    "default": r":-",
    "sign": rf"{_QUOTE}?\]?(?:: ?[\w&.\[\]| ]{{3,24}}?(?= = )| string)?[ \t]*"
    rf"(?P<sign>=>|[:?]?=(?!=)|(?<=[A-Z])=(?==\S{{16}})|:(?!:))[ \t]*(?:(?:&\w+|!!\w+) +)?"
    rf"(?:\(?{_BREAK}{_PREFIX}[ \t]+(?={_QUOTE}[^\n:]*{_QUOTE}[,;]?\r?$))?",
    "argument": rf"{_QUOTE}(?:, *(?:default=)?(?={_QUOTE}[^\n]*?{_QUOTE} *\))|\) or )",
    "fallback": r" (?:\|\||\?\?) (?=[\"'])",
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
_ELEMENT_TEXT = _compile(r"[^<\n]+?(?=</|\]\]>)")
_BLOCK_LINE = _compile(
    rf"{_BREAK}{_PREFIX}(?P<indent> +)(?P<value>[^\s\\]+)(?=[ \t]*(?:{_BREAK}|$))"
)
# Where an unquoted value ends within a line, by the character before its name.
_ENDS = {";": "[;\"'<]", "?": "[&#\"'<)]", "&": "[&#\"'<)]", '"': r'"|[;&]\w+=', "'": r"'|[;&]\w+="}
_ENDS_VARIABLE = r"""["'`]|[;,&]\w+=|[;,)\]}]+$"""
_ENDS_ARGUMENT = r"""["'`,;)\]}]|&\w+="""
# A word after a space is a value in these, and prose elsewhere.
_NETRC = _compile(r"(?:\bmachine +\S+|\blogin +\S+)\s+" + _PREFIX + r"\s*\Z")
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")

# Credentials whose place alone tells what they are, each with the text that it needs.
_PLACES = [
    (mark, label, re.compile(pattern, re.ASCII | re.MULTILINE))
    for mark, label, pattern in (
        (
            "://",
            "password",
            r"://(?P<user>[\w.%+@-]{0,64}):"
            r"(?P<value>(?!\d+[,/])(?:[^\s/\"'`]{4,200}|[\w+/=]{16,200}))@[\w\[]",
        ),
        ("://", "token", r"://(?P<value>[A-Za-z0-9]{24,200})@\w"),
        ("@tcp(", "password", r":(?P<value>[^\s\"':]{4,200})@tcp\("),
        ("curl", "password", r" (?:-u|--user) ?[\"']?(?P<user>[\w.@-]+):(?P<value>[^\s\"']+)"),
        ("mysql", "password", r"mysql\w* [^\n|;]{0,200}?(?<= )-p[\"']?(?P<value>[^\s\"']+)"),
        ("sshpass", "password", r"sshpass -p ?[\"']?(?P<value>[^\s\"']+)"),
        # `.pgpass`: host, port, database, user and password.
        (
            ":",
            "password",
            r":(?:[1-9]\d{3,4}|\*):(?:[A-Za-z_][\w-]*|\*):(?P<user>[A-Za-z_][\w.@-]*|\*)"
            r":(?P<value>(?:[^\s:\\]|\\[:\\])+)(?=\r?$|\\n)",
        ),
    )
]
_FAR_VALUE_MARKS = (_compile(r'alue(?:"?:|>)'), _compile(r": [|>][-+]?\r?\n"))
_SECRET_KIND = _compile(r'kind"?: *"?Secret\b')
_DATA = _compile(r'(?:data|stringData)"?: *\{? *(?=\r?\n)')
_ENTRY = _compile(rf'\r?\n{_PREFIX} +"?(?P<name>[\w.-]+)"?: +["\']?(?P<value>[^\s"\']*)[^\r\n]*')
_OTHER_KIND = _compile(r'\bkind"?: *"?(?!Secret\b)\w|---\r?\n')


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
            yield from _values(text, name, rank, gap)
    for mark, label, pattern in _PLACES:
        for match in pattern.finditer(text) if mark in text else ():
            value, rank = match["value"], Rank.VAGUE if label == "token" else Rank.PASSWORD
            setting = Setting.SURE if mark == ":" else Setting.LINE
            if value != match.groupdict().get("user") and is_secret(
                value, rank, setting, is_literal=True
            ):
                yield Found(*match.span("value"), label, is_named=True)


def lone_secret(path: str, text: str) -> tuple[str, str] | None:
    """The name and the value, if a file such as `master.key` holds a secret and nothing else."""
    folder, _, name = path.rpartition("/")
    value = text.strip(" \r\n")
    rank = rank_of(name.removesuffix(".txt"))
    rank = Rank.PASSWORD if folder.endswith("secrets") else rank
    if rank and re.fullmatch(r"[^\s=]{8,1024}=*", value, re.ASCII):
        return (name, value) if is_secret(value, rank, Setting.SURE, is_literal=True) else None
    return None


def far_values(text: str, start: int, end: int) -> Iterator[int]:
    """The places where a value may stand on another line than its name."""
    for mark in _FAR_VALUE_MARKS:
        yield from (match.end() for match in mark.finditer(text, start, end))


def find_secret_data(text: str) -> Iterator[Found]:
    """Every value of a Kubernetes Secret, whatever its key. Its kind may come before or after."""
    if not _SECRET_KIND.search(text):
        return
    for data in _DATA.finditer(text):
        column = _column(text, data.start())
        entries, position = [], data.end()
        while (entry := _ENTRY.match(text, position)) and _column(
            text, entry.start("name")
        ) > column + 1:
            entries.append(entry)
            position = entry.end()
        before = _OTHER_KIND.split(text[max(data.start() - 2000, 0) : data.start()])[-1]
        after = re.split(r"---\r?\n|apiVersion", text[position : position + 200])[0]
        is_after = _SECRET_KIND.search(after)
        if is_after or (_SECRET_KIND.search(before) and "kind" not in after):
            for entry in entries:
                if is_secret(entry["value"], Rank.PASSWORD, Setting.SURE, is_literal=True):
                    yield Found(*entry.span("value"), entry["name"], is_named=True)


@lru_cache(maxsize=1024)
def _without_prefix(name: str) -> str:
    return _BEFORE_NAME.sub("", name)


def _may_be_a_value(gap: re.Match[str], name: str, rank: Rank) -> bool:
    """Most names stand in prose or in code, and this rules them out at a tenth of the cost."""
    if gap.lastgroup == "_space" and not (name.isupper() or name in ("password", *_DIRECTIVES)):
        return bool(_WORD_WITH_DIGIT.match(gap.string, gap.end()) or rank == Rank.PASSWORD)
    is_block = gap.lastgroup in ("_block", "_pair")
    return rank > Rank.VAGUE or is_block or bool(_LONG_VALUE.match(gap.string, gap.end()))


def _values(text: str, name: str, rank: Rank, gap: re.Match[str]) -> Iterator[Found]:
    form, start = gap.lastgroup, gap.end()
    label = "password" if " " in name else name
    if form == "_block" or (form == "_pair" and text.startswith(("|", ">"), start)):
        yield from _block_lines(text, label, rank, gap)
        return
    name_start = gap.start() - len(name)
    above = before = text[max(name_start - _LOOK_BACK, 0) : name_start]
    for line_end in ("\n", "\r", "\0", "\\n"):
        before = before.rpartition(line_end)[2]
    if form in _OPENINGS and not _OPENINGS[form].search(before):
        return
    line = _LINE_START.fullmatch(before)
    quoted = _QUOTED.match(text, start)
    if form == "_element":
        found = _ELEMENT_TEXT.match(text, start)
        start, end = found.span() if found else (start, start)
    elif quoted:
        start, end = quoted.span("value")
    else:
        end = start
    if scheme := _SCHEME.match(text, start):
        start, rank = scheme.end(), Rank.KEY
    elif name.lower().endswith("cookie") and (cookie := _COOKIE_NAME.match(text, start)):
        start = cookie.end()
    if not quoted and form != "_element":
        end = _bare_end(text, start, name, before[-1:], bool(line), form)
    after = quoted.end() if quoted else end
    ends_line = _LINE_END.match(text, after) if line else None
    is_variable = name.isupper() and gap[0] == "=" and not text.startswith((",", ")"), after)
    is_literal, setting = bool(quoted), Setting.INLINE
    if form in ("_pair", "_element", "_default") or is_variable:
        # In code, `value: x` and `value = x` are expressions.
        is_literal = form != "_pair" or bool(quoted)
        setting = Setting.SURE
    elif form == "_space":
        is_netrc = name == "password" and _NETRC.search(above)
        if is_netrc or name in _DIRECTIVES or (line and line["word"] and name.isupper()):
            is_literal, setting = True, Setting.SURE
        elif before.endswith("--") or (quoted and quoted["quote"] != "`" and name.isupper()):
            is_literal = True
        elif name.lower() == "bearer" or ends_line:
            rank = Rank.VAGUE
        else:
            return
    elif gap[0] == ":" and not quoted:
        # Without a space after it, the colon is seldom an assignment.
        rank = Rank.VAGUE
    elif line and ends_line and form == "_sign":
        is_listed = ends_line[0].startswith((",", ";"))
        # A diff puts one space before the lines that stay.
        is_indented_code = gap["sign"] != ":" and line["indent"] not in ("", " ")
        if quoted or not (is_listed or is_indented_code):
            is_sure = not quoted and gap["sign"] == ":" and name.isupper()
            setting = Setting.SURE if is_sure else Setting.LINE
    else:
        is_literal |= before.endswith((";", "?", "&", "--"))
    value = text[start:end]
    if KEY_MARK not in value and is_secret(value, rank, setting, is_literal=is_literal):
        yield Found(start, end, label, is_named=True)


def _bare_end(
    text: str, start: int, name: str, opener: str, starts_line: bool, form: str | None
) -> int:
    if (
        starts_line
        and (phrase := _PHRASE.match(text, start))
        and _LINE_END.match(text, phrase.end())
    ):
        return phrase.end()
    if not (word := _BARE.match(text, start)):
        return start
    if form == "_default":
        ends = r"\}"
    elif opener in _ENDS and not text.startswith(opener, text.rfind(name, 0, start) + len(name)):
        ends = _ENDS[opener]
    elif starts_line:
        # In code, a comma or a semicolon follows a name or a call.
        ends = r"(?<=[\w)\]])[,;]$" + ("" if name.isupper() else r"|;[\w ]{3,}=")
    else:
        ends = _ENDS_VARIABLE if name.isupper() or form == "_space" else _ENDS_ARGUMENT
    cut = re.search(ends, word[0])
    return start + cut.start() if cut else word.end()


def _block_lines(text: str, label: str, rank: Rank, gap: re.Match[str]) -> Iterator[Found]:
    """The lines of a YAML block, which are deeper than its key."""
    column = _column(text, gap.end())
    column = len(re.split(r"\S+: *[|>]?[-+]? *$", text[gap.end() - column : gap.end()])[0])
    position = gap.end() + len(re.split(r"[\r\n\\]", text[gap.end() : gap.end() + 4])[0])
    while (line := _BLOCK_LINE.match(text, position)) and _column(
        text, line.start("value")
    ) > column:
        if is_secret(line["value"], rank, Setting.SURE, is_literal=True):
            yield Found(*line.span("value"), label, is_named=True)
        position = line.end()


def _column(text: str, position: int) -> int:
    low = max(position - _LOOK_BACK, 0)
    return position - max(text.rfind("\n", low, position) + 1, low)
