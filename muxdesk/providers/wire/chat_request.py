"""The body of a Chat Completions request, in the dialect that the model's profile names."""

from collections.abc import Sequence
from itertools import groupby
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
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.json_values import Json
from muxdesk.providers.wire.shared import (
    data_url,
    function,
    misplaced,
    named_schema,
    template_thinking,
)
from muxdesk.providers.wire.think_tags import CLOSER, OPENER

# Gemini's own stand-in, for a call that it did not make or whose signature is gone.
_SKIP_SIGNATURE = "skip_thought_signature_validator"


def chat_body(plan: Plan) -> Json:
    request = plan.request
    body: Json = {
        "model": plan.model,
        plan.profile.limit_field: plan.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
        **_thinking(plan),
    }
    if request.cache_key and plan.profile.marks_cache:
        body["cache_control"] = {"type": "ephemeral"}
    if plan.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": named_schema(plan.schema)}
    if request.tools:
        body["tools"] = [{"type": "function", "function": function(tool)} for tool in request.tools]
    prompt = [{"role": "system", "content": request.system}] if request.system.strip() else []
    return body | {"messages": [*prompt, *_messages(request.messages, plan.profile)]}


def _thinking(plan: Plan) -> Json:
    effort = {"reasoning_effort": plan.effort}
    match plan.profile.control:
        case "effort":
            return effort
        case "openrouter":
            return {"reasoning": {"effort": plan.effort}}
        case "template":
            return template_thinking(plan)
        case "deepseek" if plan.level != "off":
            return {"thinking": {"type": "enabled"}, **effort}
        case "deepseek":
            return {"thinking": {"type": "disabled"}}
    return {}


def _messages(messages: Sequence[Message], profile: Profile) -> list[Json]:
    sent: list[Json] = []
    for is_reply, group in groupby(messages, lambda message: message.role == "assistant"):
        if is_reply:
            sent += [_reply(message, profile) for message in group]
            continue
        # One user message, since many chat templates insist that the roles alternate.
        said: list[Part] = []
        for message in group:
            for result in message.results:
                sent.append(
                    {"role": "tool", "tool_call_id": result.call_id, "content": result.content}
                )
                # A tool message cannot hold an image.
                if result.images:
                    said += [Text(f"From the result of {result.call_id}:"), *result.images]
            said += [part for part in message.parts if not isinstance(part, ToolResult)]
        if said:
            sent.append({"role": "user", "content": _content(said)})
    return sent


def _content(parts: list[Part]) -> str | list[Json]:
    if len(parts) == 1 and isinstance(parts[0], Text):
        return parts[0].text
    return [_input(part) for part in parts]


def _input(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image_url", "image_url": {"url": data_url(part)}}
        case Reasoning() | Attachment() | ToolCall() | ToolResult():
            raise misplaced(part)
        case _:
            assert_never(part)


def _reply(message: Message, profile: Profile) -> Json:
    sent: Json = {"role": "assistant", "content": message.text or None}
    if profile.control == "deepseek":
        sent["reasoning_content"] = ""
    # Reasoning goes back the way it came.
    for part in message.parts:
        if not isinstance(part, Reasoning):
            continue
        if details := part.metadata.get("details"):
            sent["reasoning_details"] = details
        elif part.metadata.get("tagged"):
            sent["content"] = f"{OPENER}\n{part.text.strip()}\n{CLOSER}\n\n{message.text}"
        elif name := part.metadata.get("field"):
            sent[name] = part.text
    if message.calls:
        sent["tool_calls"] = [
            _call(call, must_sign=profile.signs_calls and index == 0)
            for index, call in enumerate(message.calls)
        ]
    return sent


def _call(call: ToolCall, must_sign: bool) -> Json:
    called = {"name": call.name, "arguments": call.arguments}
    sent: Json = {"id": call.id, "type": "function", "function": called}
    if call.signature or must_sign:
        sent["extra_content"] = {"google": {"thought_signature": call.signature or _SKIP_SIGNATURE}}
    return sent
