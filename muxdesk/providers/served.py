"""A model behind a server: its requests are retried, and what the server gives away is kept."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, assert_never

from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.requests import PartDelta, Reply, Request, Retrying, StreamItem
from muxdesk.providers.catalog.catalog import Catalog
from muxdesk.providers.catalog.discovery import inspect_model, listed_window
from muxdesk.providers.catalog.lessons import counted_input, lesson_from
from muxdesk.providers.connection import Connection, load_sdk
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.exchange import exchange
from muxdesk.providers.model import Bill
from muxdesk.providers.plan import Plan, plan_request
from muxdesk.providers.pool import ConnectionPool
from muxdesk.providers.retries import RetryPolicy
from muxdesk.providers.wire.adapters import ADAPTERS

_MAX_LESSONS = 4


class ServedModel:
    def __init__(
        self, endpoint: Endpoint, name: str, catalog: Catalog, pool: ConnectionPool
    ) -> None:
        self._endpoint = endpoint
        self._name = name
        self._catalog = catalog
        self._pool = pool
        self._body = ADAPTERS[endpoint.info.protocol].body

    def facts(self) -> ModelFacts:
        return self._catalog.facts(self._endpoint, self._name)

    async def stream(
        self, request: Request, retry: RetryPolicy, bill: Bill
    ) -> AsyncGenerator[StreamItem, None]:
        attempt, lessons = 1, 0
        async with self._pool.borrow(self._endpoint) as connection:
            await self.load_prices()
            plan = self._plan(request)
            while True:
                began = False
                items = exchange(connection, plan, retry.stall_secs, bill)
                try:
                    async with aclosing(items):
                        async for item in items:
                            match item:
                                case PartDelta():
                                    began = True
                                case Reply():
                                    await self._learn_from_reply(connection, plan, item)
                                case _:
                                    assert_never(item)
                            yield item
                    return
                except ProviderError as error:
                    revised = await self._learn_from_error(plan, error)
                    if revised and not began and lessons < _MAX_LESSONS:
                        plan, lessons = revised, lessons + 1
                        continue
                    allowed = retry.attempts_for(error)
                    if attempt >= allowed:
                        raise
                    seconds = retry.wait_after(error, attempt)
                    retrying = Retrying(error.failure, attempt, allowed, seconds)
                yield retrying
                await asyncio.sleep(seconds)
                attempt += 1

    def wire_body(self, request: Request) -> dict[str, Any]:
        return dict(json.loads(json.dumps(self._body(self._plan(request)), default=dict)))

    async def load_prices(self) -> None:
        await self._catalog.load_prices(self._endpoint, self._name)

    async def warm_up(self) -> None:
        await load_sdk(self._endpoint)
        await self.load_prices()

    def _plan(self, request: Request, counted: int = 0) -> Plan:
        profile = self._catalog.profile(self._endpoint, self._name)
        return plan_request(request, self._name, profile, counted)

    async def _learn_from_error(self, plan: Plan, error: ProviderError) -> Plan | None:
        """A different plan that may well succeed, if the error suggests one."""
        lesson = lesson_from(error, plan)
        if not lesson:
            return None
        await self._catalog.learn(self._endpoint, self._name, lesson)
        counted = counted_input(error)
        if error.failure.kind == "overflow" and not counted:
            return None
        revised = self._plan(plan.request, counted)
        return revised if self._body(revised) != self._body(plan) else None

    async def _learn_from_reply(self, connection: Connection, plan: Plan, reply: Reply) -> None:
        facts = {}
        if 0 < plan.profile.context_window < reply.usage.input_tokens:
            # The server has been restarted with more room than it had.
            facts = {"context_window": None}
        if self._catalog.take_inspection(self._endpoint, self._name) or facts:
            facts |= await inspect_model(connection, self._name)
            if not (plan.profile.context_window or facts):
                facts = await listed_window(connection, self._name)
        await self._catalog.learn(self._endpoint, self._name, facts)
