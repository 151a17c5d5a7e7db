"""Reads the lines of Ollama's own API, as the Chat Completions chunks that they resemble."""

from itertools import count as numbers

from muxdesk.providers.json_values import Json, count, dig, objects, text
from muxdesk.providers.wire.chat_events import ChatReader
from muxdesk.providers.wire.reply_builder import ReplyBuilder


class OllamaReader:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._chat = ChatReader(builder)
        self._places = numbers()

    def read(self, event: Json) -> None:
        # Each call comes whole, and older versions give it neither an id nor an index.
        calls = objects(dig(event, "message", "tool_calls"))
        delta = {
            "reasoning": text(event, "message", "thinking"),
            "content": text(event, "message", "content"),
            "tool_calls": [call | {"index": next(self._places)} for call in calls],
        }
        self._chat.read({"choices": [{"delta": delta}]})
        if event.get("done"):
            self._chat.read({"choices": [{"finish_reason": text(event, "done_reason") or "stop"}]})
            usage = {
                "prompt_tokens": count(event, "prompt_eval_count"),
                "prompt_cache_hit_tokens": count(event, "prompt_eval_cached_count"),
                "completion_tokens": count(event, "eval_count"),
            }
            self._chat.read({"usage": usage})
