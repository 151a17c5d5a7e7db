"""What experiments save and cost, in words."""

from typing import TYPE_CHECKING

from muxdesk.base.amounts import format_cost, format_tokens
from muxdesk.ui.widgets.formatting import format_bytes

if TYPE_CHECKING:
    from muxdesk.protocol.experiments import Effect, Quote


def saving(effect: "Effect") -> str:
    """In money, and in tokens for the models that are free or have no known price."""
    tokens = sum(effect.saved_tokens.values())
    parts = [_dollars(effect.saved)] if effect.saved or not tokens else []
    return " and ".join([*parts, _tokens(tokens)] if tokens else parts)


def sent_instead(before: int, after: int) -> str:
    return f"Sent {format_bytes(after)} instead of {format_bytes(before)}"


def _dollars(amount: float) -> str:
    return f"{'−' * (amount < 0)}{format_cost(abs(amount))}"


def _tokens(count: int) -> str:
    return f"{format_tokens(count)} tokens".replace("-", "−")


def quoted(quote: "Quote") -> str:
    """What System 1 would be sent, as a sentence."""
    logs = f"{quote.calls:,} logs" if quote.calls > 1 else "one log"
    price = f"about {format_cost(quote.cost)}" if quote.cost else "nothing"
    if quote.cost is None:
        price = f"about {format_tokens(quote.tokens)} tokens, whose price is unknown"
    return f"This sends {logs} to {' and '.join(quote.models)}, and costs {price}."
