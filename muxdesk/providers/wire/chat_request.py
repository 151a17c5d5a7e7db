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
from muxdesk.conversation.requests import ToolSpec
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.json_values import Json
from muxdesk.providers.media import media_of
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.shared import (
    data_url,
    function,
    misplaced,
    named_schema,
    pdf_file,
    template_thinking,
)
from muxdesk.providers.wire.think_tags import CLOSER, OPENER

# Gemini's own stand-in, for a call that it did not make or whose signature is gone.
_SKIP_SIGNATURE = "skip_thought_signature_validator"
# For templates in which only the assistant may follow a tool.
_BRIDGE = Message("assistant", (Text("I have the results."),))


def chat_body(plan: Plan) -> Json:
    request = plan.request
    body: Json = {
        "model": plan.model,
        plan.profile.limit_field: plan.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
        **_thinking(plan),
    }
    if plan.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": named_schema(plan.schema)}
    if request.tools:
        body["tools"] = [_tool(tool, plan.profile) for tool in request.tools]
    prompt = [{"role": "system", "content": request.system}] if request.system.strip() else []
    return body | {"messages": [*prompt, *_messages(request.messages, plan.profile)]}


def _tool(tool: ToolSpec, profile: Profile) -> Json:
    described = function(tool)
    if not profile.takes_empty_schemas and tool.parameters.get("properties") == {}:
        del described["parameters"]
    return {"type": "function", "function": described}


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
                # A tool message holds only text.
                if media := media_of(result):
                    said += [Text(f"From the result of {result.call_id}:"), *media]
            said += _joined([part for part in message.parts if not isinstance(part, ToolResult)])
        if said:
            if profile.alternates_roles and sent and sent[-1]["role"] == "tool":
                sent.append(_reply(_BRIDGE, profile))
            sent.append({"role": "user", "content": _content(said, profile)})
    return sent


def _joined(parts: list[Part]) -> list[Part]:
    """Text alone goes as one string, which is all that some templates take."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    return [Text("\n\n".join(texts))] if len(texts) == len(parts) > 1 else parts


def _content(parts: list[Part], profile: Profile) -> str | list[Json]:
    parts = _joined(parts) if profile.plain_content else parts
    if len(parts) == 1 and isinstance(parts[0], Text):
        return parts[0].text
    return [_input(part) for part in parts]


def _input(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image_url", "image_url": {"url": data_url(part)}}
        case Attachment():
            return {"type": "file", "file": pdf_file(part)}
        case Reasoning() | ToolCall() | ToolResult():
            raise misplaced(part)
        case _:
            assert_never(part)


def _reply(message: Message, profile: Profile) -> Json:
    nothing = "" if profile.plain_content else None
    sent: Json = {"role": "assistant", "content": message.text or nothing}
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
