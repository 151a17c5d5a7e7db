"""Reads the events of Anthropic's Messages API."""

import json

from muxdesk.conversation.usage import Usage
from muxdesk.providers.json_values import Json, count, dig, text
from muxdesk.providers.wire.reply_builder import OpenPart, ReplyBuilder
from muxdesk.providers.wire.stops import note_stop


class AnthropicReader:
    """Blocks are tracked by index, because llama.cpp lets them overlap."""

    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._reason = "end_turn"
        self._usage: Json = {}
        # Arguments that came whole in a block's start. They count only if no delta follows.
        self._inputs: dict[int, str] = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._count(dig(event, "message", "usage"))
            case "content_block_start":
                self._start(count(event, "index"), event.get("content_block"))
            case "content_block_delta":
                self._extend(count(event, "index"), event.get("delta"))
            case "message_delta":
                self._count(event.get("usage"))
                self._note_stop(event.get("delta"))
            case "message_stop":
                for index, arguments in self._inputs.items():
                    self._builder.append(self._builder.parts[index], arguments)
                note_stop(self._builder, self._reason)
                self._builder.complete = True

    def _start(self, index: int, block: object) -> None:
        builder = self._builder
        match text(block, "type"):
            case "text":
                builder.append(builder.part(index, "text"), text(block, "text"))
            case "thinking":
                part = self._thinking(index)
                part.metadata["signature"] = text(block, "signature")
                builder.append(part, text(block, "thinking"))
            case "redacted_thinking":
                builder.part(index, "reasoning").metadata["redacted"] = text(block, "data")
            case "tool_use":
                builder.call(index, text(block, "id"), text(block, "name"))
                if arguments := dig(block, "input"):
                    self._inputs[index] = json.dumps(arguments)
            case unknown:
                builder.skip(unknown)

    def _thinking(self, index: int) -> OpenPart:
        part = self._builder.part(index, "reasoning")
        if self._builder.thinking_is_notes:
            part.metadata["note"] = True
        return part

    def _extend(self, index: int, delta: object) -> None:
        builder = self._builder
        match text(delta, "type"):
            case "text_delta":
                builder.append(builder.part(index, "text"), text(delta, "text"))
            case "thinking_delta":
                builder.append(self._thinking(index), text(delta, "thinking"))
            case "signature_delta":
                metadata = builder.part(index, "reasoning").metadata
                metadata["signature"] = metadata.get("signature", "") + text(delta, "signature")
            case "input_json_delta" if index in builder.parts and text(delta, "partial_json"):
                self._inputs.pop(index, None)
                builder.append(builder.parts[index], text(delta, "partial_json"))
            case "input_json_delta" | "citations_delta":
                pass
            case unknown:
                builder.skip(unknown)

    def _note_stop(self, delta: object) -> None:
        self._reason = text(delta, "stop_reason") or self._reason
        if self._reason == "schema_enforcement_failed":
            note_stop(self._builder, self._reason)
        if explanation := text(delta, "stop_details", "explanation"):
            self._builder.warn(explanation)

    def _count(self, usage: object) -> None:
        """Counts are cumulative, and later ones win: Ollama's first are wrong."""
        if isinstance(usage, dict):
            self._usage |= {name: value for name, value in usage.items() if value}
        read = count(self._usage, "cache_read_input_tokens")
        written = count(self._usage, "cache_creation_input_tokens")
        self._builder.usage = Usage(
            input_tokens=count(self._usage, "input_tokens") + read + written,
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=count(self._usage, "output_tokens"),
            reasoning_tokens=count(self._usage, "output_tokens_details", "thinking_tokens"),
            cost=None,
        )
