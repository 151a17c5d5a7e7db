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

    def body(self, plan: Plan) -> Json:
        sampling = {"temperature": plan.profile.temperature, "top_p": plan.profile.top_p}
        given = {name: value for name, value in sampling.items() if value is not None}
        return without(with_cache_markers(self.whole_body(plan), plan) | given, plan.profile.omit)


ADAPTERS: dict[WireProtocol, Adapter] = {
    "anthropic": Adapter("/v1/messages", anthropic_body, AnthropicReader, anthropic_headers),
    "responses": Adapter("/responses", responses_body, ResponsesReader, messages_field="input"),
    "chat": Adapter("/chat/completions", chat_body, ChatReader),
}
