"""The findings of a linter, a compiler or a type checker, and ever shorter ways to list them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from muxdesk.system1.kinds.forms import TASK_PREFIX
from muxdesk.system1.layout import fitting_lines, join_pieces
from muxdesk.system1.rows import CUT_BEFORE, Row

_PATH = r"[^\s:(]+\.\w+"
_SEVERITY = r"(?i:fatal\ error|error|warning|warn|note|info)"
_RULE = r"[A-Z]{1,5}\d{2,5}"
_HEAD = re.compile(
    rf"""(?:\[(?P<level>ERROR|WARNING)\]\ |(?P<letter>[ew]):\ (?:file://)?|\ *)
    (?: (?P<place>(?P<path>{_PATH})
          (?: :\d+:\d+ | \(\d+,\d+\) | :\[\d+,\d+\] | :\d+(?=:\ (?:{_SEVERITY}|{_RULE})\b) ))
        (?::|\ -)?\ +(?P<message>\S.*)
      | (?P<position>\d+(?::\d+)?)\ +(?:\|\ )?(?P<listed>(?:{_SEVERITY}|[✖⚠])\ \ *\S.*)
      | (?:-->|┌─|╭─\[)\ ?(?P<arrow>(?P<target>{_PATH}):\d+:\d+) )""",
    re.VERBOSE,
)
_FILE_HEADING = re.compile(r"(?:FILE: )?([^\s:]+\.\w+)$")
_SOURCE = re.compile(r"\s*(?:>? *\d* *[|│]|\d+ +[-+] |[-+] |-{20,}$|[~^ ]*[~^][~^ -]*$)")
_UNDERLINE = re.compile(r"\s*[~^][~^ ]*$")
_ATTACHED = re.compile(r"\s|$|\d+ |help:|note:|In file included|\S+: In |\.\.\.")
_LEVEL = re.compile(rf"(?:{_SEVERITY}|[CWERF](?=:))\b|[✖⚠]", re.VERBOSE)
_RULE_NAME = re.compile(
    rf"\b({_RULE})\b|^(\w+(?:/\w+)+)|[\[(]([\w@/=:-]+)[\])]$|\S  +([\w@/-]+)$", re.ASCII
)
_PARTICULARS = re.compile(r"""[`'"‘][^`'"’]*[`'"’]|\d+""")
_MILD = ("warning", "warn", "note", "info", "w", "c", "r", "⚠")
_RARE, _MOST_STANDOUTS, _CROWD = 3, 10, 20


@dataclass
class Finding:
    path: str
    # With the line and the column, as the tool wrote them.
    place: str
    message: str
    level: str
    # The rows that name it, and all of its rows.
    heads: list[Row]
    rows: list[Row]

    @property
    def is_error(self) -> bool:
        return self.level not in _MILD

    @cached_property
    def rule(self) -> str:
        """Its code or name, or else its message without the particulars."""
        if named := _RULE_NAME.search(self.message):
            return named[named.lastindex or 0]
        return _PARTICULARS.sub("…", self.message)[:80]

    @property
    def line(self) -> str:
        head = self.heads[0].text
        return head if self.place in head else f"{self.place}: {self.message}"


def parse_findings(rows: Sequence[Row]) -> list[Finding]:
    findings: list[Finding] = []
    current: Finding | None = None
    path, above = "", ""
    for at, row in enumerate(rows):
        text = _bare(row)
        head = None if row.flags & CUT_BEFORE else _HEAD.match(text)
        found = _finding(head, row, path) if head else None
        if head and head["arrow"] and at:
            # The line above an arrow is the message.
            heads = [rows[at - 1], row]
            if current and current.rows[-1] is heads[0]:
                current.rows.pop()
            found = Finding(head["target"], head["arrow"], above, _level(above), heads, [*heads])
        if found and _explains(found):
            found, text = None, ""
        if found:
            findings.append(current := found)
        elif heading := _FILE_HEADING.match(text):
            path, current = heading[1], None
        elif current and (row.flags & CUT_BEFORE or _ATTACHED.match(text) or _is_source(rows, at)):
            current.rows.append(row)
        else:
            current = None
        above = text
    return findings


def _finding(head: re.Match[str], row: Row, path: str) -> Finding | None:
    if head["place"]:
        level = (head["level"] or head["letter"] or _level(head["message"])).lower()
        return Finding(head["path"], head["place"], head["message"], level, [row], [row])
    if head["position"] and path:
        place, message = f"{path}:{head['position']}", head["listed"]
        return Finding(path, place, message, _level(message), [row], [row])
    return None


def _explains(found: Finding) -> bool:
    """A compiler's note belongs to the finding beside it. A checker's own note names a rule."""
    is_note = found.level == "note" or found.message.startswith("required ")
    return is_note and not re.search(r"\[[a-z-]+\]$", found.message)


def _level(message: str) -> str:
    if found := _LEVEL.match(message):
        return found[0].lower()
    # A compiler's flag is not translated.
    return "warning" if "[-W" in message and "[-Werror" not in message else ""


def _bare(row: Row) -> str:
    prefix = TASK_PREFIX.match(row.text)
    return row.text[prefix.end() :] if prefix else row.text


def _is_source(rows: Sequence[Row], at: int) -> bool:
    underlined = at + 1 < len(rows) and _UNDERLINE.match(_bare(rows[at + 1]))
    return bool(underlined or _SOURCE.match(_bare(rows[at])))


@dataclass
class Listing:
    """One way to tell the findings."""

    # What was given up, to follow "with".
    loss: str
    lines: list[str]
    # The rows whose words it holds.
    rows: list[Row]


class CheckerOutput:
    """All that a checker printed."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self.findings = parse_findings(rows)
        self._rules = Counter(each.rule for each in self.findings)
        last = self.findings[-1].rows[-1].index if self.findings else 0
        self._closing = [row for row in rows if row.index > last and row.text.strip()][-6:]

    @property
    def is_one_message(self) -> bool:
        messages = Counter(each.message for each in self.findings)
        return max(messages.values(), default=0) >= max(_CROWD, 0.8 * len(self.findings))

    def standouts(self) -> list[str]:
        """The few findings that a crowd of others would bury, and the closing lines."""
        rare = [each for each in self.findings if self._rules[each.rule] <= _RARE]
        errors = [each for each in self.findings if each.is_error]
        for few in (errors, rare):
            if 0 < len(few) <= min(_MOST_STANDOUTS, len(self.findings) // _CROWD):
                title = f"[First, the {len(few)} of {len(self.findings)} findings that stand out:]"
                ending = [row.text for row in self._closing]
                return [title, *(each.line for each in few), *ending, "[All findings:]"]
        return []

    def listings(self) -> Iterator[Listing]:
        """Each names every finding, in less room than the one before."""
        yield self._without_source()
        lines = [each.line for each in self.findings]
        yield self._with_heads("one line each", lines)
        places = defaultdict(list)
        for each in self.findings:
            places[each.message].append(each.place)
        lines = [f"{message}\n  at {' '.join(found)}" for message, found in places.items()]
        yield self._with_heads("each message once, and its places", lines)

    def counts(self, budget: int) -> Listing:
        """By rule with an example of each, rarest first, and by file."""
        examples = {each.rule: each for each in reversed(self.findings)}
        by_rule = sorted(examples.values(), key=lambda e: (not e.is_error, self._rules[e.rule]))
        rules = [f"{self._rules[each.rule]} of {each.rule}, first {each.line}" for each in by_rule]
        paths = Counter(each.path for each in self.findings)
        files = [f"{count} in {path}" for path, count in paths.most_common()]
        closing = fitting_lines([row.text for row in self._closing], budget // 16, "lines")
        rules = fitting_lines(rules, budget * 3 // 8, "rules")
        lines = [*rules, *fitting_lines(files, budget * 3 // 8, "files"), *closing]
        heads = [row for each in by_rule[: len(rules)] for row in each.heads]
        return Listing("only counts by rule and file", lines, [*heads, *self._closing])

    def _without_source(self) -> Listing:
        details = {row.index for each in self.findings for row in each.rows[len(each.heads) :]}
        rows = [
            row
            for at, row in enumerate(self._rows)
            if row.index not in details or (_bare(row).strip() and not _is_source(self._rows, at))
        ]
        return Listing("no quoted source", [text for _, text in join_pieces(rows)], rows)

    def _with_heads(self, loss: str, lines: list[str]) -> Listing:
        rows = [row for each in self.findings for row in each.heads]
        return Listing(loss, [*lines, *(row.text for row in self._closing)], rows + self._closing)
