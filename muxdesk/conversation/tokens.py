"""How much of the context window a request takes."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, takewhile
from math import ceil

from muxdesk.base.memo import remember_last
from muxdesk.conversation.image_headers import image_size
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.parts import Image, Part, Pdf, Reasoning, ToolCall, ToolResult, pdfs_in
from muxdesk.conversation.requests import Request, ToolSpec
from muxdesk.conversation.usage import BYTES_PER_TOKEN, ContextReport

_IMAGE_TOKENS = 1600
# Newer models count a token for each square of 28 pixels, and scale an image down to fit this.
_MAX_IMAGE_TOKENS, _PATCH = 4784, 28
# Of Base64. A photo's size follows its metadata.
_HEADER_CHARS = 1 << 17
# A PDF that is sent whole costs its text, and a picture of each page.
PDF_PAGE_TOKENS = _IMAGE_TOKENS
_MAX_PDF_PAGES = 100
_FRAMING_TOKENS = 4
_MAX_PROSE_MISS = 1.25


def text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return round(size / BYTES_PER_TOKEN)


def image_tokens(image: Image) -> int:
    """What the most demanding model would count."""
    width = height = 0
    with suppress(ValueError):
        width, height = image_size(base64.b64decode(image.data[:_HEADER_CHARS]))
    return min(max(ceil(width / _PATCH) * ceil(height / _PATCH), _IMAGE_TOKENS), _MAX_IMAGE_TOKENS)


def part_tokens(part: Part) -> int:
    if isinstance(part, Image):
        return image_tokens(part)
    if isinstance(part, ToolCall):
        return _FRAMING_TOKENS + text_tokens(part.name + part.arguments)
    if isinstance(part, ToolResult):
        return _FRAMING_TOKENS + text_tokens(part.content) + sum(map(image_tokens, part.images))
    return _FRAMING_TOKENS + text_tokens(part.text)


def most_pdf_pages(target: ModelFacts) -> int:
    """That one request may hold as PDFs: their pictures get a third of the window at most."""
    room = target.context_window // 3 // PDF_PAGE_TOKENS
    return min(room, _MAX_PDF_PAGES) if target.accepts_documents else 0


def scans_for(pdf: Pdf, target: ModelFacts) -> tuple[Image, ...]:
    """The first of its scanned pages, in a third of the window at most."""
    sizes = accumulate(map(image_tokens, pdf.scans if target.accepts_images else ()))
    return pdf.scans[: sum(size <= target.context_window // 3 for size in sizes)]


def message_tokens(messages: Iterable[Message]) -> int:
    """Without reasoning, which is how a message counts once it is behind a summary."""
    return sum(
        sum(part_tokens(part) for part in message.parts if not isinstance(part, Reasoning))
        + sum(text_tokens(remark.text) for remark in message.briefing or ())
        for message in messages
    )


@remember_last
def tool_tokens(tools: tuple[ToolSpec, ...]) -> int:
    described = (f"{t.name}{t.description}{json.dumps(t.parameters, default=dict)}" for t in tools)
    return sum(map(text_tokens, described))


def measure(
    request: Request,
    branch: Sequence[Message],
    target: ModelFacts,
    shares: Counter[str] | None = None,
) -> ContextReport:
    """The provider's last count plus an estimate of what came since, split by estimated shares."""
    shares = shares or _estimate(request)
    estimate = sum(shares.values())
    counted = _last_count(branch, target)
    # Ollama truncates silently and reports what was left, so a count far too low is no count.
    reported = counted is not None and counted >= estimate / 2
    tokens = counted if counted is not None and reported else estimate
    return ContextReport(tokens, target.context_window, reported, **_spread(tokens, shares))


def upper_bound(size: ContextReport, branch: Sequence[Message]) -> int | None:
    """Allows for what came since the provider's count being denser than prose, as logs are."""
    if not size.reported:
        return None
    since = takewhile(lambda message: message.usage is None, reversed(branch))
    return size.tokens + message_tokens(since) // 2


def _spread(tokens: int, shares: Counter[str]) -> dict[str, int]:
    # The prompt and the tools are prose, so their estimate is close. A large miss is the history's.
    scale = min(tokens / max(shares.total(), 1), _MAX_PROSE_MISS)
    spread = {name: int(shares[name] * scale) for name in ("system", "tools")}
    history = {name: share for name, share in shares.items() if name not in spread}
    rest = tokens - sum(spread.values())
    spread |= {
        name: rest * share // max(sum(history.values()), 1) for name, share in history.items()
    }
    spread["chat"] += tokens - sum(spread.values())
    return spread


def fixed_shares(system: str, tools: Iterable[ToolSpec]) -> Counter[str]:
    """The estimate for a request that has no messages yet."""
    sizes = {"system": text_tokens(system), "tools": tool_tokens(tuple(tools))}
    return Counter(sizes | {"chat": 0, "tool_output": 0, "reasoning": 0})


def share_of(part: Part) -> str:
    return {"reasoning": "reasoning", "tool_result": "tool_output"}.get(part.kind, "chat")


def _estimate(request: Request) -> Counter[str]:
    shares = fixed_shares(request.system, request.tools)
    for message in request.messages:
        for part in message.parts:
            shares[share_of(part)] += part_tokens(part)
    return shares


def _last_count(branch: Sequence[Message], target: ModelFacts) -> int | None:
    since = 0
    for message in reversed(branch):
        if message.compaction or (message.notice and message.notice.kind not in ("info", "paused")):
            return None
        if message.role == "assistant" and message.usage and message.usage.input_tokens:
            return message.usage.total_tokens + since if message.model == target.id else None
        if message.role != "notice":
            pdfs = pdfs_in(message.parts)
            pages = sum(pdf.pages for pdf in pdfs)
            since += message_tokens([message])
            if pages <= most_pdf_pages(target):
                since += pages * PDF_PAGE_TOKENS
            else:
                since += sum(image_tokens(scan) for pdf in pdfs for scan in scans_for(pdf, target))
    return None
