"""A request to a model and what streams back, in no provider's terms."""

from collections.abc import Mapping
from typing import Any

from muxdesk.base.records import record
from muxdesk.conversation.failures import Failure
from muxdesk.conversation.messages import Message, StopReason
from muxdesk.conversation.parts import Reasoning, Text, ToolCall
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.conversation.usage import Usage


@record
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]


@record
class Request:
    """Built by `project` alone.

    Its messages are user, assistant and tool messages. It starts with a user message and does
    not end with an assistant's. No message or text is empty, no two assistant messages touch,
    and the results of a message's calls follow it directly, in the calls' order. Call ids are
    unique and portable, and arguments are JSON objects.
    """

    model: str
    thinking: ThinkingLevel
    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    # Covers the system prompt, the tools and the messages.
    fingerprint: str = ""
    # None leaves the choice to the provider layer. Otherwise room for the answer alone.
    max_output_tokens: int | None = None
    # A JSON schema for the answer, used where the server can enforce one.
    output_schema: Mapping[str, Any] | None = None
    # Set for a conversation that will go on: it turns prompt caching on.
    cache_key: str | None = None
    # Its size, rounded up, if the provider has counted most of it before.
    input_tokens: int | None = None


ReplyPart = Text | Reasoning | ToolCall


@record
class PartDelta:
    """More of the part at `index`: `part.text`, or a call's `arguments`, is only what is new."""

    index: int
    part: ReplyPart


@record
class Retrying:
    """The attempt failed and its deltas are void. The next one starts after `seconds`."""

    failure: Failure
    attempt: int
    attempts: int
    seconds: float


# Among a reply's warnings, if that is why it was cut off.
WINDOW_FULL = "The model's context window is full. Compact the chat to go on."


@record
class Reply:
    """The last item of every stream. Its calls may run only if `stop` is `tool_use`."""

    parts: tuple[ReplyPart, ...]
    stop: StopReason
    usage: Usage
    # The level that was really sent.
    thinking: ThinkingLevel
    # For the user alone: a repair that it took, something that was not understood, a refusal's why.
    warnings: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))


StreamItem = PartDelta | Retrying | Reply
