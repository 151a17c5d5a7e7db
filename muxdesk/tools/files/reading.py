"""The `file_read` tool."""

import asyncio
import difflib
import os
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.lookalikes import name_unusual
from muxdesk.base.records import record
from muxdesk.conversation.image_headers import image_type
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.pdf import is_pdf, opened_pdf
from muxdesk.conversation.repair import clip_middle
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.aliases import PATHS, Aliases, Arguments, number
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.files.access import PathArgument, locate, shown_path
from muxdesk.tools.files.in_view import source_of
from muxdesk.tools.files.replacement import MAX_LINE_CHARS, numbered
from muxdesk.tools.files.seen import Sight, keep_sight, last_sight
from muxdesk.tools.files.text import EncodingArgument, TextFile
from muxdesk.tools.images import checked_image
from muxdesk.tools.needs import Need, ReadFile
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.disk import read_file
from muxdesk.workplace.lines import split_lines

MAX_PAGE_LINES = 2000
MAX_PDF_PAGES = 20


def _offset(value: Any, given: Arguments) -> Arguments:
    return {"start_line": max(number(value, "offset"), 1)}


def _limit(value: Any, given: Arguments) -> Arguments:
    first = max(number(given.get("offset") or given.get("startline") or 1, "offset"), 1)
    count = number(value, "limit")
    return {"end_line": first + count - 1} if count else {}


def _pages(value: Any, given: Arguments) -> Arguments:
    if not (found := re.fullmatch(r" *(\d{1,9})(?: *- *(\d{1,9}))? *", str(value))):
        raise MuxdeskError("Give one range of pages, as start_line and end_line.")
    return {"start_line": int(found[1]), "end_line": int(found[2] or found[1])}


class FileRead(BuiltinTool):
    effect = "reads"
    is_core = True
    name = "file_read"
    description = (
        "Read a text file as numbered lines (`N| text`), a part at a time, an image, or a PDF "
        "(the range is then in pages)."
    )
    aliases = Aliases(
        names=("read", "read_file", "view_image"),
        arguments={**PATHS, "offset": _offset, "limit": _limit, "pages": _pages},
        ignored=("detail",),
        instead_of={"read_many_files": "Call file_read for each file, all in one reply."},
    )

    @record
    class Arguments:
        path: PathArgument
        start_line: Annotated[int, "From 1. Default: the first."] = 1
        end_line: Annotated[int, "Inclusive. Default: the last."] = 0
        encoding: EncodingArgument = ""

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        yield ReadFile(locate(arguments.path, context.folder))

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        return await asyncio.to_thread(_read, context.allowed(ReadFile).path, arguments, context)


def missing(path: Path, context: CallContext) -> MuxdeskError:
    hint = ""
    if path.is_relative_to(os.path.realpath(context.folder)):
        with suppress(OSError):
            if close := difflib.get_close_matches(path.name, os.listdir(path.parent)[:5000]):
                named = ((name, name_unusual(name, path.name)) for name in close)
                names = (f"{name} (with {unusual})" if unusual else name for name, unusual in named)
                hint = f" Similar names there: {', '.join(names)}."
    return MuxdeskError(f"There is no file {path}.{hint}")


def _read(path: Path, arguments: FileRead.Arguments, context: CallContext) -> ToolResult:
    data = read_file(path)
    if data is None:
        raise missing(path, context)
    name = shown_path(path, context.folder)
    if image_type(data):
        image, description = checked_image(data, name)
        return replace(context.result(description), images=(image,))
    if is_pdf(data):
        return _read_pdf(name, data, arguments, context)
    file = TextFile.decode(path, data, arguments.encoding)
    text, masker = file.text, masker_for(context.settings)
    masker.recognise(str(path), text)
    # Before it is cut: a page may start inside a private key, and a long line end inside a token.
    text = masker.mask(text)
    lines = [line.removesuffix("\n") for line in split_lines(text)]
    if not lines:
        return context.result("[The file is empty.]")
    wanted = _range(arguments, len(lines), "line")[:MAX_PAGE_LINES]
    shown = _that_fit((numbered(number, lines[number - 1]) for number in wanted), context)
    wanted = wanted[: len(shown)]
    whole = (number - 1 for number in wanted if len(lines[number - 1]) <= MAX_LINE_CHARS)
    sight = Sight.of(data, last_sight(path, context))
    keep_sight(path, sight.with_lines(whole, source_of(context)), context)
    guess = file.guess and f"\n[{file.guess} If it looks wrong, pass another as `encoding`.]"
    return context.result("\n".join(shown) + _footer("Lines", wanted, len(lines)) + guess)


def _read_pdf(
    name: str, data: bytes, arguments: FileRead.Arguments, context: CallContext
) -> ToolResult:
    with opened_pdf(name, data) as pdf:
        wanted = _range(arguments, pdf.page_count, "page")[:MAX_PDF_PAGES]
        wanted = wanted[: len(_that_fit((pdf.text(page, page) for page in wanted), context))]
        document, total = pdf.part(wanted[0], wanted[-1]), pdf.page_count
    text = masker_for(context.settings).mask(document.text)
    content = f"{name}: a PDF, pages {wanted[0]}-{wanted[-1]} of {total}.\n"
    content += clip_middle(text, context.settings.output.asked_bytes)
    result = context.result(content + _footer("Pages", wanted, total))
    # A PDF cannot be masked, so with a secret in it only its text goes.
    if text == document.text:
        return replace(result, document=document)
    return replace(result, images=document.pdf.scans if document.pdf else ())


def _range(arguments: FileRead.Arguments, total: int, unit: str) -> range:
    first, last = max(arguments.start_line, 1), arguments.end_line
    if first > total:
        raise MuxdeskError(f"start_line is {first}, but the file ends at {unit} {total}.")
    if 0 < last < first:
        raise MuxdeskError(f"end_line ({last}) is before start_line ({first}).")
    return range(first, min(last, total) + 1 if last > 0 else total + 1)


def _that_fit(pieces: Iterable[str], context: CallContext) -> list[str]:
    """At least one."""
    shown: list[str] = []
    budget = context.settings.output.asked_bytes
    for piece in pieces:
        budget -= len(piece.encode()) + 2
        if budget < 0 and shown:
            break
        shown.append(piece)
    return shown


def _footer(units: str, shown: range, total: int) -> str:
    if shown[-1] == total:
        return ""
    return f"\n[{units} {shown[0]}-{shown[-1]} of {total}. For more, use start_line={shown.stop}.]"
