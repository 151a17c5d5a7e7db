"""Where some text occurs: roughly in a whole branch, and exactly in one row."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, assert_never

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Image, Reasoning, Text, ToolCall, ToolResult
from muxdesk.ui.markdown.needle import Needle
from muxdesk.ui.transcript.rows.call_summary import summarise
from muxdesk.ui.transcript.selection import Selection
from muxdesk.ui.transcript.state import Place, Position
from muxdesk.ui.transcript.surface import Surface

if TYPE_CHECKING:
    from muxdesk.service.service import Service

_PAGE = 100
# Markup may stand in the middle of what reads as one phrase, so a miss is tried without it.
_MARKUP = re.compile(r"[*_~`\\\[]|\]\([^()\s]{0,2000}\)|\]")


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
        match part:
            case Text() | Reasoning() | Attachment():
                yield part.text, message.role in ("assistant", "compaction")
            case ToolCall():
                if not (summary := summarise(part)).shows_diff:
                    yield summary.request, False
            case ToolResult():
                yield part.change.diff if part.change else part.content, False
            case Image():
                pass
            case _:
                assert_never(part)
    if message.failure is not None:
        yield message.failure.message, False


class RowMatches:
    """The matches in one row, whose folds open if they hide any.

    There may be a million, so they are only counted until one is asked for.
    """

    def __init__(self, surface: Surface, depth: int, needle: Needle) -> None:
        self._needle = needle
        self._blocks: list[tuple[Place, str, int]] = []
        flow = surface.flow
        if (message := flow.message(depth)) is not None:
            flow.state.seeking = (message.id, needle)
            flow.invalidate()
            for place, block in flow.blocks_of(depth):
                if count := needle.count(text := block.text):
                    self._blocks.append((place, text, count))
            flow.state.seeking = None
            surface.schedule()

    def __len__(self) -> int:
        return sum([count for _, _, count in self._blocks])

    def __getitem__(self, index: int) -> Selection:
        for place, text, count in self._blocks:
            if index < count:
                start, end = next(islice(self._needle.spans(text), index, None))
                return Selection(Position(place, start), Position(place, end))
            index -= count
        raise IndexError(index)
