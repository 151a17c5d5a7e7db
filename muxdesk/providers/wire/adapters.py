"""Which code speaks which protocol."""

from collections.abc import Callable
from typing import Protocol

from muxdesk.base.records import record
from muxdesk.conversation.models import WireProtocol
from muxdesk.providers.json_values import Json
from muxdesk.providers.optional_fields import without
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.anthropic_events import AnthropicReader
from muxdesk.providers.wire.anthropic_request import anthropic_body, anthropic_headers
from muxdesk.providers.wire.cache_markers import with_cache_markers
from muxdesk.providers.wire.chat_events import ChatReader
from muxdesk.providers.wire.chat_request import chat_body
from muxdesk.providers.wire.ollama_events import OllamaReader
from muxdesk.providers.wire.ollama_request import ollama_body
from muxdesk.providers.wire.reply_builder import ReplyBuilder
from muxdesk.providers.wire.responses_events import ResponsesReader
from muxdesk.providers.wire.responses_request import responses_body


class Reader(Protocol):
    def read(self, event: Json) -> None: ...


@record
class Adapter:
    path: str
    whole_body: Callable[[Plan], Json]
    reader: Callable[[ReplyBuilder], Reader]
    headers: Callable[[Plan], dict[str, str]] = lambda plan: {}
    messages_field: str = "messages"
    # It lies beside /v1, and streams one JSON object a line.
    native: bool = False

    def body(self, plan: Plan) -> Json:
        sampling = {"temperature": plan.profile.temperature, "top_p": plan.profile.top_p}
        given = {name: value for name, value in sampling.items() if value is not None}
        body = with_cache_markers(self.whole_body(plan), plan)
        body.get("options", body).update(given)
        return without(body, plan.profile.omit)


ADAPTERS: dict[str, Adapter] = {
    "anthropic": Adapter("/v1/messages", anthropic_body, AnthropicReader, anthropic_headers),
    "responses": Adapter("/responses", responses_body, ResponsesReader, messages_field="input"),
    "chat": Adapter("/chat/completions", chat_body, ChatReader),
    "ollama": Adapter("/api/chat", ollama_body, OllamaReader, native=True),
}


def wire_of(protocol: WireProtocol, plan: Plan) -> str:
    """The name of the adapter that sends `plan`."""
    return "ollama" if protocol == "chat" and plan.profile.ollama_api else protocol
