"""Joins the sources of facts. The user outranks the server, which outranks the shipped table."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from muxdesk.base.home import Home
from muxdesk.conversation.models import ModelFacts, Prices
from muxdesk.providers.catalog.prices import given_prices, listed_prices
from muxdesk.providers.catalog.profile import ASSUMED_WINDOW, Facts, Profile
from muxdesk.providers.catalog.reports import Reports
from muxdesk.providers.catalog.table import Entry, facts_from, read_entries, shipped_entries
from muxdesk.providers.endpoints import Endpoint


class Catalog:
    def __init__(self, home: Home, endpoints: Mapping[str, Endpoint]) -> None:
        self._endpoints = endpoints
        self._overrides_file = home.model_overrides
        self._overrides: tuple[Entry, ...] = ()
        self._reports = Reports(home.data / "model-cache.json")
        self._profiles: dict[tuple[str, str], Profile] = {}
        self._listed_prices: dict[tuple[str, str], Prices | None] = {}
        self._inspected: set[tuple[str, str]] = set()

    def reload(self, endpoints: Mapping[str, Endpoint]) -> list[str]:
        if endpoints != self._endpoints:
            self._listed_prices.clear()
        self._endpoints = endpoints
        self._overrides, notices = read_entries(self._overrides_file)
        self._profiles.clear()
        return notices

    def profile(self, endpoint: Endpoint, model: str) -> Profile:
        key = endpoint.info.name, model
        if key not in self._profiles:
            facts = facts_from(shipped_entries(), endpoint, model)
            facts |= self._reports.of(endpoint).facts.get(model, {})
            facts |= facts_from(self._overrides, endpoint, model)
            self._profiles[key] = Profile(**facts)
        return self._profiles[key]

    def facts(self, endpoint: Endpoint, model: str) -> ModelFacts:
        profile = self.profile(endpoint, model)
        window = profile.context_window or ASSUMED_WINDOW
        return ModelFacts(
            id=f"{endpoint.info.name}:{model}",
            protocol=endpoint.info.protocol,
            context_window=window,
            max_output_tokens=min(profile.max_output_tokens, window // 2),
            levels=profile.levels,
            accepts_images=profile.accepts_images,
            prefix_bound=profile.prefix_bound,
            window_known=bool(profile.context_window),
            prices=given_prices(endpoint, profile)
            or self._listed_prices.get((endpoint.info.name, model)),
            price_tier_tokens=profile.price_tier_tokens or None,
            cache_secs=profile.cache_secs or None,
        )

    async def load_prices(self, endpoint: Endpoint, model: str) -> None:
        """Before a request, so that a stop can put a price on it without waiting."""
        key = endpoint.info.name, model
        given = given_prices(endpoint, self.profile(endpoint, model))
        if given is None and key not in self._listed_prices:
            self._listed_prices[key] = await listed_prices(endpoint, model)

    def take_inspection(self, endpoint: Endpoint, model: str) -> bool:
        """True once for each model, until its server is asked for its list again."""
        key = endpoint.info.name, model
        due = key not in self._inspected
        self._inspected.add(key)
        return due

    def models(self, endpoint: Endpoint) -> tuple[str, ...]:
        """Those that the user typed, then the preset's, then the rest of the server's list."""
        listed = self._reports.of(endpoint).listed
        # A gateway serves what it lists, which may be none of the preset's models.
        suggested = [each for each in endpoint.preset.models if not listed or each in listed]
        return tuple(dict.fromkeys([*endpoint.typed_models, *suggested, *listed]))

    async def set_listing(self, endpoint: Endpoint, listing: Mapping[str, Facts]) -> None:
        """What was learnt earlier is forgotten: asking again is how a user corrects it."""
        if self._is_outdated(endpoint):
            return
        self._inspected.clear()
        report = self._reports.of(endpoint)
        self._reports.replace(endpoint, replace(report, listed=list(listing), facts=dict(listing)))
        await self._save()

    async def learn(self, endpoint: Endpoint, model: str, facts: Facts) -> None:
        """A fact of None withdraws an earlier one."""
        if self._is_outdated(endpoint):
            return
        report = self._reports.of(endpoint)
        before = report.facts.get(model, {})
        after = {name: value for name, value in (before | facts).items() if value is not None}
        if after != before:
            self._reports.replace(endpoint, replace(report, facts=report.facts | {model: after}))
            await self._save()

    def _is_outdated(self, endpoint: Endpoint) -> bool:
        """True if the settings changed while a request was under way."""
        return self._endpoints.get(endpoint.info.name) != endpoint

    async def _save(self) -> None:
        self._profiles.clear()
        await asyncio.to_thread(self._reports.save)
