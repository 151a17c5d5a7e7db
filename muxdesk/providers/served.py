"""A model behind a server: its requests are retried, and what the server gives away is kept."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, assert_never

from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.requests import PartDelta, Reply, Request, Retrying, StreamItem
from muxdesk.conversation.web_search import Findings
from muxdesk.providers.catalog.catalog import Catalog
from muxdesk.providers.catalog.discovery import inspect_model, listed_facts, may_be_ollama
from muxdesk.providers.catalog.inspectors import ollama_window
from muxdesk.providers.catalog.lessons import lesson_from
from muxdesk.providers.catalog.profile import SMALL_WINDOW, Facts, Profile
from muxdesk.providers.connection import Connection, load_sdk
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.exchange import exchange
from muxdesk.providers.model import Bill
from muxdesk.providers.plan import Plan, Room, plan_request
from muxdesk.providers.pool import ConnectionPool
from muxdesk.providers.repairs import Repairs
from muxdesk.providers.retries import RetryPolicy
from muxdesk.providers.search import search
from muxdesk.providers.wire.adapters import ADAPTERS, wire_of


class ServedModel:
    def __init__(
        self, endpoint: Endpoint, name: str, catalog: Catalog, pool: ConnectionPool
    ) -> None:
        self._endpoint = endpoint
        self._name = name
        self._catalog = catalog
        self._pool = pool

    def facts(self) -> ModelFacts:
        return self._catalog.facts(self._endpoint, self._name)

    async def stream(
        self, request: Request, retry: RetryPolicy, bill: Bill
    ) -> AsyncGenerator[StreamItem, None]:
        attempt = 1
        async with self._pool.borrow(self._endpoint) as connection:
            await self.load_prices()
            await self._inspect(connection)
            repairs = Repairs(partial(self._plan, request), self._body)
            while True:
                began = False
                items = exchange(connection, repairs.plan, retry.stall_secs, bill)
                try:
                    async with aclosing(items):
                        async for item in items:
                            match item:
                                case PartDelta():
                                    began = True
                                    yield item
                                case Reply():
                                    await self._learn_from_reply(connection, repairs, item)
                                    yield self._with_warnings(item, repairs)
                                case _:
                                    assert_never(item)
                    return
                except ProviderError as error:
                    await self._learn(lesson_from(error))
                    allowed = retry.attempts_for(error)
                    # A server may die of an image. A hosted one's outage has another status.
                    is_local = self._endpoint.info.local or repairs.plan.profile.ollama_api
                    crashed = error.failure.kind == "server" and (is_local or error.status == 500)
                    if repairs.mend(error, keeps_crashing=crashed and attempt >= allowed):
                        if not began:
                            continue
                        # Nothing but this tells a listener that the deltas so far are void.
                        retrying = Retrying(error.failure, attempt, attempt + 1, 0)
                    elif attempt >= allowed:
                        if error.is_about_the_provider:
                            await self._note_answer(connection, answered=False)
                        raise
                    else:
                        seconds = retry.wait_after(error, attempt)
                        retrying = Retrying(error.failure, attempt, allowed, seconds)
                        attempt += 1
                yield retrying
                await asyncio.sleep(retrying.seconds)

    async def search(self, request: Request, retry: RetryPolicy, bill: Bill) -> Findings:
        """No repair is tried: it says little about other requests."""
        async with self._pool.borrow(self._endpoint) as connection:
            await self.load_prices()
            try:
                return await search(connection, self._plan(request, {}, Room()), retry, bill)
            except ProviderError as error:
                # A gateway that cannot search is not offered it again.
                is_refused = error.status in (400, 422) and not error.cause
                if is_refused and not self._endpoint.is_vendors_own:
                    await self._learn({"searches": False})
                raise

    def wire_body(self, request: Request) -> dict[str, Any]:
        return dict(
            json.loads(json.dumps(self._body(self._plan(request, {}, Room())), default=dict))
        )

    async def load_prices(self) -> None:
        await self._catalog.load_prices(self._endpoint, self._name)

    async def warm_up(self) -> None:
        await load_sdk(self._endpoint)
        await self.load_prices()

    async def inspect(self) -> None:
        if self._has_questions:
            async with self._pool.borrow(self._endpoint) as connection:
                await self._inspect(connection)

    def _with_warnings(self, reply: Reply, repairs: Repairs) -> Reply:
        warnings = (*repairs.warnings, *reply.warnings)
        window, advice = self._profile.context_window, self._endpoint.preset.window_advice
        if reply.stop == "length" and advice and 0 < window < SMALL_WINDOW:
            warnings += (
                f"The server gives {self._name} a window of only {window:,} tokens. {advice}",
            )
        return replace(reply, warnings=warnings)

    def _body(self, plan: Plan) -> dict[str, Any]:
        return ADAPTERS[wire_of(self._endpoint.info.protocol, plan)].body(plan)

    def _plan(self, request: Request, trial: Facts, room: Room) -> Plan:
        profile = self._profile
        if trial:
            profile = self._catalog.profile_with(self._endpoint, self._name, trial)
        return plan_request(request, self._name, profile, room)

    @property
    def _profile(self) -> Profile:
        return self._catalog.profile(self._endpoint, self._name)

    @property
    def _has_questions(self) -> bool:
        """Once a run, since a local server may have been restarted with other options."""
        is_local = self._endpoint.info.local or may_be_ollama(self._endpoint)
        is_open = is_local or not self._profile.context_window
        return is_open and self._catalog.is_uninspected(self._endpoint, self._name)

    async def _inspect(self, connection: Connection) -> None:
        async with self._catalog.inspection_lock(self._endpoint, self._name):
            if not self._has_questions:
                return
            facts = await inspect_model(connection, self._name)
            if not self._catalog.has_own_window(self._endpoint, self._name):
                facts |= await ollama_window(connection, self._name, facts)
            # An Ollama that is not running yet, or is busy, is asked again with the next request.
            if facts or not self._profile.ollama_api:
                # vLLM tells its window in its list alone.
                await self._learn(facts or await listed_facts(connection, self._name))
                self._catalog.mark_inspected(self._endpoint, self._name)

    async def _learn_from_reply(
        self, connection: Connection, repairs: Repairs, reply: Reply
    ) -> None:
        facts, window = repairs.facts, repairs.plan.profile.context_window
        # The server has been restarted with more room than it had.
        outgrown = 0 < window < reply.usage.input_tokens
        if outgrown:
            facts |= {"context_window": None}
        is_first = self._catalog.mark_replied(self._endpoint, self._name)
        if (is_first or outgrown) and not repairs.plan.profile.ollama_api:
            # LM Studio, and llama.cpp as a router, settle the window as they load the model.
            facts = facts | await inspect_model(connection, self._name) | repairs.facts
        await self._learn(facts)
        await self._note_answer(connection, answered=True)

    async def _note_answer(self, connection: Connection, *, answered: bool) -> None:
        await self._catalog.note_answer(self._endpoint, connection.key, answered=answered)

    async def _learn(self, facts: Facts) -> None:
        await self._catalog.learn(self._endpoint, self._name, facts)
