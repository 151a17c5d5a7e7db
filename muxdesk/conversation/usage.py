"""Tokens, money and time."""

from typing import Literal

from muxdesk.base.records import record

Purpose = Literal["main", "system1", "compaction"]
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
class UsageReport:
    """A session's totals over all of its branches."""

    main: Usage
    system1: Usage
    compaction: Usage
    # An estimate: tokens that filtering kept from the main model, less System 1's own.
    tokens_saved: int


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
