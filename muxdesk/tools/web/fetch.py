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
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.pdf import is_pdf, opened_pdf
from muxdesk.logs.reader import write_log
from muxdesk.providers.loading import load
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.aliases import Aliases, Arguments
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.log_page import PageRequest
from muxdesk.tools.commands.read_log import page_of_log
from muxdesk.tools.images import checked_image, image_type
from muxdesk.tools.needs import FetchPage, Need
from muxdesk.tools.tool import CallContext

if TYPE_CHECKING:
    from muxdesk.tools.web.download import Download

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
            image, description = checked_image(found.body, found.url)
            return replace(context.result(description), images=(image,))
        log_id = new_id("log")
        path = context.home.log_path(context.session.id, log_id)
        await asyncio.to_thread(lambda: write_log(path, _text_of(found)))
        budget, masker = context.settings.output.asked_bytes, masker_for(context.settings)
        request = PageRequest(1, None, 0, None, budget, masker)
        result = await page_of_log(self.kit.logs, path, request, context)
        heading = f"HTTP {found.status} from {found.url}, saved as {log_id} for read_log."
        return replace(
            result,
            content=f"{heading}\n{result.content}",
            status="ok" if found.status < 400 else "error",
            log_id=log_id,
        )


def _text_of(found: "Download") -> str:
    if is_pdf(found.body):
        with opened_pdf(found.url, found.body) as pdf:
            return pdf.text(1, pdf.page_count)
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
