"""The one thinking policy, and the room that a reply gets."""

import json
from collections.abc import Mapping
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
from muxdesk.providers.catalog.profile import Profile

_ANSWER_TOKENS = 32_000
# Thinking counts toward every provider's limit, so it gets room of its own.
_THINKING_TOKENS = {"off": 0, "low": 4000, "medium": 10_000, "high": 20_000, "xhigh": 32_000}
_LEAST_BUDGET = 1024
_LEAST_ROOM = 256
_LEAST_LIMIT = 16
# On the high side: a server that counts more than this rejects the whole request.
_CHARS_PER_TOKEN = 3
_TEMPLATE_TOKENS = 256
_PART_TOKENS = 24
_IMAGE_TOKENS = 1600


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
    estimated_input: int

    @property
    def effort(self) -> str:
        return self.profile.effort(self.level)

    @property
    def schema(self) -> Mapping[str, Any] | None:
        return self.request.output_schema if self.profile.structured_output else None


def plan_request(request: Request, model: str, profile: Profile, counted_input: int = 0) -> Plan:
    """`counted_input` is the request's size by the server's own count, if it has given one."""
    level = clamp_level(request.thinking, profile.levels)
    if request.tools and not profile.thinks_with_tools:
        level = clamp_level("off", profile.levels)
    if profile.control == "budget" and _tool_turn_lacks_thinking(request):
        level = "off"
    answer = request.max_output_tokens or _ANSWER_TOKENS
    estimate = counted_input or _estimate_tokens(request)
    limit = min(answer + _THINKING_TOKENS[level], profile.max_output_tokens)
    if profile.context_window:
        # The estimate runs a third high on prose, which would leave a long chat no room at all.
        taken = (counted_input or request.input_tokens or estimate) + _TEMPLATE_TOKENS
        limit = min(limit, max(profile.context_window - taken, _LEAST_ROOM))
    budget = min(_THINKING_TOKENS[level], limit - min(answer, limit // 4))
    if profile.control == "budget" and budget < _LEAST_BUDGET:
        level = "off"
    return Plan(request, model, profile, level, max(limit, _LEAST_LIMIT), budget, estimate)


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
        case Text() | Reasoning() | Attachment():
            return _text_tokens(part.text)
        case Image():
            return _IMAGE_TOKENS
        case ToolCall():
            return _text_tokens(part.arguments)
        case ToolResult():
            return _text_tokens(part.content) + _IMAGE_TOKENS * len(part.images)
        case _:
            assert_never(part)


def _text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size // _CHARS_PER_TOKEN
