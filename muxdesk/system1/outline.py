"""What stands for the part of a large output that is not sent: its files, or its shape."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from muxdesk.base.terminal import decode_line, render_line
from muxdesk.system1.kinds.forms import DIFF_START
from muxdesk.system1.layout import fitting_lines
from muxdesk.system1.rows import Block, read_blocks
from muxdesk.system1.stretch import Stretch

# Beyond these, counting would take seconds, and parsing too much memory.
_MOST_INDEXED_BYTES, _MOST_JSON_BYTES = 32 << 20, 4 << 20
_JSON_START_BYTES = 1 << 20
_FILE = re.compile(rb"\n(?:diff --git \S+ (?:b/)?|--- .*\n\+\+\+ (?:b/)?)([^\t\n]+)")
_MATCH = re.compile(rb"\n([^\s:][^\n:]{0,200}?)(?:(-)\d+-|:)")
_PATHLIKE = re.compile(rb"\S*[/.]\S*[A-Za-z]\S*|\S+/.*\.\w+|[A-Z]\w+")
_MOST_KEYS, _MOST_DEPTH, _MOST_VALUES, _SHORT_VALUE = 40, 5, 4, 200


def file_index(stretch: Stretch, budget: int) -> list[str]:
    """Each file of a diff or a search, with its count. Nothing for other output."""
    if stretch.size > _MOST_INDEXED_BYTES:
        return []
    sample = stretch.sample
    if any(DIFF_START.match(row.text) for row in sample):
        what, entries = "Files in the diff", list(_changed_files(stretch.blocks()))
    elif not any(_matched_files(read_blocks(["\n".join(row.text for row in sample).encode()]))):
        return []
    else:
        what, entries = "Matches by file", list(_matched_files(stretch.blocks()))
    if len(fitting_lines(entries, budget, "files")) < len(entries):
        what, entries = _without_common_folder(what, entries)
    return [f"[{what}:]", *fitting_lines(entries, budget, "files")] if entries else []


def _without_common_folder(what: str, entries: list[str]) -> tuple[str, list[str]]:
    folder = entries[0].rpartition("/")[0]
    while folder and not all(entry.startswith(f"{folder}/") for entry in entries):
        folder = folder.rpartition("/")[0]
    if not folder:
        return what, entries
    return f"{what}, under {folder}", [entry.removeprefix(f"{folder}/") for entry in entries]


def _changed_files(blocks: Iterable[Block]) -> Iterator[str]:
    starts: dict[bytes, int] = {}
    added: Counter[bytes] = Counter()
    removed: Counter[bytes] = Counter()
    name = b""
    for block in blocks:
        text, done, offset = b"\n" + block.text, 0, 0
        for found in (*_FILE.finditer(text), None):
            end = found.start() if found else len(text)
            added[name] += text.count(b"\n+", done, end) - text.count(b"\n+++ ", done, end)
            removed[name] += text.count(b"\n-", done, end) - text.count(b"\n--- ", done, end)
            offset, done = offset + text.count(b"\n", done, end), end
            if found and found[1] != b"/dev/null":
                starts.setdefault(name := found[1], block.numbers[offset])
    for name, line in starts.items():
        yield f"{_text(name)} +{added[name]} -{removed[name]}, from line {line}"


def _matched_files(blocks: Iterable[Block]) -> Iterator[str]:
    found: Counter[tuple[bytes, bytes]] = Counter()
    lines = 0
    for block in blocks:
        found.update(_MATCH.findall(b"\n" + block.text))
        lines += block.numbers[-1] - block.numbers[0] + 1
    paths = {key: count for key, count in found.items() if _PATHLIKE.fullmatch(key[0])}
    if sum(count for (path, _), count in paths.items() if b"." in path or b"/" in path) > lines / 2:
        yield from (f"{_text(path)} {n}" for (path, context), n in paths.items() if not context)


def _text(raw: bytes) -> str:
    return render_line(decode_line(raw))


def json_shape(stretch: Stretch, budget: int) -> tuple[list[str], int | None]:
    """The paths of a JSON value as jq writes them, with their types. Nothing if there is none.

    If the value is one line, such as the body under a reply's headers, also the bytes beside it.
    """
    if stretch.size > _MOST_JSON_BYTES:
        return _shape_of_the_start(stretch, budget)
    whole = stretch.read()
    line = max(whole.split(b"\n"), key=len)
    is_one_line = len(line) > len(whole) / 2
    try:
        value = json.loads(line if is_one_line else whole)
    except (ValueError, RecursionError):
        return [], None
    paths = fitting_lines(list(_paths("", [value], 0)), budget, "paths")
    return ["[Shape of the JSON:]", *paths], len(whole) - len(line) if is_one_line else None


def _shape_of_the_start(stretch: Stretch, budget: int) -> tuple[list[str], int | None]:
    start = stretch.read(size=_JSON_START_BYTES)
    if not re.match(rb'\s*(?:\[\s*)*[{\[]\s*["\d]', start):
        return [], None
    from pydantic_core import from_json

    try:
        value = from_json(start, allow_partial=True)
    except ValueError:
        return [], None
    # Only the first of many values, as in JSON Lines.
    if len(_compact(value)) < len(start) / 10:
        return [], None
    paths = fitting_lines(list(_paths("", [value], 0)), budget, "paths")
    is_one_line = stretch.last_line == stretch.output.first_line
    return ["[Shape of the JSON, from its first MiB:]", *paths], 0 if is_one_line else None


def _paths(path: str, values: list[Any], depth: int) -> Iterator[str]:
    """Describes all the values that one path leads to."""
    objects = [value for value in values if isinstance(value, dict)]
    arrays = [value for value in values if isinstance(value, list)]
    if len(values) == 1 and len(whole := _compact(values[0])) <= _SHORT_VALUE:
        yield f"{path or '.'}: {whole}"
    elif arrays and depth < _MOST_DEPTH:
        items = [item for array in arrays for item in array]
        yield f"{path or '.'}: {len(items)} items{' in all' * (len(arrays) > 1)}"
        yield from _paths(f"{path or '.'}[]", items, depth + 1) if items else ()
    elif objects and depth < _MOST_DEPTH:
        keys = dict.fromkeys(key for each in objects for key in each)
        if len(keys) > _MOST_KEYS:
            yield f"{path or '.'}: {len(keys)} keys, such as {_compact(next(iter(keys)))[:60]}"
            members = [value for each in objects for value in each.values()]
            yield from _paths(f"{path or '.'}[]", members, depth + 1)
            return
        for key in keys:
            name = key if key.isidentifier() else _compact(key)
            members = [each[key] for each in objects if key in each]
            yield from _paths(f"{path}.{name}", members, depth + 1)
    else:
        yield f"{path or '.'}: {_scalars(values)}"


def _scalars(values: list[Any]) -> str:
    counts = Counter(map(_compact, values))
    if len(counts) <= _MOST_VALUES and all(len(text) <= _SHORT_VALUE / 2 for text in counts):
        return ", ".join(f"{text} ×{count}" for text, count in counts.most_common())
    return f"{len(counts)} different, such as {next(iter(counts))[:60]}"


def _compact(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="replace").decode()
