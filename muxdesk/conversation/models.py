"""Providers and models as data. A model is always named `provider:model`."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.conversation.usage import Usage

WireProtocol = Literal["anthropic", "responses", "chat"]
# Of what runs a turn. With `compaction`, muxdesk decides what stays in the context. With
# `requests`, it sees each request, and can make others to the same model.
Ability = Literal["compaction", "steering", "requests"]


@record
class ProviderConfig:
    """A `[providers.NAME]` table. Empty fields come from the preset, which defaults to NAME."""

    preset: str = ""
    protocol: WireProtocol | Literal[""] = ""
    base_url: str = ""
    api_key_env: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    models: tuple[str, ...] = ()


@record
class Prices:
    """US dollars for a million tokens, below any price tier."""

    input: float
    output: float
    # For input that is read from the prompt cache, and for input that is put in it.
    cached: float
    cache_write: float

    def cost(self, usage: Usage) -> float:
        read, written = usage.cached_tokens, usage.cache_write_tokens
        return (
            (usage.input_tokens - read - written) * self.input
            + read * self.cached
            + written * self.cache_write
            + usage.output_tokens * self.output
        ) / 1e6


@record
class ModelFacts:
    """What the rest of the app may assume about one model."""

    id: str
    protocol: WireProtocol
    context_window: int
    max_output_tokens: int
    levels: tuple[ThinkingLevel, ...]
    accepts_images: bool
    # Its reasoning signatures cover the system prompt, the tools and every earlier message.
    prefix_bound: bool = False
    # False when the window is a safe default and not something that anyone reported.
    window_known: bool = True
    # A script stands in for a model, so no side call or experiment should run beside it.
    scripted: bool = False
    # None if unknown. Most are known only after a request, or from `Gateway.priced_facts`.
    prices: Prices | None = None
    # A request with more input than this costs more for every token.
    price_tier_tokens: int | None = None
    # How long an unused prompt cache lasts, if that is known.
    cache_secs: int | None = None
    # If not, it gets the text of a PDF.
    accepts_documents: bool = False
    accepts_tools: bool = True
    # The title of the program that runs its turns. Empty for muxdesk's own loop.
    agent: str = ""
    lacks: tuple[Ability, ...] = ()
    # Its provider searches the web for it.
    searches: bool = False


def split_model(model: str) -> tuple[str, str]:
    """The provider's name in lower case and the model's name, which may hold more colons."""
    provider, _, name = model.partition(":")
    if not provider.strip() or not name.strip():
        raise MuxdeskError(
            f"{model!r} is not a model. Write provider:model, such as openai:gpt-6-luna."
        )
    return provider.strip().lower(), name.strip()


def normalize_model(model: str) -> str:
    return ":".join(split_model(model))
