"""The `file_read` tool."""

import asyncio
import difflib
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.requests import ToolSpec
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.files.access import PATH_PARAMETER, shown_path
from muxdesk.tools.files.ledger import FileLedger
from muxdesk.tools.files.lines import split_lines
from muxdesk.tools.files.replacement import numbered
from muxdesk.tools.files.text import TextFile
from muxdesk.tools.images import checked_image, image_type
from muxdesk.tools.needs import Need, ReadFile
from muxdesk.tools.tool import CallContext, Display
from muxdesk.workplace.disk import read_file, resolve

MAX_PAGE_LINES = 2000


class FileRead(BuiltinTool):
    effect = "reads"
    display = Display("file-text", "Read", "path")
    spec = ToolSpec(
        "file_read",
        "Read a text file as numbered lines (`N| text`), a page at a time, or look at a PNG, "
        "JPEG, GIF or WebP image.",
        {
            "type": "object",
            "properties": {
                "path": PATH_PARAMETER,
                "start_line": {"type": "integer", "description": "From 1. Default: the first."},
                "end_line": {"type": "integer", "description": "Inclusive. Default: the last."},
            },
            "required": ["path"],
        },
    )

    async def needs(
        self, arguments: Mapping[str, Any], context: CallContext
    ) -> AsyncIterator[Need]:
        yield ReadFile(resolve(arguments["path"], context.folder))

    async def run(self, arguments: Mapping[str, Any], context: CallContext) -> ToolResult:
        return await asyncio.to_thread(_read, context.allowed(ReadFile).path, arguments, context)


def missing(path: Path, context: CallContext) -> MuxdeskError:
    hint = ""
    if path.is_relative_to(os.path.realpath(context.folder)):
        with suppress(OSError):
            if close := difflib.get_close_matches(path.name, os.listdir(path.parent)[:5000]):
                hint = f" Similar names there: {', '.join(close)}."
    return MuxdeskError(f"There is no file {path}.{hint}")


def _read(path: Path, arguments: Mapping[str, Any], context: CallContext) -> ToolResult:
    data = read_file(path)
    if data is None:
        raise missing(path, context)
    if image_type(data):
        image, description = checked_image(data, shown_path(path, context.folder))
        return replace(context.result(description), images=(image,))
    # Before it is cut: a page may start inside a private key, and a long line end inside a token.
    lines = split_lines(masker_for(context.settings).mask(TextFile.decode(path, data).text))
    first = max(int(arguments.get("start_line") or 1), 1)
    last = int(arguments.get("end_line") or 0)
    page = _page(
        lines, first, last if last > 0 else len(lines), context.settings.output.asked_bytes
    )
    FileLedger(context.home, context.session.id).mark_seen(path, data)
    return context.result(page)


def _page(lines: list[str], first: int, last: int, budget: int) -> str:
    if not lines:
        return "[The file is empty.]"
    if first > len(lines):
        raise MuxdeskError(f"start_line is {first}, but the file ends at line {len(lines)}.")
    if last < first:
        raise MuxdeskError(f"end_line ({last}) is before start_line ({first}).")
    shown: list[str] = []
    for number, line in enumerate(lines[first - 1 : min(last, first - 1 + MAX_PAGE_LINES)], first):
        row = numbered(number, line.removesuffix("\n"))
        budget -= len(row.encode()) + 1
        if budget < 0 and shown:
            break
        shown.append(row)
    end = first + len(shown) - 1
    if end < len(lines):
        shown.append(f"[Lines {first}-{end} of {len(lines)}. For more, use start_line={end + 1}.]")
    return "\n".join(shown)
