"""Finds the credentials that have no name, and whose place alone tells what they are."""

import re
from collections.abc import Iterator

from muxdesk.base.secrets.assignments import PREFIX
from muxdesk.base.secrets.literals import Rank, Setting, is_secret, rank_of
from muxdesk.base.secrets.shapes import Found

# Each with a text that it needs, which is far quicker to look for.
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
        ("curl", "password", r" (?:-u|--user) ?[\"']?(?P<user>[\w.@-]+):(?P<value>[^\s\"'\\]+)"),
        ("mysql", "password", r"mysql\w* [^\n|;]{0,200}?(?<= )-p[\"']?(?P<value>[^\s\"'\\]+)"),
        ("redis-cli", "password", r"redis-cli[^\n|;]{0,200}? -a [\"']?(?P<value>[^\s\"'\\]+)"),
        ("hook", "token", r"hooks?\b[\w./-]{0,100}/(?P<value>\w{20,})(?![\w./-])"),
        ("sshpass", "password", r"sshpass -p ?[\"']?(?P<value>[^\s\"'\\]+)"),
        # `.pgpass`: host, port, database, user and password.
        (
            ":",
            "password",
            r":(?:[1-9]\d{3,4}|\*):(?:[A-Za-z_][\w-]*|\*):(?P<user>[A-Za-z_][\w.@-]*|\*)"
            r":(?P<value>(?:[^\s:\\]|\\[:\\])+)(?=\r?$|\\n)",
        ),
    )
]
_SECRET_KIND = re.compile(r'kind"?: *"?Secret\b')
_OTHER_KIND = re.compile(r'\bkind"?: *"?(?!Secret\b)\w|---\r?\n')
_DATA = re.compile(r'(?:data(?<!metadata)|stringData)"?: *\{? *(?=\r?\n)')
_ENTRY = re.compile(
    rf'\r?\n{PREFIX} +"?(?P<name>[\w.-]+)"?: +["\']?(?P<value>[^\s"\']*)[^\r\n]*', re.ASCII
)
_MAX_COLUMN = 200


def find_placed(text: str) -> Iterator[Found]:
    for mark, label, pattern in _PLACES:
        rank = Rank.VAGUE if label == "token" else Rank.PASSWORD
        setting = Setting.SURE if mark == ":" else Setting.LINE
        for match in pattern.finditer(text) if mark in text else ():
            is_user = match["value"] == match.groupdict().get("user")
            if not is_user and is_secret(match["value"], rank, setting, is_literal=True):
                yield Found(*match.span("value"), label, is_named=True)


def find_secret_data(text: str) -> Iterator[Found]:
    """Every value of a Kubernetes Secret, whatever its key. Its kind may come before or after."""
    for data in _DATA.finditer(text) if _SECRET_KIND.search(text) else ():
        # A line number before it may grow by a digit.
        deeper = _column(text, data.start()) + 2
        entries, end = [], data.end()
        while (entry := _ENTRY.match(text, end)) and _column(text, entry.start("name")) >= deeper:
            entries.append(entry)
            end = entry.end()
        before = _OTHER_KIND.split(text[max(data.start() - 2000, 0) : data.start()])[-1]
        after = re.split(r"---\r?\n|apiVersion", text[end : end + 200])[0]
        if _SECRET_KIND.search(after) or (_SECRET_KIND.search(before) and "kind" not in after):
            for entry in entries:
                if is_secret(entry["value"], Rank.PASSWORD, Setting.SURE, is_literal=True):
                    yield Found(*entry.span("value"), entry["name"], is_named=True)


def lone_secret(path: str, text: str) -> tuple[str, str] | None:
    """The name and the value, if a file such as `master.key` holds a secret and nothing else."""
    folder, _, name = path.rpartition("/")
    value = text.strip(" \r\n")
    rank = Rank.PASSWORD if folder.endswith("secrets") else rank_of(name.removesuffix(".txt"))
    if rank and re.fullmatch(r"[^\s=]{8,1024}=*", value, re.ASCII):
        return (name, value) if is_secret(value, rank, Setting.SURE, is_literal=True) else None
    return None


def _column(text: str, position: int) -> int:
    low = max(position - _MAX_COLUMN, 0)
    return position - max(text.rfind("\n", low, position) + 1, low)
