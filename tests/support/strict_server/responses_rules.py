"""Rules 18 to 25: what OpenAI's Responses API answers with 400."""

import re

from tests.support.strict_server import schemas, searches
from tests.support.strict_server.received import require
from tests.support.strict_server.seals import unseal

_THINKING = ("low", "medium", "high", "xhigh")
_EFFORTS = (
    (r"gpt-6(\.[23])?-astra|gpt-6\.[12]-sol", (*_THINKING, "max")),
    (r"gpt-6\.1-terra|gpt-6-(sol|luna)|gpt-5\.6-\w+", ("none", *_THINKING, "max")),
    (r"gpt-5\.[245]-pro", ("medium", "high", "xhigh")),
    (r"gpt-5\.[245](-mini|-nano)?", ("none", *_THINKING)),
    (r"gpt-5\.1", ("none", "low", "medium", "high")),
    (r"gpt-4.*", ()),
    (r".*", ("none", *_THINKING)),
)


def efforts_of(model):
    undated = re.sub(r"-\d{4}-\d\d-\d\d$", "", model)
    return next(efforts for pattern, efforts in _EFFORTS if re.fullmatch(pattern, undated))


def check(received):
    body = received.body
    _check_options(body)
    searches.check_gpt(received)
    _check_reasoning(received)
    _check_calls(body["input"])
    # A function tool is strict unless it says otherwise.
    functions = [tool for tool in body.get("tools", ()) if tool["type"] != "web_search"]
    strict = [tool["parameters"] for tool in functions if tool.get("strict", True)]
    form = body.get("text", {}).get("format", {})
    for schema in [*strict, *([form["schema"]] if form.get("strict") else [])]:
        require(schemas.is_closed(schema), 25, "'additionalProperties' is required to be false")
        optional = schemas.optional_properties(schema)
        require(not optional, 25, f"'required' must include every key. Missing {optional}.")


def _check_options(body):
    effort, accepted = body.get("reasoning", {}).get("effort"), efforts_of(body["model"])
    if effort is not None:
        require(accepted, 18, "Unsupported parameter: 'reasoning.effort'.", "unsupported_parameter")
        message = f"Unsupported value: '{effort}' is not supported for 'reasoning.effort'."
        require(effort in accepted, 18, message, "unsupported_value")
    for name in ("temperature", "top_p"):
        allowed = name not in body or effort == "none" or not accepted
        require(allowed, 18, f"Unsupported parameter: '{name}'.", "unsupported_parameter")
    require(body.get("max_output_tokens", 16) >= 16, 18, "'max_output_tokens' must be >= 16.")


def _check_reasoning(received):
    items = received.body["input"]
    present = set()
    for index, item in enumerate(items):
        item_id = item.get("id", "")
        if item.get("type") == "reasoning":
            _check_ciphertext(received, item)
            following = next((i for i in items[index:] if i.get("type") != "reasoning"), {})
            require(
                following.get("id", "").startswith(("fc", "msg")),
                19,
                f"Item '{item_id}' of type 'reasoning' was provided without its required "
                "following item.",
            )
            present.add(item_id)
        elif item_id:
            prefix = "fc" if item.get("type") == "function_call" else "msg"
            require(item_id.startswith(prefix), 20, f"Expected an ID that begins with '{prefix}'.")
            # The ids that this server issues end with that of the reasoning before them.
            needed = re.search(r"rs_\w+$", item_id)
            require(
                not needed or needed[0] in present,
                20,
                f"Item '{item_id}' was provided without its required 'reasoning' item.",
            )


def _check_ciphertext(received, item):
    if not item.get("encrypted_content"):
        require(
            received.body.get("store", True),
            21,
            f"Item '{item['id']}' not found. Items are not persisted when `store` is false.",
        )
        return
    claims = unseal(item["encrypted_content"], item["id"])
    require(
        claims and claims["model"].partition(":")[0] == received.provider,
        22,
        f"The encrypted content for item {item['id']} could not be verified.",
        "invalid_encrypted_content",
    )
    received.reasoning_from.add(claims["model"])


def _check_calls(items):
    unanswered = []
    for item in items:
        call_id = item.get("call_id", "")
        require(len(call_id) <= 64, 24, "'call_id': string too long.", "string_above_max_length")
        if item.get("type") == "function_call":
            unanswered.append(call_id)
        elif item.get("type") == "function_call_output":
            message = f"No tool call found for function call output with call_id {call_id}."
            require(call_id in unanswered, 23, message)
            unanswered.remove(call_id)
    require(not unanswered, 23, f"No tool output found for function call {unanswered}.")
