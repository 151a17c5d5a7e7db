"""The `web_fetch` tool."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, detect_encoding, looks_binary
from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.conversation.image_headers import image_type
from muxdesk.conversation.parts import Image, ToolResult
from muxdesk.conversation.pdf import is_pdf, opened_pdf
from muxdesk.logs.reader import write_log
from muxdesk.providers.loading import load
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.aliases import Aliases, Arguments
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.log_page import PageRequest
from muxdesk.tools.commands.read_log import page_of_log
from muxdesk.tools.images import checked_image
from muxdesk.tools.needs import FetchPage, Need
from muxdesk.tools.tool import CallContext

if TYPE_CHECKING:
    from muxdesk.tools.web.download import Download

_MAX_SCANS = 4
_HTML = ("text/html", "application/xhtml+xml")


def _prompt(value: Any, given: Arguments) -> Arguments:
    """The model gets the page itself. Gemini CLI has its address only in the prompt."""
    if "url" in given:
        return {}
    found = {each.rstrip(".,;:!?") for each in re.findall(r"""https?://[^\s<>"`]+""", str(value))}
    if len(found) != 1:
        raise MuxdeskError("Give one address as `url`, and call again for each other one.")
    return {"url": found.pop()}


class WebFetch(BuiltinTool):
    effect = "network"
    name = "web_fetch"
    description = "Read a web page as Markdown."
    aliases = Aliases(("fetch",), {"prompt": _prompt}, ignored=("format", "timeout"))

    @record
    class Arguments:
        url: Annotated[str, "http or https."]

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        await load("muxdesk.tools.web.download")
        from muxdesk.tools.web.download import first_step

        yield first_step(arguments.url)

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        from muxdesk.tools.web.download import download

        found = await download(context.allowed(FetchPage), context.allow)
        if image_type(found.body):
            image, description = await asyncio.to_thread(checked_image, found.body, found.url)
            return replace(context.result(description), images=(image,))
        log_id = new_id("log")
        path = context.home.log_path(context.session.id, log_id)
        text, scans = await asyncio.to_thread(_content_of, found)
        await asyncio.to_thread(write_log, path, text)
        budget, masker = context.settings.output.asked_bytes, masker_for(context.settings)
        request = PageRequest(1, None, 0, None, budget, masker)
        result = await page_of_log(self.kit.logs, path, request, context)
        heading = f"HTTP {found.status} from {found.url}, saved as {log_id} for read_log."
        return replace(
            result,
            content=f"{heading}\n{result.content}",
            status="ok" if found.status < 400 else "error",
            log_id=log_id,
            images=scans,
        )


def _content_of(found: "Download") -> tuple[str, tuple[Image, ...]]:
    """Its text, and of a PDF the first pages that only a picture can show."""
    if not is_pdf(found.body):
        return _text_of(found), ()
    with opened_pdf(found.url, found.body) as pdf:
        text, scanned = pdf.text(1, pdf.page_count), pdf.scanned_pages(1, pdf.page_count)
        if shown := scanned[:_MAX_SCANS]:
            rest = len(scanned) - len(shown)
            more = f". For {rest} more scanned pages, download it and use file_read" * bool(rest)
            text = f"[As pictures: pages {', '.join(map(str, shown))}{more}.]\n{text}"
        return text, tuple(map(pdf.scan, shown))


def _text_of(found: "Download") -> str:
    text = _decoded(found)
    if looks_binary(text):
        raise MuxdeskError(
            f"{found.url} is {found.media_type or 'binary'} ({len(found.body):,} bytes), not text. "
            "Download it with a command."
        )
    starts_as_html = text.lstrip()[:14].lower().startswith(("<!doctype html", "<html"))
    if found.media_type in _HTML or (not found.media_type and starts_as_html):
        from muxdesk.tools.web.page import as_markdown

        return as_markdown(text, found.url)
    return text


def _decoded(found: "Download") -> str:
    from bs4.dammit import EncodingDetector

    is_html = found.media_type in _HTML
    charset = found.charset or EncodingDetector.find_declared_encoding(found.body, is_html)
    # Servers name Latin-1 by default, also for UTF-8. Browsers read it as Windows-1252.
    if charset == "iso-8859-1":
        charset = "cp1252" if detect_encoding(found.body).is_guess else None
    if charset and charset not in ("utf-8", "us-ascii"):
        with suppress(LookupError, ValueError):
            return found.body.decode(charset)
    return decode_text(found.body)
