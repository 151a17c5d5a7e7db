"""Where some text occurs: roughly in a whole branch, and exactly in one row."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Reasoning, Text, ToolCall, ToolResult
from muxdesk.ui.transcript.rows.call_summary import summarise
from muxdesk.ui.transcript.selection import Selection
from muxdesk.ui.transcript.state import Position
from muxdesk.ui.transcript.surface import Surface

if TYPE_CHECKING:
    from muxdesk.service.service import Service

_PAGE = 100
# Markup may stand in the middle of what reads as one phrase, so a miss is tried without it.
_MARKUP = re.compile(r"[*_~`\\\[]|\]\([^()\s]{0,2000}\)|\]")


def pattern_for(query: str) -> re.Pattern[str]:
    return re.compile(re.escape(query), re.IGNORECASE)


async def count_matches(service: "Service", session_id: str, query: str) -> dict[int, int]:
    """By the depth of the row that shows them. The counts are close, not exact."""
    counts = Counter[int]()
    query = query.lower()
    start = caller = 0
    while entries := (await service.sessions.page(session_id, start, _PAGE)).entries:
        for entry in entries:
            message = entry.message
            caller = caller if message.role == "tool" else message.depth
            for text, is_markdown in _texts(message):
                found = text.lower().count(query)
                if is_markdown and not found:
                    found = _MARKUP.sub("", text).lower().count(query)
                counts[caller] += found
        start += _PAGE
        await asyncio.sleep(0)
    return dict(+counts)


def _texts(message: Message) -> Iterator[tuple[str, bool]]:
    for part in message.parts:
        if isinstance(part, Text | Reasoning | Attachment):
            yield part.text, message.role in ("assistant", "compaction")
        elif isinstance(part, ToolCall) and not summarise(part).shows_diff:
            yield summarise(part).request, False
        elif isinstance(part, ToolResult):
            yield part.change.diff if part.change else part.content, False
    if message.failure is not None:
        yield message.failure.message, False


def shown_matches(surface: Surface, depth: int, pattern: re.Pattern[str]) -> list[Selection]:
    """The matches in one row, whose folds open if they hide any."""
    flow = surface.flow
    if (message := flow.message(depth)) is None:
        return []
    flow.state.seeking = (message.id, pattern)
    flow.invalidate()
    matches = [
        Selection(Position(place, match.start()), Position(place, match.end()))
        for place, block in flow.blocks_of(depth)
        for match in pattern.finditer(block.text)
    ]
    flow.state.seeking = None
    surface.schedule()
    return matches
