"""Finds `path:line` in text, also as Python, MSBuild and GitHub write it."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

_REFERENCE = re.compile(
    r"""File\ "(?P<quoted>[^"<\n]{1,500})",\ line\ (?P<quoted_line>\d{1,9})
    | (?: (?<![\w/.~@+\[\]-]) | (?<=[\s(]\[) | (?<=^\[) )
      (?:file://)? (?P<path> [\w/.~@] [\w/.~@+\[\]-]{0,500} )
      (?: (?::|\#L) (?P<line>\d{1,9}) (?::(?P<column>\d{1,9}))? (?!\w)
        | \( (?P<bracketed_line>\d{1,9}) , \ ? (?P<bracketed_column>\d{1,9}) \) )""",
    re.VERBOSE,
)
# Most text has none, and this is far quicker to look for.
_LINE_NUMBER = re.compile(r"(?::|#L|line |\()\d")
_FILE_NAME = re.compile(r".*\.[^\W\d]\w*|[A-Z]\w*file|README|LICENSE")
# With a port, these look like a file and a line.
_HOST = re.compile(r"[^/]*\.(?:com|org|net|io|dev|app|ai|edu|gov|local|internal)|//.*|[^/]*@[^/]*")


class FileLine(NamedTuple):
    path: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(each) for each in self if each is not None)


def file_lines(text: str) -> Iterator[tuple[int, int, FileLine]]:
    """Each with its start and end in the text."""
    for match in _REFERENCE.finditer(text) if _LINE_NUMBER.search(text) else ():
        path = match["quoted"] or match["path"]
        line = match["quoted_line"] or match["line"] or match["bracketed_line"]
        column = match["column"] or match["bracketed_column"]
        if match["quoted"] or _is_file(path, called=match["bracketed_line"] is not None):
            yield *match.span(), FileLine(path, int(line), int(column) if column else None)


def file_line_at(text: str, offset: int) -> FileLine | None:
    start = text.rfind("\n", 0, offset) + 1
    line = text[start : offset + 600].partition("\n")[0]
    return next((found for a, b, found in file_lines(line) if a <= offset - start <= b), None)


def parse_file_line(target: str) -> FileLine | None:
    """The reverse of `str`, for a text that is one reference. Its path may hold spaces."""
    match = re.fullmatch(r"(?:file://)?([^:#]+)(?::|#L)(\d{1,9})(?::(\d{1,9}))?(?:-L?\d+)?", target)
    if match is None or not _is_file(match[1]):
        return None
    return FileLine(match[1], int(match[2]), int(match[3]) if match[3] else None)


def linked_file(target: str) -> FileLine | None:
    """What a Markdown link names, if that is a file: with a line, or without."""
    if place := parse_file_line(target):
        return place
    path = re.split("[?#]", target.removeprefix("file://"))[0]
    is_address = re.match(r"[\w+.-]+:|//|www\.", path) or _HOST.fullmatch(path.partition("/")[0])
    return FileLine(unquote(path)) if path and not is_address and _is_file(path) else None


def _is_file(path: str, *, called: bool = False) -> bool:
    folder, _, name = path.rpartition("/")
    if called:
        # Or `grid.get(1, 2)` would be one.
        return name.endswith((".ts", ".tsx", ".cs", ".fs", ".vb", ".c", ".cpp", ".h"))
    is_named = _FILE_NAME.fullmatch(name) or (folder and name[:1].isalpha())
    return bool(is_named) and not _HOST.fullmatch(path)
