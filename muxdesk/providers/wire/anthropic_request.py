"""The body of a request to Anthropic's Messages API."""

import json
from collections.abc import Sequence
from typing import assert_never

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from muxdesk.conversation.repair import well_formed
from muxdesk.providers.json_values import Json
from muxdesk.providers.media import data_of, media_of
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.shared import PDF, enforceable, template_thinking

_NOTES_BETA = "thinking-display-updates-2026-08-18"


def anthropic_body(plan: Plan) -> Json:
    request = plan.request
    body: Json = {"model": plan.model, "max_tokens": plan.max_tokens, "stream": True}
    body |= _thinking(plan)
    if plan.schema is not None:
        form = {"type": "json_schema", "schema": enforceable(plan.schema)}
        body["output_config"] = body.get("output_config", {}) | {"format": form}
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system}]
    if request.tools:
        # Otherwise a long argument comes in one piece, after a long silence.
        eager = {"eager_input_streaming": True} if plan.profile.streams_arguments else {}
        body["tools"] = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": tool.parameters,
                "strict": False,
                **eager,
            }
            for tool in request.tools
        ]
    return body | {"messages": _messages(request.messages)}


def anthropic_headers(plan: Plan) -> dict[str, str]:
    headers = {
        "anthropic-version": plan.profile.api_version,
        "anthropic-beta": _NOTES_BETA if plan.asks_for_notes else "",
    }
    return {name: value for name, value in headers.items() if value}


def _thinking(plan: Plan) -> Json:
    off = {"type": plan.profile.off}
    match plan.profile.control:
        case "adaptive" if plan.level == "off":
            # The default effort varies, and some models refuse "off" at a high one.
            return {"thinking": off, "output_config": {"effort": "low"}}
        case "adaptive":
            # Without `display`, the thinking comes back with no text.
            thinking = {
                "type": "adaptive",
                "display": "updates" if plan.asks_for_notes else "summarized",
            }
            return {"thinking": thinking, "output_config": {"effort": plan.effort}}
        case "budget" if plan.level == "off":
            return {"thinking": off}
        case "budget":
            return {"thinking": {"type": "enabled", "budget_tokens": plan.thinking_budget}}
        case "template":
            return template_thinking(plan)
    return {}


def _messages(messages: Sequence[Message]) -> list[Json]:
    """All results of a reply, and any words after them, make one user message."""
    merged: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not merged or merged[-1]["role"] != role:
            merged.append({"role": role, "content": []})
        merged[-1]["content"] += filter(None, map(_block, message.parts))
    return merged


def _block(part: Part) -> Json | None:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            source = {"type": "base64", "media_type": part.media_type, "data": part.data}
            return {"type": "image", "source": source}
        case Reasoning(metadata={"redacted": data}):
            return {"type": "redacted_thinking", "data": data}
        case Reasoning(metadata={"signature": signature}):
            return {"type": "thinking", "thinking": part.text, "signature": signature}
        case Reasoning():
            # Unsigned, it would be refused.
            return None
        case ToolCall():
            arguments = json.loads(part.arguments)
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
        case ToolResult():
            media = media_of(part)
            return {
                "type": "tool_result",
                "tool_use_id": part.call_id,
                "content": [*map(_block, (Text(part.content), *media))] if media else part.content,
                "is_error": part.is_error,
            }
        case Attachment():
            source = {"type": "base64", "media_type": PDF, "data": data_of(part)}
            return {"type": "document", "source": source, "title": well_formed(part.name)[-200:]}
        case _:
            assert_never(part)
