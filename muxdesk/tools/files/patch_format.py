"""Reads a patch in Codex's format: sections for files, with hunks that have no line numbers."""

import re
from typing import Literal

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.tools.arguments import quote

BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADER = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to):[ \t]*(.*?)\s*")
# As in a unified diff. They are often miscounted, so they decide nothing.
_NUMBERS = re.compile(r"@@ -\d+(,\d+)? \+\d+(,\d+)? @@.*")
_FORM = (
    f"A patch is `{BEGIN}`, then sections that start with `*** Add File: PATH`, "
    f"`*** Delete File: PATH` or `*** Update File: PATH`, then `{_END}`."
)


@record
class Hunk:
    # Lines above it, such as those that start its class and its method.
    anchors: tuple[str, ...]
    # Each with its mark: a space, `-` or `+`.
    lines: tuple[tuple[str, str], ...]
    at_end: bool = False


@record
class Section:
    action: Literal["add", "delete", "update"]
    path: str
    text: str = ""
    hunks: tuple[Hunk, ...] = ()
    move_to: str = ""


def parse_patch(patch: str) -> list[Section]:
    lines = patch.replace("\r\n", "\n").strip().split("\n")
    if lines[0].strip() != BEGIN:
        raise MuxdeskError(f"The patch starts with {quote(lines[0])}. {_FORM}")
    if lines[-1].strip() != _END:
        raise MuxdeskError(f"The patch does not end with `{_END}`. If it was cut off, send less.")
    groups: list[tuple[str, str, list[str]]] = []
    for line in lines[1:-1]:
        if header := _HEADER.fullmatch(line):
            groups.append((header[1], header[2], []))
        elif line.rstrip() in (BEGIN, _END):
            continue
        elif groups:
            groups[-1][2].append(line)
        elif line.strip():
            raise MuxdeskError(f"The line {quote(line)} is in no section. {_FORM}")
    sections: list[Section] = []
    for kind, path, body in groups:
        while body and not body[-1]:
            body.pop()
        sections.append(_section(kind, path, body, sections))
    if not sections:
        raise MuxdeskError(f"The patch is empty. {_FORM}")
    for each in sections:
        if each.action == "update" and not (each.hunks or each.move_to):
            raise MuxdeskError(f"The section for {each.path} has no hunk.")
    return sections


def below(folder: str, patch: str) -> str:
    """The same patch for a working folder that `folder` is relative to."""

    def moved(line: str) -> str:
        header = _HEADER.fullmatch(line)
        if not header or header[2].startswith(("/", "~")):
            return line
        return f"*** {header[1]}: {folder.rstrip('/')}/{header[2]}"

    return "\n".join(map(moved, patch.split("\n"))) if folder not in ("", ".") else patch


def _section(kind: str, path: str, body: list[str], earlier: list[Section]) -> Section:
    if kind == "Add File":
        body = [line for line in body if line.rstrip() != _END_OF_FILE]
        if stray := next((line for line in body if line[:1] not in "+"), None):
            raise MuxdeskError(f"In {path}, a new file, {quote(stray)} must start with `+`.")
        return Section("add", path, "".join(f"{line[1:]}\n" for line in body))
    if kind == "Delete File":
        if body:
            raise MuxdeskError(f"`*** Delete File: {path}` takes no lines. It deletes all of it.")
        return Section("delete", path)
    if kind == "Update File":
        return Section("update", path, hunks=_hunks(path, body))
    if not (path and earlier) or earlier[-1] != Section("update", earlier[-1].path):
        raise MuxdeskError("`*** Move to: PATH` must come right after `*** Update File: PATH`.")
    source = earlier.pop().path
    return Section("update", source, hunks=_hunks(source, body), move_to=path)


def _hunks(path: str, body: list[str]) -> tuple[Hunk, ...]:
    hunks: list[Hunk] = []
    anchors: list[str] = []
    lines: list[str] = []

    def close(*, at_end: bool = False) -> None:
        # An empty line between hunks is layout. Within one, it is context that lost its space.
        while lines and not lines[-1]:
            lines.pop()
        if lines:
            marked = tuple((line[:1] or " ", line[1:]) for line in lines)
            hunks.append(Hunk(tuple(anchors), marked, at_end))
            anchors.clear()
            lines.clear()

    for line in body:
        if line.startswith("@@"):
            close()
            anchor = "" if _NUMBERS.fullmatch(line) else line[2:].removesuffix(" @@")
            anchors += [anchor.removeprefix(" ")] * bool(anchor.strip())
        elif line.rstrip() == _END_OF_FILE:
            close(at_end=True)
        elif line[:1] in " +-":
            lines.append(line)
        elif line != "\\ No newline at end of file":
            raise MuxdeskError(
                f"In {path}, the line {quote(line)} must start with a space, `-`, `+` or `@@`."
            )
    close()
    return tuple(hunks)
