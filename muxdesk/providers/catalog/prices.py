"""What a model charges, and what a request cost."""

from typing import TYPE_CHECKING

from muxdesk.conversation.models import Prices
from muxdesk.conversation.usage import Usage
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.loading import load

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_FREE = Prices(0, 0, 0, 0)


def given_prices(endpoint: Endpoint, profile: Profile) -> Prices | None:
    """Those that are known without the price list."""
    return _table_prices(profile) or (_FREE if endpoint.info.local else None)


async def listed_prices(endpoint: Endpoint, model: str) -> Prices | None:
    await load("genai_prices", "genai_prices.data")
    if (listed := _look_up(Usage(), endpoint, model)) is None:
        return None

    def price(name: str) -> float | None:
        found = getattr(listed.model_price, f"{name}_mtok", None)
        # One that has tiers starts at its base.
        return None if found is None else float(getattr(found, "base", found))

    return _prices(price("input"), price("output"), price("cache_read"), price("cache_write"))


def cost_of(usage: Usage, endpoint: Endpoint, model: str, profile: Profile) -> float | None:
    """`usage.cost` is what the server said that it charged, if it did. None is unknown."""
    if prices := _table_prices(profile):
        return prices.cost(usage)
    if usage.cost is not None:
        return usage.cost
    if endpoint.info.local:
        return 0.0
    listed = _look_up(usage, endpoint, profile.same_as or model)
    return None if listed is None else float(listed.total_price)


def _table_prices(profile: Profile) -> Prices | None:
    return _prices(
        profile.input_price, profile.output_price, profile.cached_price, profile.cache_write_price
    )


def _prices(
    usual: float | None, output: float | None, cached: float | None, written: float | None
) -> Prices | None:
    if usual is None or output is None:
        return None
    return Prices(
        usual, output, usual if cached is None else cached, usual if written is None else written
    )


def _look_up(usage: Usage, endpoint: Endpoint, model: str) -> "PriceCalculation | None":
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        if seller := endpoint.preset.price_list:
            return genai_prices.calc_price(tokens, model, provider_id=seller)
        return genai_prices.calc_price(tokens, model, provider_api_url=endpoint.info.base_url)
    except (LookupError, ValueError):
        return None
