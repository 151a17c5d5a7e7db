"""What chats have used and cost."""

from collections.abc import Sequence

from muxdesk.base.amounts import format_cost
from muxdesk.base.records import record
from muxdesk.conversation.usage import MissReason, Usage

TOKEN_FIELDS = (
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "output_tokens",
    "reasoning_tokens",
)
AMOUNT_FIELDS = ("requests", *TOKEN_FIELDS, "cost", "unpriced_tokens")


@record
class Spent:
    name: str
    requests: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    # US dollars, for all but the `unpriced_tokens`, whose price is unknown.
    cost: float = 0.0
    unpriced_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def usage(self) -> Usage:
        tokens = {name: getattr(self, name) for name in TOKEN_FIELDS}
        return Usage(**tokens, cost=None if self.unpriced_tokens else self.cost)

    @classmethod
    def sum_of(cls, name: str, parts: "Sequence[Spent]") -> "Spent":
        return cls(
            name, *(sum(getattr(each, amount) for each in parts) for amount in AMOUNT_FIELDS)
        )


@record
class CacheMisses:
    """The requests that missed the prompt cache for one reason, and what they cost on top."""

    reason: MissReason
    requests: int
    tokens: int
    cost: float
    unpriced_tokens: int


@record
class SpendingReport:
    # The first day that counts, as YYYY-MM-DD. None for all time.
    since: str | None
    total: Spent
    # Oldest first, without the days on which nothing was spent. The others are dearest first.
    by_day: tuple[Spent, ...]
    by_project: tuple[Spent, ...]
    by_model: tuple[Spent, ...]
    by_purpose: tuple[Spent, ...]
    cache_misses: tuple[CacheMisses, ...]


def cost_label(spent: Spent | CacheMisses) -> str:
    return format_cost(spent.cost, has_unpriced=bool(spent.unpriced_tokens))
