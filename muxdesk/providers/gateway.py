"""The one door to every model."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.masking import masked_request
from muxdesk.conversation.models import ModelFacts, ProviderConfig, split_model
from muxdesk.conversation.requests import Reply, Request, StreamItem
from muxdesk.conversation.web_search import Findings
from muxdesk.protocol.agents import PROVIDER as AGENT
from muxdesk.protocol.providers import ProviderInfo
from muxdesk.providers import tour
from muxdesk.providers.catalog.catalog import Catalog
from muxdesk.providers.catalog.discovery import list_models
from muxdesk.providers.endpoints import Endpoint, find_endpoint, resolve_endpoints
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.headers import clean_key
from muxdesk.providers.model import Bill, Model
from muxdesk.providers.pool import ConnectionPool
from muxdesk.providers.retries import RetryPolicy
from muxdesk.providers.served import ServedModel

if TYPE_CHECKING:
    from muxdesk.base.secrets.masker import Masker

# They need no server, and no list offers them.
_BUILT_IN: dict[str, Model] = {tour.MODEL: tour.Tour()}


class Gateway:
    def __init__(
        self,
        home: Home,
        stored_key: Callable[[str], str | None],
        masker: "Callable[[], Masker] | None" = None,
        check: Callable[[], object] = lambda: None,
        agent_model: Callable[[str], Model] | None = None,
    ) -> None:
        """`check` comes before all that reaches a server, and may raise MuxdeskError to refuse."""
        self._masker, self._check = masker, check
        self._agent_model = agent_model
        self._endpoints = resolve_endpoints({})
        self._catalog = Catalog(home, self._endpoints)
        self._pool = ConnectionPool(stored_key)
        self._retry = RetryPolicy()

    def configure(
        self,
        providers: Mapping[str, ProviderConfig],
        retry: RetryPolicy,
        withheld: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Returns a notice for each mistake in them or in the user's models.toml.

        A request to a provider in `withheld` fails, with the reason given there.
        """
        self._endpoints, self._retry = resolve_endpoints(providers), retry
        problems = [each.problem for each in self._endpoints.values() if each.problem]
        for name, reason in (withheld or {}).items():
            self._endpoints[name] = replace(self._endpoints[name], problem=reason)
        return [*problems, *self._catalog.reload(self._endpoints)]

    def providers(self) -> tuple[ProviderInfo, ...]:
        return tuple(endpoint.info for endpoint in self._endpoints.values())

    def has_answered(self, provider: str, key: str) -> bool:
        """Whether its last request with this key, at its present address, went through."""
        endpoint = find_endpoint(self._endpoints, provider)
        try:
            return self._catalog.has_answered(endpoint, clean_key(key))
        except ProviderError:
            return False

    def facts(self, model: str) -> ModelFacts:
        return self._model(model).facts()

    async def priced_facts(self, model: str) -> ModelFacts:
        """With the prices that only the price list has, which takes a while to load."""
        await self._model(model).load_prices()
        return self.facts(model)

    async def inspect(self, model: str) -> None:
        """Brings `facts` up to date with what the server says. It asks once a run."""
        self._check()
        await self._model(model).inspect()

    def same_as(self, model: str) -> str:
        """The known model that a deployment serves, or empty."""
        return self._catalog.profile(*self._locate(model)).same_as

    async def set_same_as(self, model: str, known_as: str | None) -> None:
        await self._catalog.set_same_as(*self._locate(model), known_as)

    def known_models(self, provider: str) -> tuple[str, ...]:
        endpoint = find_endpoint(self._endpoints, provider)
        return tuple(f"{endpoint.info.name}:{name}" for name in self._catalog.models(endpoint))

    def default_model(self, provider: str) -> str | None:
        return next(iter(self.known_models(provider)), None)

    def cheap_model(self, provider: str) -> str | None:
        endpoint = find_endpoint(self._endpoints, provider)
        known = self._catalog.models(endpoint)
        cheap = next((each for each in endpoint.preset.cheap_models if each in known), None)
        return cheap and f"{endpoint.info.name}:{cheap}"

    def is_vendors_own(self, provider: str) -> bool:
        return find_endpoint(self._endpoints, provider).is_vendors_own

    async def discover(self, provider: str, *, key: str | None = None) -> tuple[str, ...]:
        """The models that the server lists. `key` is tried in place of the usual one."""
        self._check()
        endpoint = find_endpoint(self._endpoints, provider)
        async with self._pool.borrow(endpoint, key) as connection:
            try:
                listing = await list_models(connection)
            except ProviderError as error:
                # Some clouds have no list, and answer requests all the same.
                if error.cause != "no_api":
                    await self._catalog.note_answer(endpoint, connection.key, answered=False)
                raise
        await self._catalog.note_answer(endpoint, connection.key, answered=True)
        await self._catalog.set_listing(endpoint, listing)
        return tuple(f"{endpoint.info.name}:{name}" for name in listing)

    async def stream(
        self,
        request: Request,
        *,
        attempts: int | None = None,
        bill: Bill = lambda usage: None,
    ) -> AsyncGenerator[StreamItem, None]:
        """Ends with a Reply or raises ProviderError. `bill` hears what each attempt cost."""
        self._check()
        # A conversation was masked as it was stored, and must not change now.
        if self._masker and request.cache_key is None:
            request = await asyncio.to_thread(masked_request, request, self._masker())
        retry = replace(self._retry, attempts=attempts or self._retry.attempts)
        async with aclosing(self._model(request.model).stream(request, retry, bill)) as items:
            async for item in items:
                yield item

    async def complete(
        self,
        request: Request,
        *,
        attempts: int | None = None,
        bill: Bill = lambda usage: None,
    ) -> Reply:
        replies = [
            item
            async for item in self.stream(request, attempts=attempts, bill=bill)
            if isinstance(item, Reply)
        ]
        return replies[0]

    async def search(self, request: Request, bill: Bill) -> Findings:
        """The provider searches the web for what the request asks. Its text must be masked."""
        self._check()
        model = ServedModel(*self._locate(request.model), self._catalog, self._pool)
        return await model.search(request, self._retry, bill)

    async def wire_body(self, request: Request) -> dict[str, Any]:
        """Exactly what would be sent. Keys travel in headers, so it holds none."""
        return self._model(request.model).wire_body(request)

    async def warm_up(self, model: str) -> None:
        await self._model(model).warm_up()

    async def close(self) -> None:
        await self._pool.close()

    def _model(self, model: str) -> Model:
        if model in _BUILT_IN:
            return _BUILT_IN[model]
        # A provider that the user has named so keeps the name.
        if self._agent_model and model.startswith(f"{AGENT}:") and AGENT not in self._endpoints:
            return self._agent_model(model)
        return ServedModel(*self._locate(model), self._catalog, self._pool)

    def _locate(self, model: str) -> tuple[Endpoint, str]:
        try:
            provider, name = split_model(model)
        except MuxdeskError as error:
            raise ProviderError("setup", str(error)) from None
        return find_endpoint(self._endpoints, provider), name
