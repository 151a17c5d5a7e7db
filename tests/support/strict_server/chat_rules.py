"""Rules 26 to 34: what servers that speak Chat Completions answer with 400."""

import json
import re
from itertools import pairwise

from tests.support.strict_server.received import blocks_of, require
from tests.support.strict_server.responses_rules import efforts_of
from tests.support.strict_server.seals import unseal

_SKIP_SIGNATURE = "skip_thought_signature_validator"
# Ollama's other models take any effort that it knows.
OLLAMA_NON_THINKING = "smol"
_OLLAMA_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# A model of that family under a name that does not tell.
HIDDEN_MISTRAL = "house-model"


def check(received):
    messages = received.body["messages"]
    _check_pairs(messages)
    for message in messages:
        for detail in message.get("reasoning_details", ()):
            claims = unseal(detail.get("signature"), detail.get("text", ""))
            require(claims, 7, "Invalid `signature` in `thinking` block")
            received.reasoning_from.add(claims["model"])
    for call in _calls(messages):
        if claims := unseal(_signature(call), call["function"]["name"]):
            received.reasoning_from.add(claims["model"])
    if specific := _SERVERS.get(received.provider):
        specific(received.body)
    if re.search(f"(?i)stral|{HIDDEN_MISTRAL}", received.model):
        _check_mistral(received)
    if received.provider == "ollama":
        require(not received.documents, 34, "invalid message format")
        for image in received.images:
            known = re.match(r"data:image/(jpeg|png|webp);", image["image_url"]["url"])
            require(known, 34, "invalid image input")


def _check_mistral(received):
    messages = received.body["messages"]
    refused = received.provider == "vllm" and "chat_template_kwargs" in received.body
    require(not refused, 31, "chat_template is not supported for Mistral tokenizers.")
    for call in _calls(messages):
        message = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
        require(re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]), 32, message)
    for before, after in pairwise(message["role"] for message in messages):
        require((before, after) != ("tool", "user"), 33, "Unexpected role 'user' after role 'tool'")


def _calls(messages):
    return [call for message in messages for call in message.get("tool_calls", ())]


def _signature(call):
    return call.get("extra_content", {}).get("google", {}).get("thought_signature")


def _check_pairs(messages):
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in unanswered, 27, "A tool message answers no call.")
            kinds = {block["type"] for block in blocks_of(message["content"])}
            require(kinds == {"text"}, 27, "A tool message holds only text.")
            unanswered.remove(message["tool_call_id"])
            continue
        require(not unanswered, 27, f"Calls {unanswered} must be followed by tool messages.")
        unanswered = [call["id"] for call in message.get("tool_calls", ())]
        require(message.get("content") or unanswered, 27, "A message needs content or calls.")
    require(not unanswered, 27, f"Calls {unanswered} must be followed by tool messages.")


def _check_openai(body):
    effort, model = body.get("reasoning_effort"), body["model"]
    known = effort is None or (effort != "max" and effort in efforts_of(model))
    require(known, 26, f"Unsupported value: 'reasoning_effort' does not support '{effort}'.")
    if body.get("tools") and re.match(r"gpt-(5\.[46]|6)", model):
        thinks = effort != "none" and (effort or not model.startswith("gpt-5.4"))
        message = "Function tools with reasoning_effort are not supported. Use /v1/responses."
        require(not thinks, 26, message)
    for call in _calls(body["messages"]):
        require(len(call["id"]) <= 40, 26, "'id': string too long.", "string_above_max_length")


def _check_deepseek(body):
    form = body.get("response_format", {}).get("type")
    require(form != "json_schema", 28, "This response_format type is unavailable now")
    if body.get("thinking", {}).get("type") == "disabled":
        return
    require(body.get("tool_choice", "auto") in ("auto", "none"), 28, "Unsupported tool_choice")
    for message in body["messages"]:
        if message.get("tool_calls") or (message["role"] == "assistant" and body.get("tools")):
            require(
                isinstance(message.get("reasoning_content"), str),
                28,
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            )


def _check_gemini(body):
    for tool in body.get("tools", ()):
        empty = tool["function"].get("parameters", {}).get("properties") == {}
        require(not empty, 29, "parameters.properties: should be non-empty for OBJECT type")
    if body["model"].startswith("gemini-2"):
        return
    require(body.get("reasoning_effort") != "none", 29, "Thinking cannot be turned off.")
    for message in reversed(body["messages"]):
        if message["role"] == "user":
            break
        for call in message.get("tool_calls", ())[:1]:
            signature = _signature(call)
            require(signature, 29, "Function call is missing a thought_signature.")
            valid = signature == _SKIP_SIGNATURE or unseal(signature, call["function"]["name"])
            require(valid, 29, "Corrupted thought signature.")


def _check_ollama(body):
    effort = body.get("reasoning_effort", "none")
    require(effort in _OLLAMA_EFFORTS, 30, f"invalid reasoning value: '{effort}'")
    if body["model"] == OLLAMA_NON_THINKING:
        require(effort == "none", 30, f'"{body["model"]}" does not support thinking')
    for call in _calls(body["messages"]):
        try:
            arguments = json.loads(call["function"]["arguments"])
        except ValueError:
            arguments = None
        require(isinstance(arguments, dict), 30, "invalid tool call arguments")


_SERVERS = {
    "openai": _check_openai,
    "deepseek": _check_deepseek,
    "gemini": _check_gemini,
    "ollama": _check_ollama,
}
