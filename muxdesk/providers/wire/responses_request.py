"""The body of a request to OpenAI's Responses API. Nothing is stored there."""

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

_MAX_CACHE_KEY_CHARS = 64


def responses_body(plan: Plan) -> Json:
    request = plan.request
    body: Json = {
        "model": plan.model,
        "max_output_tokens": plan.max_tokens,
        "stream": True,
        "store": False,
        **_thinking(plan),
    }
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key[:_MAX_CACHE_KEY_CHARS]
    if plan.schema is not None:
        body["text"] = {"format": {"type": "json_schema", **named_schema(plan.schema)}}
    if request.tools:
        body["tools"] = [{"type": "function", **function(tool)} for tool in request.tools]
    # The newest models never cache `instructions`, so the prompt is a message.
    prompt = [_message("developer", [Text(request.system)])] if request.system.strip() else []
    return body | {
        "input": [*prompt, *(item for each in request.messages for item in _items(each))]
    }


def _thinking(plan: Plan) -> Json:
    if plan.profile.control == "none":
        return {}
    if plan.profile.control == "template":
        return template_thinking(plan)
    if plan.level == "off":
        return {"reasoning": {"effort": plan.effort}}
    summary = {"summary": "auto"} if plan.profile.summarises_thinking else {}
    return {
        "reasoning": {"effort": plan.effort, **summary},
        "include": ["reasoning.encrypted_content"],
    }


def _items(message: Message) -> list[Json]:
    if message.role == "user":
        return [_message("user", list(message.parts))]
    if message.role == "tool":
        return [
            {
                "type": "function_call_output",
                "call_id": result.call_id,
                "output": _content([Text(result.content), *media_of(result)])
                if media_of(result)
                else result.content,
            }
            for result in message.results
        ]
    reasoning = [part for part in message.parts if isinstance(part, Reasoning)]
    # Reasoning is refused without its ciphertext, and item ids without their reasoning.
    replay = bool(reasoning) and all(part.metadata.get("encrypted_content") for part in reasoning)
    return [item for part in message.parts if (item := _output_item(part, replay))]


def _output_item(part: Part, replay: bool) -> Json | None:
    match part:
        case Reasoning():
            return {"type": "reasoning", "summary": [], **part.metadata} if replay else None
        case Text():
            item: Json = {"type": "message", "role": "assistant", "content": part.text}
            if replay and part.item_id and part.item_id.startswith("msg"):
                content = [{"type": "output_text", "text": part.text, "annotations": []}]
                item |= {"id": part.item_id, "status": "completed", "content": content}
            return item | ({"phase": part.phase} if part.phase else {})
        case ToolCall():
            item = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
            if replay and part.item_id and part.item_id.startswith("fc"):
                item["id"] = part.item_id
            return {"type": "function_call", **item}
        case Image() | Attachment() | ToolResult():
            raise misplaced(part)
        case _:
            assert_never(part)


def _message(role: str, parts: list[Part]) -> Json:
    return {"type": "message", "role": role, "content": _content(parts)}


def _content(parts: list[Part]) -> list[Json]:
    return [_input(part) for part in parts]


def _input(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "input_text", "text": part.text}
        case Image():
            return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
        case Attachment():
            return {"type": "input_file", **pdf_file(part)}
        case Reasoning() | ToolCall() | ToolResult():
            raise misplaced(part)
        case _:
            assert_never(part)
