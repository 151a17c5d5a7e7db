"""Joins the sources of facts. The user outranks the server, which outranks the shipped table."""

import asyncio
import glob
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import read_configuration, write_atomically
from muxdesk.base.home import Home
from muxdesk.conversation.models import ModelFacts, Prices
from muxdesk.providers.catalog.prices import given_prices, listed_prices
from muxdesk.providers.catalog.profile import ASSUMED_WINDOW, Facts, Profile
from muxdesk.providers.catalog.reports import Reports
from muxdesk.providers.catalog.table import (
    ModelRule,
    bare_name,
    facts_from,
    read_entries,
    shipped_entries,
)
from muxdesk.providers.endpoints import Endpoint


class Catalog:
    def __init__(self, home: Home, endpoints: Mapping[str, Endpoint]) -> None:
        self._endpoints = endpoints
        self._overrides_file = home.model_overrides
        self._overrides: tuple[ModelRule, ...] = ()
        self._reports = Reports(home.data / "model-cache.json")
        self._profiles: dict[tuple[str, str], Profile] = {}
        self._listed_prices: dict[tuple[str, str], Prices | None] = {}
        self._inspected: set[tuple[str, str]] = set()
        self._replied: set[tuple[str, str]] = set()
        self._locks: dict[tuple[str, str], asyncio.Lock] = {}

    def reload(self, endpoints: Mapping[str, Endpoint]) -> list[str]:
        overrides, notices = read_entries(self._overrides_file)
        if (endpoints, overrides) != (self._endpoints, self._overrides):
            self._listed_prices.clear()
            self._inspected.clear()
        self._endpoints, self._overrides = endpoints, overrides
        self._profiles.clear()
        return notices

    def profile(self, endpoint: Endpoint, model: str) -> Profile:
        key = endpoint.info.name, model
        if key not in self._profiles:
            self._profiles[key] = self.profile_with(endpoint, model, {})
        return self._profiles[key]

    def profile_with(self, endpoint: Endpoint, model: str, trial: Facts) -> Profile:
        """As it would be if the server had also reported `trial`."""
        own = facts_from(self._overrides, endpoint, model)
        known_as = own.get("same_as") or model
        shipped = facts_from(shipped_entries(), endpoint, known_as)
        if endpoint.is_a_cloud:
            # It speaks the vendor's protocol, but does not run its tools. A proxy passes them on.
            shipped.pop("searches", None)
        facts = shipped | self._reports.of(endpoint).facts.get(model, {}) | trial | own
        if trained := facts.get("trained_window"):
            facts["context_window"] = min(facts.get("context_window", 0), trained)
        if facts.get("ollama_api"):
            facts["accepts_documents"] = False
        return Profile(**facts)

    def has_own_window(self, endpoint: Endpoint, model: str) -> bool:
        return "context_window" in facts_from(self._overrides, endpoint, model)

    def facts(self, endpoint: Endpoint, model: str) -> ModelFacts:
        profile = self.profile(endpoint, model)
        window = profile.context_window or ASSUMED_WINDOW
        return ModelFacts(
            id=f"{endpoint.info.name}:{model}",
            protocol=endpoint.info.protocol,
            context_window=window,
            max_output_tokens=min(profile.output_limit, window // 2),
            levels=profile.levels,
            accepts_images=profile.accepts_images,
            prefix_bound=profile.prefix_bound,
            window_known=bool(profile.context_window),
            prices=given_prices(endpoint, profile)
            or self._listed_prices.get((endpoint.info.name, model)),
            price_tier_tokens=profile.price_tier_tokens or None,
            cache_secs=profile.cache_secs or None,
            accepts_documents=profile.accepts_documents,
            accepts_tools=profile.accepts_tools,
            searches=profile.searches and endpoint.info.protocol != "chat",
        )

    async def load_prices(self, endpoint: Endpoint, model: str) -> None:
        """Before a request, so that a stop can put a price on it without waiting."""
        key = endpoint.info.name, model
        profile = self.profile(endpoint, model)
        if given_prices(endpoint, profile) is None and key not in self._listed_prices:
            self._listed_prices[key] = await listed_prices(endpoint, profile.same_as or model)

    def is_uninspected(self, endpoint: Endpoint, model: str) -> bool:
        return (endpoint.info.name, model) not in self._inspected

    def inspection_lock(self, endpoint: Endpoint, model: str) -> asyncio.Lock:
        """A chat and its title start together, and must not have Ollama load a model by turns."""
        return self._locks.setdefault((endpoint.info.name, model), asyncio.Lock())

    def mark_inspected(self, endpoint: Endpoint, model: str) -> None:
        self._inspected.add((endpoint.info.name, model))

    def mark_replied(self, endpoint: Endpoint, model: str) -> bool:
        """True for a model's first reply since its server was last asked for its list."""
        is_first = (endpoint.info.name, model) not in self._replied
        self._replied.add((endpoint.info.name, model))
        return is_first

    def models(self, endpoint: Endpoint) -> tuple[str, ...]:
        """Those that the user typed, then the preset's, then the server's, tool users first."""
        listed = self._reports.of(endpoint).listed
        # A gateway serves what it lists, which may be none of the preset's models.
        suggested = [each for each in endpoint.preset.models if not listed or each in listed]
        facts = self._reports.of(endpoint).facts
        listed = sorted(listed, key=lambda each: not facts.get(each, {}).get("accepts_tools", True))
        return tuple(dict.fromkeys([*endpoint.typed_models, *suggested, *listed]))

    async def set_listing(self, endpoint: Endpoint, listing: Mapping[str, Facts]) -> None:
        """What was learnt earlier is forgotten: asking again is how a user corrects it."""
        if self._is_outdated(endpoint):
            return
        self._inspected.clear()
        self._replied.clear()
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

    async def set_same_as(self, endpoint: Endpoint, model: str, known_as: str | None) -> None:
        if known_as is not None:
            known_as = bare_name(known_as)
            if "context_window" not in facts_from(shipped_entries(), endpoint, known_as):
                raise MuxdeskError(
                    f"muxdesk knows no model {known_as!r}. Use its maker's name for it, such as "
                    "claude-sonnet-5-6 or gpt-6.2-sol."
                )
        full_name = f"{endpoint.info.name}:{model}"
        await asyncio.to_thread(_write_same_as, self._overrides_file, full_name, known_as)
        self.reload(self._endpoints)

    def has_answered(self, endpoint: Endpoint, key: str) -> bool:
        return self._reports.of(endpoint).answered == _mark(key)

    async def note_answer(self, endpoint: Endpoint, key: str, *, answered: bool) -> None:
        """The failure of a key that was only being tried says nothing about the usual one."""
        if not self._is_outdated(endpoint) and answered != self.has_answered(endpoint, key):
            report = replace(self._reports.of(endpoint), answered=_mark(key) if answered else "")
            self._reports.replace(endpoint, report)
            await self._save()

    def _is_outdated(self, endpoint: Endpoint) -> bool:
        """True if the settings changed while a request was under way."""
        return self._endpoints.get(endpoint.info.name) != endpoint

    async def _save(self) -> None:
        self._profiles.clear()
        await asyncio.to_thread(self._reports.save)


def _mark(key: str) -> str:
    """Enough to notice another key, and too little to find one by."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:4]


def _write_same_as(path: Path, model: str, known_as: str | None) -> None:
    """Writes which known model a deployment serves. None takes that back. Comments stay."""
    import tomlkit

    pattern = glob.escape(model)
    try:
        document = tomlkit.parse(read_configuration(path) if path.exists() else "")
        entries = document.setdefault("model", tomlkit.aot())
        for index, entry in reversed(list(enumerate(entries))):
            if entry.get("match") == pattern and entry.pop("same_as", None) and len(entry) == 1:
                del entries[index]
        if known_as:
            entries.append({"match": pattern, "same_as": known_as})
        if not entries:
            # As `model = []`, it would clash with the next entry that the user writes.
            del document["model"]
        write_atomically(path.resolve(), tomlkit.dumps(document).encode())
    except (OSError, ValueError, AttributeError) as error:
        raise MuxdeskError(f"Could not change {path}: {error}. Correct it, then retry.") from None
