"""Tallies as money, and the thresholds that they speak for."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import Prices
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.experiments import EXPERIMENTS, Effect, Suggestion
from muxdesk.protocol.settings.schema import describe, value_of
from muxdesk.providers.gateway import Gateway
from muxdesk.storage.evidence import Tally
from muxdesk.storage.settings import Settings

PriceList = Mapping[str, Prices | None]
# Fewer than this is chance.
_LEAST_CALLS = 10


async def prices_of(gateway: Gateway, models: Iterable[str]) -> PriceList:
    prices: dict[str, Prices | None] = dict.fromkeys(filter(None, models))
    for model in prices:
        # Its provider may be gone from the settings.
        with suppress(MuxdeskError):
            prices[model] = (await gateway.priced_facts(model)).prices
    return prices


def effect_of(tallies: Sequence[Tally], prices: PriceList) -> Effect:
    saved, tokens = 0.0, dict[str, int]()
    for each in (each for each in tallies if each.model):
        usage = Usage(
            each.fresh + each.written + each.cached, each.cached, each.written, each.output
        )
        if (price := prices.get(each.model)) and price.input:
            saved += price.cost(usage)
        else:
            tokens[each.model] = tokens.get(each.model, 0) + usage.total_tokens
    return Effect(
        sum(each.calls for each in tallies),
        sum(each.failures for each in tallies),
        sum(each.misses for each in tallies),
        sum(each.bytes_before for each in tallies),
        sum(each.bytes_after for each in tallies),
        sum(each.seconds for each in tallies),
        saved,
        tokens,
    )


def suggest(
    experiment: str, tallies: Sequence[Tally], prices: PriceList, settings: Settings
) -> Suggestion | None:
    """The size up to which sending output whole would have saved most, if there is one."""
    losses = []
    # Larger output would have been cut anyway, so nothing says what it would have cost whole.
    for size in {
        each.size for each in tallies if 0 < each.size <= settings.output.unfiltered_bytes
    }:
        effect = effect_of([each for each in tallies if each.size <= size], prices)
        if effect.calls >= _LEAST_CALLS and effect.saved < 0 and not effect.saved_tokens:
            losses.append((-effect.saved, size, effect.calls))
    if not losses:
        return None
    loss, size, calls = max(losses)
    own, values = EXPERIMENTS[experiment], dict[str, object]()
    if own.size_key and size > value_of(settings, own.size_key):
        values[own.size_key] = size
    if own.lines_key and value_of(settings, own.lines_key) != (
        most := describe(own.lines_key).shape.high
    ):
        values[own.lines_key] = most
    return Suggestion(values, size, calls, loss) if values else None
