"""Reads Chat Completions chunks, in every dialect at once."""

import json

from muxdesk.conversation.usage import Usage
from muxdesk.providers.errors import StreamError
from muxdesk.providers.json_values import DONE, Json, count, dig, objects, text
from muxdesk.providers.wire.reply_builder import OpenPart, ReplyBuilder, is_whole_object
from muxdesk.providers.wire.stops import note_stop
from muxdesk.providers.wire.think_tags import ThinkTags, split_unopened

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_STREAMED_DETAILS = ("text", "summary")
_READ_FIELDS = {"content", "refusal", "tool_calls", "function_call", "reasoning_details"}
# They describe the content and are not part of it.
_LABELS = {
    *("role", "name", "id", "tool_call_id", "type", "channel", "phase", "annotations"),
    *("token_ids", "logprobs", "extra_content", "extra_fields", "provider_specific_fields"),
    *("thinking_blocks", "reasoning_opaque", "padding", "obfuscation"),
}
_KNOWN_FIELDS = {*_READ_FIELDS, *_REASONING_FIELDS, *_LABELS}


class ChatReader:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._tags = ThinkTags()
        # By index, the open call's key among the parts. By key, the id that the server gave.
        self._keys: dict[int, int] = {}
        self._given_ids: dict[int, str] = {}
        self._on_used_index: set[int] = set()
        self._refused = False

    def read(self, event: Json) -> None:
        builder = self._builder
        if event is DONE:
            # Some servers give no reason, but a stream that broke off would lack this too.
            self._end("stop")
            builder.complete = True
        if isinstance(usage := event.get("usage"), dict):
            builder.usage = _usage(usage)
        if "choices" not in event and (text(event, "detail") or text(event, "message")):
            raise StreamError(event)
        # Only one answer is asked for. Gateways to Claude give each of its blocks a choice.
        for choice in objects(event.get("choices")):
            if choice.get("error"):
                raise StreamError(choice["error"])
            self._extend(choice.get("delta") or {"content": choice.get("text")})
            # A server that does not really stream sends one chunk with the whole message.
            if whole := choice.get("message"):
                calls = None if self._keys else {"tool_calls": dig(whole, "tool_calls")}
                self._extend(calls if builder.parts else whole)
            if reason := text(choice, "finish_reason") or text(choice, "finishReason"):
                # OpenRouter makes "stop" of reasons that it does not know.
                native = text(choice, "native_finish_reason")
                self._end(native if "MALFORMED" in native else reason)
        if isinstance(usage, dict):
            # Some servers count in every chunk. The last count comes with no choices.
            builder.complete = builder.stop is not None and not event.get("choices")

    def _extend(self, delta: object) -> None:
        if not isinstance(delta, dict):
            self._read_content(delta)
            return
        builder = self._builder
        # vLLM sends the same text under two names.
        if name := next((name for name in _REASONING_FIELDS if text(delta, name)), None):
            self._reasoning().metadata["field"] = name
            builder.append(self._reasoning(), text(delta, name))
        for detail in objects(delta.get("reasoning_details")):
            _merge_detail(self._reasoning().metadata.setdefault("details", []), detail)
        self._refused |= bool(text(delta, "refusal"))
        self._read_content(delta.get("content"))
        self._read_content(text(delta, "refusal"))
        calls = delta.get("tool_calls")
        for call in objects(calls) or objects([calls]):
            self._extend_call(call if "function" in call else {**call, "function": call})
        if not calls and (legacy := delta.get("function_call")):
            self._extend_call({"index": 0, "function": legacy})
        for name in delta.keys() - _KNOWN_FIELDS:
            if delta[name] and isinstance(delta[name], str | list | dict):
                builder.skip(name)

    def _read_content(self, content: object) -> None:
        """A string, or typed chunks as Mistral and some gateways send them."""
        match content:
            case None | "":
                pass
            case str():
                self._say(*self._tags.feed(content))
            case list():
                for chunk in content:
                    self._read_content(chunk)
            case {"type": "thinking" | "reasoning"}:
                thought = (
                    dig(content, "thinking") or dig(content, "summary") or dig(content, "text")
                )
                pieces = [text(each, "text") for each in objects(thought)]
                self._builder.append(
                    self._reasoning(), thought if isinstance(thought, str) else "".join(pieces)
                )
            case {"text": said}:
                self._read_content(said)
            case int() | float():
                # Some gateways parse a token that looks like JSON.
                self._read_content(json.dumps(content))
            case _:
                self._builder.skip(text(content, "type") or "untyped")

    def _reasoning(self) -> OpenPart:
        return self._builder.part("reasoning", "reasoning")

    def _say(self, thought: str, answer: str) -> None:
        if thought.strip() or (thought and "reasoning" in self._builder.parts):
            self._reasoning().metadata["tagged"] = True
            self._builder.append(self._reasoning(), thought)
        if answer:
            self._builder.append(self._builder.part("text", "text"), answer)

    def _extend_call(self, call: Json) -> None:
        index, name = count(call, "index"), text(call, "function", "name")
        arguments = dig(call, "function", "arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        if self._opens_a_call(call, arguments):
            key = len(self._builder.parts)
            if index in self._keys:
                self._on_used_index.add(key)
            self._keys[index] = key
            self._builder.call(key, text(call, "id"), name)
            self._given_ids[key] = text(call, "id")
        part = self._builder.parts[self._keys[index]]
        part.name = part.name or name
        self._builder.append(part, arguments)
        if signature := text(call, "extra_content", "google", "thought_signature"):
            part.signature = signature

    def _opens_a_call(self, call: Json, arguments: str) -> bool:
        key = self._keys.get(count(call, "index"))
        if key is None:
            return True
        name, given_id = text(call, "function", "name"), text(call, "id")
        if not name:
            return False
        if given_id and self._given_ids[key]:
            return given_id != self._given_ids[key]
        # Gemini sends whole calls with no index, and at times with no id either.
        part = self._builder.parts[key]
        is_another = name != part.name or (arguments.strip() and is_whole_object(part.text))
        return bool(part.name and is_another)

    def _end(self, reason: str) -> None:
        builder = self._builder
        self._say(*self._tags.flush())
        if "reasoning" not in builder.parts:
            self._add_implied_reasoning()
        self._drop_repeated_calls()
        note_stop(builder, "refusal" if self._refused else reason)

    def _drop_repeated_calls(self) -> None:
        """A last chunk may list the calls again. Two that are meant have an id or index each."""
        parts = self._builder.parts
        earlier: dict[tuple[str, str], list[str]] = {}
        for key, given_id in self._given_ids.items():
            ids = earlier.setdefault((parts[key].name, parts[key].text), [])
            if key in self._on_used_index and ids and (not given_id or given_id in ids):
                parts[key].repeated = True
            ids.append(given_id)

    def _add_implied_reasoning(self) -> None:
        parts = self._builder.parts
        reasoning = OpenPart("reasoning")
        if "text" in parts and (split := split_unopened(parts["text"].text)):
            reasoning.pieces, parts["text"].pieces = [split[0]], [split[1]]
            reasoning.metadata["tagged"] = True
        # A signature is replayed only beside valid reasoning, even if that has no text.
        if reasoning.pieces or any(part.signature for part in parts.values()):
            self._builder.parts = {"reasoning": reasoning, **parts}


def _merge_detail(details: list[Json], detail: Json) -> None:
    """OpenRouter streams a block in pieces and wants it back whole."""
    last = details[-1] if details else {}
    same_block = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    if not (details and same_block) or "data" in detail or last.get("signature"):
        details.append(dict(detail))
        return
    joined = {name: text(last, name) + text(detail, name) for name in _STREAMED_DETAILS}
    last |= {name: value for name, value in (detail | joined).items() if value}


def _usage(usage: Json) -> Usage:
    prompt, cost = count(usage, "prompt_tokens"), usage.get("cost")
    # Gemini leaves thinking out of the completion's count, but not out of the total.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt)
    return Usage(
        input_tokens=prompt,
        cached_tokens=count(usage, "prompt_tokens_details", "cached_tokens")
        or count(usage, "prompt_cache_hit_tokens"),
        cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens")
        or count(usage, "cache_creation_input_tokens"),
        output_tokens=output,
        reasoning_tokens=count(usage, "completion_tokens_details", "reasoning_tokens"),
        cost=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
    )
