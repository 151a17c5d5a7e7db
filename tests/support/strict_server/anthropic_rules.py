"""Rules 1 to 17, and 35 to 37: what Anthropic's Messages API answers with 400."""

import base64
import re
import struct
from typing import NamedTuple

from tests.support.strict_server import schemas, searches
from tests.support.strict_server.received import blocks_of, require
from tests.support.strict_server.seals import digest, unseal

# An image or a document that holds these bytes near its start cannot be read.
DAMAGE = b"damaged"
# A key that is not tied to one workspace.
IDENTITY_KEY = "identity-linked-key"
THINKING = ("thinking", "redacted_thinking")
_ALL_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"}
_INVALID_SIGNATURE = "Invalid `signature` in `thinking` block"


class Claude(NamedTuple):
    thinking: tuple[str, ...]
    efforts: tuple[str, ...] = _ALL_EFFORTS
    forces_tools: bool = True
    bound: bool = False
    off_needs_modest_effort: bool = False
    prefill: bool = False
    window: int = 1_000_000
    output: int = 128_000


_ALWAYS_THINKS = Claude(("adaptive",), forces_tools=False, bound=True)
_SWITCHABLE = Claude(("adaptive", "disabled"))
_FOUR_SIX = Claude(("adaptive", "enabled", "disabled"), ("low", "medium", "high", "max"))
_FOUR_FIVE = Claude(("enabled", "disabled"), (), prefill=True, window=200_000, output=64_000)
_OTHER = Claude(("adaptive", "enabled", "disabled"))
CLAUDES = {
    "claude-opus-5-6": _ALWAYS_THINKS,
    "claude-sonnet-5-6": _ALWAYS_THINKS,
    "claude-opus-5-5": _ALWAYS_THINKS,
    "claude-fable-5-2": _ALWAYS_THINKS,
    "claude-fable-5-1": _ALWAYS_THINKS,
    "claude-mythos-5-2": _ALWAYS_THINKS,
    "claude-mythos-5-1": _ALWAYS_THINKS._replace(bound=False),
    "claude-sonnet-5-5": _ALWAYS_THINKS._replace(
        thinking=("adaptive", "between_tools"), off_needs_modest_effort=True
    ),
    "claude-haiku-5-5": _SWITCHABLE._replace(bound=True, off_needs_modest_effort=True),
    "claude-fable-5": Claude(("adaptive",)),
    "claude-mythos-5": Claude(("adaptive",)),
    "claude-opus-5": _SWITCHABLE._replace(off_needs_modest_effort=True),
    "claude-sonnet-5": _SWITCHABLE,
    "claude-opus-4-8": _SWITCHABLE,
    "claude-opus-4-7": _SWITCHABLE,
    "claude-opus-4-6": _FOUR_SIX,
    "claude-sonnet-4-6": _FOUR_SIX,
    "claude-opus-4-5": _FOUR_FIVE._replace(efforts=("low", "medium", "high")),
    "claude-haiku-4-5": _FOUR_FIVE,
}


def check(received):
    body = received.body
    model = CLAUDES.get(re.sub(r"-\d{8}$", "", received.model), _OTHER)
    turns = _merged(body["messages"])
    if received.key == IDENTITY_KEY:
        message = "anthropic-workspace-id is required when authenticating with this key"
        require(received.headers.get("anthropic-workspace-id"), 37, message)
    _check_options(received, model)
    require(turns and turns[0][0] == "user", 15, "messages: the first must use the user role")
    may_prefill = searches.check_claude(received, turns) or model.prefill
    require(may_prefill or turns[-1][0] == "user", 6, "This model does not support prefill.")
    _check_content(received)
    _check_calls(turns)
    _check_thinking(received, model, turns)
    _check_schemas(received)
    _check_sizes(received, model)
    _check_media(body)


def own_thinking(received):
    """Position, token and claims of each block that the model can read. It drops the others."""
    for position, item in enumerate(received.items):
        if item.is_reasoning and (claims := _claims(item.block)):
            received.reasoning_from.add(claims["model"])
            if claims["model"] == received.model_id:
                yield position, item.block.get("signature") or item.block["data"], claims


def _claims(block):
    return unseal(block.get("signature") or block.get("data"), block.get("thinking", ""))


def _merged(messages):
    turns = []
    for message in messages:
        require(message["role"] in ("user", "assistant"), 15, "messages: unexpected role")
        require(message["content"], 15, "messages: all messages must have non-empty content")
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(blocks_of(message["content"]))
    return turns


def _check_options(received, model):
    body = received.body
    for name in ("temperature", "top_p", "top_k"):
        require(name not in body, 1, f"{name}: Extra inputs are not permitted")
    thinking = body.get("thinking", {})
    kind, effort = thinking.get("type"), body.get("output_config", {}).get("effort")
    require(
        kind is None or kind in model.thinking,
        2,
        f'"thinking.type.{kind}" is not supported for this model.',
    )
    require(effort in (None, *model.efforts), 3, f"This model does not support effort {effort}.")
    if model.off_needs_modest_effort and kind in ("disabled", "between_tools"):
        require(effort not in ("xhigh", "max"), 3, f"Effort {effort} needs thinking.")
    limit = body.get("max_tokens")
    require(isinstance(limit, int) and limit > 0, 4, "max_tokens: Field required")
    require(
        limit <= model.output,
        4,
        f"max_tokens: {limit} > {model.output}, which is the maximum allowed",
    )
    if kind == "enabled":
        budget = thinking.get("budget_tokens", 0)
        require(1024 <= budget < limit, 4, "budget_tokens must be from 1024 to below max_tokens")
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        require(model.forces_tools and kind != "enabled", 5, "tool_choice cannot force a tool.")
    if thinking.get("display") == "updates":
        betas = received.headers.get("anthropic-beta", "")
        require("thinking-display-updates" in betas, 35, "thinking.display: Input is not valid")
    if "block_binding" in thinking:
        betas = received.headers.get("anthropic-beta", "")
        require("thinking-binding-controls" in betas, 8, "block_binding: Extra inputs")


def _check_content(received):
    for item in received.items:
        inner = item.block.get("content")
        for block in [item.block, *(inner if isinstance(inner, list) else ())]:
            if block.get("type") == "text":
                require(block["text"].strip(), 15, "text blocks must contain non-whitespace text")
        if item.block.get("is_error"):
            require(inner, 15, "content cannot be empty if `is_error` is true")


def _check_calls(turns):
    seen, open_calls = set(), []
    for role, blocks in [*turns, ("end", [])]:
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        for answer in answers:
            require(answer in open_calls, 13, f"unexpected tool_use_id found: {answer}")
            open_calls.remove(answer)
        require(
            not open_calls,
            12,
            f"ids were found without `tool_result` blocks immediately after: {open_calls}",
        )
        leading = all(block["type"] == "tool_result" for block in blocks[: len(answers)])
        require(leading, 12, "`tool_result` blocks must come first in their message")
        for call in (block for block in blocks if block["type"] == "tool_use"):
            require(role == "assistant", 14, "`tool_use` blocks belong in assistant messages")
            require(re.fullmatch(r"[a-zA-Z0-9_-]+", call["id"]), 14, "tool_use.id: bad pattern")
            require(call["id"] not in seen, 14, "`tool_use` ids must be unique")
            require(isinstance(call.get("input"), dict), 14, "tool_use.input: not a dictionary")
            seen.add(call["id"])
            open_calls.append(call["id"])


def _check_thinking(received, model, turns):
    replies = [blocks for role, blocks in turns if role == "assistant"]
    for blocks in replies:
        require(blocks[-1]["type"] not in THINKING, 10, "The final block cannot be `thinking`.")
        for block in blocks:
            require(block["type"] not in THINKING or _claims(block), 7, _INVALID_SIGNATURE)
    if replies:
        _check_unmodified(replies[-1])
    prefixes = received.prefixes(reasoning=False)
    previous = None
    for position, token, claims in list(own_thinking(received)):
        start = position
        while received.items[start - 1].role == "assistant":
            start -= 1
        intact = claims["prefix"] == prefixes[start - 1] and previous in (None, claims["after"])
        message = f"{_INVALID_SIGNATURE}. The block is bound to a different conversation."
        require(intact or not model.bound, 8, message)
        previous = digest(token)
    if received.body.get("thinking", {}).get("type") == "enabled":
        opening = _opening_of_tool_turn(turns)
        require(
            opening is None or opening["type"] in THINKING,
            11,
            "Expected `thinking` or `redacted_thinking` at the start of the assistant's turn.",
        )


def _check_unmodified(blocks):
    found = [
        (_claims(block), index > 0 and blocks[index - 1]["type"] in THINKING)
        for index, block in enumerate(blocks)
        if block["type"] in THINKING
    ]
    for place, (claims, touches_previous) in enumerate(found):
        require(
            (claims["place"], claims["of"], claims["touches"])
            == (place, len(found), touches_previous),
            9,
            "`thinking` or `redacted_thinking` blocks in the latest assistant message "
            "cannot be modified.",
        )


def _opening_of_tool_turn(turns):
    opening = None
    for role, blocks in reversed(turns):
        if role == "assistant":
            opening = blocks[0]
        elif blocks[0]["type"] != "tool_result":
            break
    return opening


def _check_schemas(received):
    tools = received.body.get("tools", ())
    strict = [tool["input_schema"] for tool in tools if tool.get("strict")]
    require(len(strict) <= 20, 16, "Too many strict tools.")
    enforced = [*strict, *([received.schema] if received.schema else [])]
    parts = [part for schema in enforced for part in schemas.subschemas(schema)]
    for schema in enforced:
        require(schemas.is_closed(schema), 16, "'additionalProperties' must be set to false")
        require(not schemas.is_recursive(schema), 16, "Recursive schemas are not supported")
    require(not any(_BOUNDS & part.keys() for part in parts), 16, "Bounds are not supported")
    optional = sum(len(schemas.optional_properties(schema)) for schema in enforced)
    unions = sum("anyOf" in part or isinstance(part.get("type"), list) for part in parts)
    require(optional <= 24 and unions <= 16, 16, "Schemas are too complex to compile.")


def _check_media(body):
    def damaged(blocks, path):
        for index, block in enumerate(blocks if isinstance(blocks, list) else ()):
            if DAMAGE in base64.b64decode(block.get("source", {}).get("data", "")[:128] + "=="):
                yield f"{path}.content.{index}"
            yield from damaged(block.get("content"), f"{path}.content.{index}")

    paths = [
        path
        for index, message in enumerate(body["messages"])
        for path in damaged(message["content"], f"messages.{index}")
    ]
    details = {"error_code": "media_processing_failed", "paths": paths}
    require(not paths, 36, "Could not process the content.", details)


def _check_sizes(received, model):
    body = received.body
    lists = [body.get("system"), body.get("tools"), *(m["content"] for m in body["messages"])]
    blocks = [body, *(block for each in lists if isinstance(each, list) for block in each)]
    markers = sum("cache_control" in block for block in blocks)
    require(markers <= 4, 17, "A maximum of 4 blocks with cache_control may be provided.")
    images = received.images
    require(len(images) <= (100 if model.window <= 200_000 else 600), 17, "Too many images.")
    for source in (image["source"] for image in images):
        known = re.fullmatch(r"image/(jpeg|png|gif|webp)", source["media_type"])
        require(known, 17, "image.source.media_type: unsupported")
        require(len(source["data"]) * 3 // 4 <= 5 * 2**20, 17, "image exceeds 5 MB maximum")
        head = base64.b64decode(source["data"][:32])
        if head.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") and len(head) == 24:
            side = max(struct.unpack(">II", head[16:]))
            require(side <= (2000 if len(images) > 20 else 8000), 17, "image dimensions exceed")
