"""A request as the server saw it, with the same accessors for every protocol."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

IMAGE_TOKENS = 1000
_IMAGES = ("image", "input_image", "image_url")
_DOCUMENTS = ("document", "input_file", "file")
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_CHAT_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
_BUDGET_LEVELS = ((5000, "low"), (12_000, "medium"), (24_000, "high"))


class RejectedError(Exception):
    """A broken rule, by its number."""

    def __init__(self, rule, message, code=None):
        super().__init__(f"rule {rule}: {message}")
        self.message = message
        self.code = code


def require(condition, rule, message, code=None):
    if not condition:
        raise RejectedError(rule, message, code)


class Item(NamedTuple):
    """One content block, call or result, however the request grouped them into messages."""

    role: str
    block: dict

    @property
    def is_reasoning(self):
        return self.block.get("type") in _REASONING


def blocks_of(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in content or ()]


@dataclass
class Received:
    provider: str
    protocol: str
    body: dict
    # With names in lower case.
    headers: dict[str, str]
    # Each `provider:model` whose reasoning, signatures or ciphertext it holds.
    reasoning_from: set[str] = field(default_factory=set)
    cached_tokens: int = 0

    @property
    def model(self):
        return self.body.get("model", "")

    @property
    def model_id(self):
        return f"{self.provider}:{self.model}"

    @property
    def key(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def effort(self):
        """The thinking level: `off` however it was spelt, and None if it was left out."""
        body = self.body
        if "think" in body:
            return body["think"] or "off"
        thinking = body.get("thinking", {})
        template = body.get("chat_template_kwargs", {})
        if thinking.get("type") in ("disabled", "between_tools"):
            return "off"
        if budget := thinking.get("budget_tokens"):
            return next((level for most, level in _BUDGET_LEVELS if budget <= most), "xhigh")
        if template.get("enable_thinking") is False:
            return "off"
        effort = (
            body.get("output_config", {}).get("effort")
            or body.get("reasoning", {}).get("effort")
            or body.get("reasoning_effort")
            or template.get("reasoning_effort")
        )
        return "off" if effort == "none" else effort

    @property
    def max_tokens(self):
        names = ("max_tokens", "max_output_tokens", "max_completion_tokens")
        return next(
            (self.body[name] for name in names if name in self.body),
            self.body.get("options", {}).get("num_predict"),
        )

    @property
    def schema(self):
        """The JSON schema that the answer must follow, if any."""
        form = (
            self.body.get("output_config", {}).get("format")
            or self.body.get("text", {}).get("format")
            or self.body.get("response_format", {}).get("json_schema")
        )
        return form.get("schema") if form else self.body.get("format")

    @property
    def marks_cache(self):
        """Whether Claude would cache all of it."""
        last = self.body.get("messages", [{}])[-1].get("content")
        return "cache_control" in self.body or (
            isinstance(last, list) and "cache_control" in last[-1]
        )

    @property
    def tools(self):
        return [
            tool.get("function", tool).get("name") or tool["type"]
            for tool in self.body.get("tools", ())
        ]

    @cached_property
    def items(self):
        """The tools, the system prompt and then the history."""
        body = self.body
        items = [Item("tools", {"tools": blocks_of(body.get("tools"))})]
        system = body.get("system") or body.get("instructions")
        items += [Item("system", block) for block in blocks_of(system)]
        for message in body.get("messages") or body.get("input") or ():
            items += _items_of(message)
        return items

    @property
    def system(self):
        return _text(item for item in self.items if item.role == "system")

    @cached_property
    def text(self):
        """All text in the system prompt and the history, reasoning and arguments included."""
        return _text(self.items[1:])

    @property
    def last_user_text(self):
        said = [item for item in self.items if item.role == "user" and "text" in item.block]
        # On Chat Completions the app's briefing shares the text with the user's words.
        return _text(said[-1:]).rpartition("</muxdesk>\n\n")[2]

    @property
    def results(self):
        """The text of each tool result, oldest first."""
        return [_text([item]) for item in self.items if item.role == "tool"]

    @property
    def ends_with_result(self):
        return self.items[-1].role == "tool"

    @cached_property
    def images(self):
        return self._blocks(_IMAGES)

    @cached_property
    def documents(self):
        return self._blocks(_DOCUMENTS)

    def _blocks(self, kinds):
        blocks = [item.block for item in self.items]
        for item in self.items:
            inner = item.block.get("content") or item.block.get("output")
            blocks += inner if item.role == "tool" and isinstance(inner, list) else []
        return [block for block in blocks if block.get("type") in kinds]

    @cached_property
    def encoded(self):
        return [json.dumps(item, sort_keys=True).encode() for item in self.items]

    @cached_property
    def tokens(self):
        size = sum(map(len, self.encoded)) - sum(len(json.dumps(each)) for each in self.images)
        return size // 4 + IMAGE_TOKENS * len(self.images)

    def prefixes(self, *, reasoning):
        """A digest of the first item, of the first two, and so on."""
        running, digests = hashlib.blake2b(self.model_id.encode(), digest_size=8), []
        for item, encoded in zip(self.items, self.encoded, strict=True):
            if reasoning or not item.is_reasoning:
                running.update(encoded)
            digests.append(running.hexdigest())
        return digests

    def extends(self, earlier):
        """Whether everything in the earlier request stands unchanged at the start of this one."""
        return self.encoded[: len(earlier.encoded)] == earlier.encoded


def _items_of(message):
    kind, role = message.get("type", "message"), message.get("role", "assistant")
    if kind == "function_call_output" or role == "tool":
        if isinstance(message.get("content"), list):
            message = message | {"content": "".join(each["text"] for each in message["content"])}
        return [Item("tool", message)]
    if kind != "message":
        return [Item("assistant", message)]
    role = "system" if role == "developer" else role
    thoughts = {name: message[name] for name in _CHAT_REASONING_FIELDS if message.get(name)}
    thoughts |= {"reasoning": message["thinking"]} if message.get("thinking") else {}
    labels = {name: message[name] for name in ("id", "phase") if name in message}
    return [
        *([Item(role, {"type": "reasoning", **thoughts})] if thoughts else []),
        *(
            Item("tool" if block.get("type") == "tool_result" else role, block | labels)
            for block in blocks_of(message.get("content"))
        ),
        *(Item(role, {"type": "image", "data": data}) for data in message.get("images", ())),
        *(Item(role, call) for call in message.get("tool_calls", ())),
    ]


def _text(items):
    return "\n".join(text for item in items for text in _strings(item.block))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
    elif isinstance(value, dict):
        if "input" in value:
            yield json.dumps(value["input"], ensure_ascii=False)
        if isinstance(value.get("arguments"), dict):
            yield json.dumps(value["arguments"], ensure_ascii=False)
        for name in ("text", "thinking", "summary", "content", "output", "function", "arguments"):
            yield from _strings(value.get(name))
        for name in _CHAT_REASONING_FIELDS:
            yield from _strings(value.get(name))
