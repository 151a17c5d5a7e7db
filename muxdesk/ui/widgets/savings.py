"""What experiments save and cost, in words."""

from typing import TYPE_CHECKING

from muxdesk.base.amounts import format_cost, format_tokens

if TYPE_CHECKING:
    from muxdesk.protocol.experiments import Effect, Quote


def saving(effect: "Effect") -> str:
    """Money, if a price is known for all of it. Tokens of different models do not add up."""
    if not effect.saved_tokens:
        return _dollars(effect.saved)
    if len(effect.saved_tokens) == 1 and not effect.saved:
        return _tokens(*effect.saved_tokens.values())
    return "See below"


def saved_by_model(effect: "Effect") -> str:
    """A sentence, for where some model has no price."""
    parts = [f"{_tokens(count)} on {model}" for model, count in effect.saved_tokens.items()]
    if parts and effect.saved:
        parts.append(f"{_dollars(effect.saved)} on models with a price")
    return f"Saved: {'; '.join(parts)}." if parts else ""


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
