"""The body of a request to Ollama's own API, which alone lets a client choose the window."""

import json

from muxdesk.providers.catalog.profile import ASSUMED_WINDOW
from muxdesk.providers.json_values import Json, objects, text
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.chat_request import chat_body
from muxdesk.providers.wire.shared import enforceable


def ollama_body(plan: Plan) -> Json:
    profile, chat = plan.profile, chat_body(plan)
    body: Json = {
        "model": plan.model,
        "stream": True,
        # Another window would reload the model, so the smallest request asks for the same.
        "options": {
            "num_ctx": profile.context_window or ASSUMED_WINDOW,
            "num_predict": plan.max_tokens,
        },
        # Otherwise Ollama silently drops what does not fit, before and during the reply.
        "truncate": False,
        "shift": False,
    }
    if profile.control != "none":
        body["think"] = plan.level != "off" and (profile.control == "template" or plan.effort)
    if plan.schema is not None:
        body["format"] = enforceable(plan.schema)
    if "tools" in chat:
        body["tools"] = chat["tools"]
    names = {call.id: call.name for message in plan.request.messages for call in message.calls}
    return body | {"messages": [_message(each, names) for each in chat["messages"]]}


def _message(chat: Json, tool_names: dict[str, str]) -> Json:
    sent: Json = {"role": chat["role"], "content": chat["content"] or ""}
    if parts := objects(chat["content"]):
        sent["content"] = "\n\n".join(each["text"] for each in parts if "text" in each)
        urls = filter(None, (text(each, "image_url", "url") for each in parts))
        if images := [url.partition(",")[2] for url in urls]:
            sent["images"] = images
    if "reasoning" in chat:
        sent["thinking"] = chat["reasoning"]
    if "tool_calls" in chat:
        sent["tool_calls"] = [_call(index, call) for index, call in enumerate(chat["tool_calls"])]
    if call_id := chat.get("tool_call_id"):
        # Most templates pair a result with its call by name.
        sent |= {"tool_call_id": call_id, "tool_name": tool_names[call_id]}
    return sent


def _call(index: int, call: Json) -> Json:
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"id": call["id"], "function": {"index": index, "name": name, "arguments": arguments}}
