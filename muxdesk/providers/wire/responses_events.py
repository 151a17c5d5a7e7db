"""Reads the events of OpenAI's Responses API."""

from muxdesk.conversation.usage import Usage
from muxdesk.providers.errors import StreamError
from muxdesk.providers.json_values import Json, count, dig, objects, text
from muxdesk.providers.wire.reply_builder import Kind, OpenPart, ReplyBuilder
from muxdesk.providers.wire.stops import note_stop

_ITEMS: dict[str, Kind] = {"message": "text", "reasoning": "reasoning", "function_call": "call"}
_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "call",
}
_REPLAYED_FIELDS = ("id", "summary", "content", "encrypted_content")


class ResponsesReader:
    """llama.cpp sends no indexes and no id for a call, so an item is known by any name it has."""

    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._named: dict[tuple[Kind, object], OpenPart] = {}
        self._latest: dict[Kind, OpenPart] = {}
        self._summary_index = 0
        self._refused = False

    def read(self, event: Json) -> None:
        name = text(event, "type")
        if name in _DELTAS:
            self._extend(_DELTAS[name], event)
        elif name == "response.output_item.added":
            self._begin(event.get("item"), event)
        elif name == "response.output_item.done":
            self._finish(event.get("item"), event)
        elif name in ("response.completed", "response.incomplete", "response.done"):
            self._end(event.get("response"), incomplete=name == "response.incomplete")
        elif name == "response.failed":
            self._count(dig(event, "response", "usage"))
            raise StreamError(dig(event, "response", "error") or event)

    def _find(self, kind: Kind, event: Json, item: object = None) -> OpenPart | None:
        names = _names(event, item)
        return next(
            (self._named[kind, name] for name in names if (kind, name) in self._named), None
        )

    def _open(self, kind: Kind, event: Json, item: object = None) -> OpenPart:
        key = len(self._builder.parts)
        if kind == "call":
            part = self._builder.call(key, text(item, "call_id"), text(item, "name"))
        else:
            part = self._builder.part(key, kind)
        self._named |= {(kind, name): part for name in _names(event, item)}
        self._latest[kind] = part
        return part

    def _begin(self, item: object, event: Json) -> None:
        if kind := _ITEMS.get(text(item, "type")):
            self._open(kind, event, item).phase = text(item, "phase") or None

    def _extend(self, kind: Kind, event: Json) -> None:
        part = self._find(kind, event) or self._latest.get(kind) or self._open(kind, event)
        if kind == "reasoning":
            index = count(event, "summary_index")
            if index != self._summary_index and part.pieces:
                self._builder.append(part, "\n\n")
            self._summary_index = index
        self._builder.append(part, text(event, "delta"))

    def _finish(self, item: object, event: Json) -> None:
        """Only this copy of an item is whole: the first may hold part of the ciphertext."""
        kind = _ITEMS.get(text(item, "type"))
        if kind is None:
            self._builder.skip(text(item, "type"))
            return
        part = self._find(kind, event, item)
        if part is None and kind != "call" and kind in self._latest:
            # Some gateways give the finished item a new id.
            part = None if self._latest[kind].item_id else self._latest[kind]
        part = part or self._open(kind, event, item)
        part.item_id = text(item, "id") or None
        content = objects(dig(item, "content"))
        if kind == "call":
            part.name = part.name or text(item, "name")
            self._builder.settle(part, text(item, "arguments"))
        elif kind == "text":
            part.phase = text(item, "phase") or part.phase
            self._refused |= any(each.get("type") == "refusal" for each in content)
            said = (text(each, "text") or text(each, "refusal") for each in content)
            self._builder.settle(part, "".join(said))
            for each in content:
                if not each.keys() & {"text", "refusal"}:
                    self._builder.skip(text(each, "type"))
        else:
            part.metadata = {name: dig(item, name) for name in _REPLAYED_FIELDS if dig(item, name)}
            thoughts = objects(dig(item, "summary")) or content
            self._builder.settle(part, "\n\n".join(text(each, "text") for each in thoughts))

    def _end(self, response: object, incomplete: bool) -> None:
        builder = self._builder
        self._count(dig(response, "usage"))
        if dig(response, "error"):
            raise StreamError(dig(response, "error"))
        streamed = set(self._latest)
        for item in objects(dig(response, "output")):
            # A gateway may stream some kinds of item, or none, and list the others only here.
            if _ITEMS.get(text(item, "type")) not in streamed:
                self._latest.clear()
                self._finish(item, {})
        status, reason = text(response, "status"), text(response, "incomplete_details", "reason")
        if self._refused or reason == "content_filter":
            builder.stop = "refusal"
        elif incomplete or reason or status == "incomplete":
            builder.stop = "length"
            if reason not in ("", "max_output_tokens", "max_tokens"):
                builder.warn(f"The provider ended this reply early, with “{reason[:80]}”.")
        else:
            note_stop(builder, status or "completed")
        builder.complete = True

    def _count(self, usage: object) -> None:
        self._builder.usage = Usage(
            input_tokens=count(usage, "input_tokens"),
            cached_tokens=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
            output_tokens=count(usage, "output_tokens"),
            reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens"),
            cost=None,
        )


def _names(event: Json, item: object) -> list[object]:
    ids = [text(event, "item_id"), text(item, "id"), text(item, "call_id")]
    index = event.get("output_index")
    return [*filter(None, ids), *([index] if isinstance(index, int) else [])]
