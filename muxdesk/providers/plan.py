"""The one thinking policy, and the room that a reply gets."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, assert_never

from muxdesk.base.records import record
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from muxdesk.conversation.requests import Request
from muxdesk.conversation.thinking import ThinkingLevel, clamp_level
from muxdesk.conversation.tokens import PDF_PAGE_TOKENS, image_tokens
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.media import media_of, with_stand_ins

_ANSWER_TOKENS = 32_000
# Thinking counts toward every provider's limit, so it gets room of its own.
_THINKING_TOKENS = {"off": 0, "low": 4000, "medium": 10_000, "high": 20_000, "xhigh": 32_000}
_LEAST_BUDGET = 1024
LEAST_ROOM = 256
_LEAST_LIMIT = 16
# On the high side: a server that counts more than this rejects the whole request.
_CHARS_PER_TOKEN = 3
_TEMPLATE_TOKENS = 256
_PART_TOKENS = 24
_SHORT_ID_CHARS = 9


@record
class Room:
    """What a server has said about one request. 0 is nothing."""

    counted_input: int = 0
    most_output: int = 0


@record
class Plan:
    """A request, fitted to its model."""

    request: Request
    # The model's name on its server.
    model: str
    profile: Profile
    level: ThinkingLevel
    max_tokens: int
    thinking_budget: int
    # By the server's own count, if it has given one.
    counted_input: int = 0

    @property
    def estimated_input(self) -> int:
        return self.counted_input or _estimate_tokens(self.request)

    @property
    def effort(self) -> str:
        return self.profile.effort(self.level)

    @property
    def asks_for_notes(self) -> bool:
        """Every thinking block that has text will be a note to the user."""
        return (
            self.profile.shows_notes and self.profile.control == "adaptive" and self.level != "off"
        )

    @property
    def schema(self) -> Mapping[str, Any] | None:
        return self.request.output_schema if self.profile.structured_output else None


def plan_request(request: Request, model: str, profile: Profile, room: Room | None = None) -> Plan:
    room, request = room or Room(), _fitted(request, profile)
    level = clamp_level(request.thinking, profile.levels)
    if request.tools and not profile.thinks_with_tools:
        level = clamp_level("off", profile.levels)
    if profile.control == "budget" and _tool_turn_lacks_thinking(request):
        level = "off"
    answer = request.max_output_tokens or _ANSWER_TOKENS
    limit = min(answer + _THINKING_TOKENS[level], profile.output_limit)
    limit = min(limit, room.most_output or limit)
    if profile.context_window:
        # The estimate runs a third high on prose, which would leave a long chat no room at all.
        taken = room.counted_input or request.input_tokens or _estimate_tokens(request)
        limit = min(limit, max(profile.context_window - taken - _TEMPLATE_TOKENS, LEAST_ROOM))
    budget = min(_THINKING_TOKENS[level], limit - min(answer, limit // 4))
    if profile.control == "budget" and budget < _LEAST_BUDGET:
        level = "off"
    limit = max(limit, _LEAST_LIMIT)
    return Plan(request, model, profile, level, limit, budget, room.counted_input)


def _fitted(request: Request, profile: Profile) -> Request:
    """Each change depends on one message alone, so a longer request keeps its beginning."""
    messages, system = with_stand_ins(request.messages, profile), request.system
    if profile.short_call_ids:
        messages = tuple(replace(m, parts=tuple(map(_with_short_id, m.parts))) for m in messages)
    if system.strip() and not profile.takes_system_prompt:
        opening = replace(messages[0], parts=(Text(system), *messages[0].parts))
        messages, system = (opening, *messages[1:]), ""
    return replace(request, system=system, messages=messages)


def _with_short_id(part: Part) -> Part:
    if isinstance(part, ToolCall):
        return replace(part, id=_short_id(part.id))
    return replace(part, call_id=_short_id(part.call_id)) if isinstance(part, ToolResult) else part


def _short_id(call_id: str) -> str:
    """Nine letters and digits, which is Mistral's rule and the narrowest known."""
    if len(call_id) == _SHORT_ID_CHARS and call_id.isalnum():
        return call_id
    digest = hashlib.sha256(call_id.encode()).digest()
    return base64.b32encode(digest).decode()[:_SHORT_ID_CHARS]


def _tool_turn_lacks_thinking(request: Request) -> bool:
    """A model with a budget rejects a tool turn that it did not begin by thinking."""
    opening: Part | None = None
    later_role = ""
    for message in reversed(request.messages):
        if message.role == "assistant":
            # Words that share a message with results do not end the turn, but these do.
            if later_role == "user":
                break
            opening = message.parts[0]
        later_role = message.role
    return opening is not None and not (isinstance(opening, Reasoning) and opening.metadata)


def _estimate_tokens(request: Request) -> int:
    tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
    fixed = _text_tokens(request.system) + _text_tokens(json.dumps(tools, default=dict))
    parts = (part for message in request.messages for part in message.parts)
    return fixed + sum(_PART_TOKENS + _part_tokens(part) for part in parts)


def _part_tokens(part: Part) -> int:
    match part:
        case Text() | Reasoning():
            return _text_tokens(part.text)
        case Image():
            return image_tokens(part)
        case Attachment():
            # Each page is read as text and as a picture.
            return _text_tokens(part.text) + PDF_PAGE_TOKENS * (part.pdf.pages if part.pdf else 0)
        case ToolCall():
            return _text_tokens(part.arguments)
        case ToolResult():
            return _text_tokens(part.content) + sum(map(_part_tokens, media_of(part)))
        case _:
            assert_never(part)


def _text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size // _CHARS_PER_TOKEN
