"""What asks a provider for its own web search, and what its events say of one."""

import json
import re
from collections.abc import Mapping
from typing import ClassVar

from muxdesk.conversation.models import WireProtocol
from muxdesk.conversation.web_search import Findings, Source, is_web_address
from muxdesk.providers.json_values import Json, count, dig, objects, text
from muxdesk.providers.wire.reply_builder import is_whole_object

MOST_SEARCHES = 3


class SearchReader:
    """Reads one reply, beside the protocol's own reader, which has its text and its tokens."""

    fields: ClassVar[Json]

    def __init__(self, paused: list[Json]) -> None:
        # The content of the replies that this one continues, and then its own.
        self.content = list(paused)
        self.is_paused = False
        # Those of this reply that succeeded. Each has a fee.
        self.searches = 0

    def read(self, event: Json) -> None:
        raise NotImplementedError

    def findings(self, said: str) -> Findings:
        raise NotImplementedError


class AnthropicSearch(SearchReader):
    # Every Claude takes this version, and it cites. Later ones filter results by running code.
    fields: ClassVar[Json] = {
        "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": MOST_SEARCHES}]
    }

    def __init__(self, paused: list[Json]) -> None:
        super().__init__(paused)
        self._open: Json = {}
        self._input = ""

    def read(self, event: Json) -> None:
        delta, block = event.get("delta"), self._open
        match event.get("type"):
            case "content_block_start" if isinstance(start := event.get("content_block"), dict):
                self._open, self._input = start, ""
                self.content.append(start)
                self.searches += isinstance(start.get("content"), list)
            case "content_block_delta":
                for name in ("text", "thinking", "signature"):
                    if piece := text(delta, name):
                        block[name] = text(block, name) + piece
                if citation := dig(delta, "citation"):
                    block["citations"] = [*objects(block.get("citations")), citation]
                self._input += text(delta, "partial_json")
            case "message_delta":
                self.is_paused = text(delta, "stop_reason") == "pause_turn"
                counted = count(event, "usage", "server_tool_use", "web_search_requests")
                self.searches = counted or self.searches
            case "content_block_stop" if self._input:
                # Only a reply that was cut off has half an input, and that is never continued.
                block["input"] = json.loads(self._input) if is_whole_object(self._input) else {}

    def findings(self, said: str) -> Findings:
        found: dict[str, Source] = {}
        cited: dict[str, Source] = {}
        answer, notes = "", []
        for block in self.content:
            if code := text(block, "content", "error_code"):
                notes.append(f"A search failed with {code[:80]}.")
            for each in objects(block.get("content")):
                _add(found, each, date=text(each, "page_age"))
            # What it says before any result is only that it will search.
            if block.get("type") == "text" and found:
                citations = objects(block.get("citations"))
                for each in citations:
                    _add(cited, each, date=found.get(text(each, "url"), Source("")).date)
                urls = {text(each, "url") for each in citations}
                marks = (f"[{number}]" for number, url in enumerate(cited, 1) if url in urls)
                answer += text(block, "text") + "".join(marks)
            elif block.get("type") == "server_tool_use":
                answer = answer.rstrip() + "\n\n"
        return Findings(_cited_first(cited, found), answer.strip(), tuple(dict.fromkeys(notes)))


class ResponsesSearch(SearchReader):
    fields: ClassVar[Json] = {
        # Without a location, OpenAI takes the user to be in the United States.
        "tools": [{"type": "web_search", "user_location": {"type": "approximate"}}],
        # Opening a page counts as a call too.
        "max_tool_calls": 2 * MOST_SEARCHES,
        "include": ["web_search_call.action.sources"],
    }

    def read(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self.content += objects([item := event.get("item")])
            is_call = (text(item, "type"), text(item, "status")) == ("web_search_call", "completed")
            self.searches += is_call and text(item, "action", "type") in ("search", "")

    def findings(self, said: str) -> Findings:
        found: dict[str, Source] = {}
        cited: dict[str, Source] = {}
        for item in self.content:
            for each in objects([item.get("action")]) + objects(dig(item, "action", "sources")):
                _add(found, each)
            for part in objects(item.get("content")):
                for each in objects(part.get("annotations")):
                    _add(cited, each)
        has_failed = any(each.get("status") == "failed" for each in self.content)
        return Findings(
            _cited_first(cited, found), said.strip(), ("A search failed.",) * has_failed
        )


def _add(sources: dict[str, Source], entry: Json, date: str = "") -> None:
    # OpenAI marks the addresses that it cites, which would make two sources of one.
    url = re.sub(r"[?&]utm_source=openai$", "", text(entry, "url"))
    if is_web_address(url):
        sources.setdefault(url, Source(url, text(entry, "title"), text(entry, "cited_text"), date))


def _cited_first(cited: Mapping[str, Source], found: Mapping[str, Source]) -> tuple[Source, ...]:
    return (*cited.values(), *(each for url, each in found.items() if url not in cited))


SEARCH_READERS: dict[WireProtocol, type[SearchReader]] = {
    "anthropic": AnthropicSearch,
    "responses": ResponsesSearch,
}
