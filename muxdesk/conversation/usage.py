"""Tokens, money and time."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from muxdesk.base.amounts import format_cost, format_tokens
from muxdesk.base.records import record

Purpose = Literal["main", "system1", "compaction", "search"]
PURPOSES: Mapping[str, str] = {
    "main": "Replies",
    "system1": "System 1",
    "compaction": "Compaction",
    "search": "Web search",
    "subagent": "Sub-agents",
}
MissReason = Literal[
    "model",
    "idle",
    "tools",
    "compaction",
    "shelving",
    "secrets",
    "instructions",
    "thinking",
    "unknown",
]
MISS_REASONS: Mapping[str, str] = {
    "model": "the model was switched",
    "idle": "the chat was idle too long",
    "tools": "the tools changed",
    "compaction": "the summary changed",
    "shelving": "old results were shelved",
    "secrets": "earlier secrets were masked",
    "instructions": "the instructions changed",
    "thinking": "the reasoning changed",
    "unknown": "no cause is known",
}
BYTES_PER_TOKEN = 3.5


@record
class Usage:
    """One request, or a sum of them. `input_tokens` includes those read from or put in a cache."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    # US dollars. None means that the price is unknown, which is not the same as free.
    cost: float | None = 0.0
    seconds: float = 0.0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
            seconds=self.seconds + other.seconds,
        )


@record
class CacheMiss:
    reason: MissReason
    # Input that the request before had already sent, and what it cost on top of the cached price.
    tokens: int
    cost: float | None

    @property
    def sentence(self) -> str:
        again = f"{format_tokens(self.tokens)} tokens again"
        extra = f"{format_cost(self.cost)} extra" if self.cost else again
        return f"Cache missed: {MISS_REASONS[self.reason]}  ·  {extra}"


@record
class Caching:
    """Checksums of a request's system prompt and tools, and whether it missed the prompt cache."""

    system: int
    tools: int
    miss: CacheMiss | None = None


@record
class UsageReport:
    """A session's totals over all of its branches and its sub-agents."""

    main: Usage
    system1: Usage
    compaction: Usage
    # An estimate: tokens that filtering kept from the main model, less System 1's own.
    tokens_saved: int
    # The part of the total that sub-agents used.
    subagents: Usage = field(default_factory=Usage)
    # The program that the chat was imported from, and what it used there. No total includes it.
    imported: tuple[str, Usage] | None = None
    search: Usage = field(default_factory=Usage)

    @property
    def total(self) -> Usage:
        return self.main + self.system1 + self.compaction + self.search


@record
class ContextReport:
    """How full the next request is. The five shares add up to `tokens`."""

    tokens: int
    window: int
    # True when `tokens` builds on a provider's count and not only on an estimate.
    reported: bool
    system: int
    tools: int
    chat: int
    tool_output: int
    reasoning: int
    # The size at which the chat is compacted. None if that is not automatic.
    compacts_at: int | None = None
