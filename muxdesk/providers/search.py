"""A request that stands alone, in which the provider searches the web for its model."""

import asyncio
import json
import re
import time
from contextlib import aclosing
from dataclasses import replace

from muxdesk.conversation.usage import Usage
from muxdesk.conversation.web_search import Findings
from muxdesk.providers.catalog.prices import cost_of
from muxdesk.providers.connection import Connection
from muxdesk.providers.errors import GarbledReplyError, ProviderError, StreamError
from muxdesk.providers.json_values import Json, text
from muxdesk.providers.model import Bill
from muxdesk.providers.plan import Plan
from muxdesk.providers.retries import RetryPolicy
from muxdesk.providers.wire.adapters import ADAPTERS
from muxdesk.providers.wire.reply_builder import ReplyBuilder
from muxdesk.providers.wire.searches import SEARCH_READERS, SearchReader

# Each one pays for the pages so far again.
MOST_ROUNDS = 3
TIMEOUT_SECS = 180.0
_MOST_ATTEMPTS = 3
_ABOUT_SEARCH = re.compile(r"web[ _]?search", re.IGNORECASE)


async def search(connection: Connection, plan: Plan, retry: RetryPolicy, bill: Bill) -> Findings:
    title = connection.endpoint.info.title
    try:
        async with asyncio.timeout(TIMEOUT_SECS):
            return await _Search(connection, plan, retry, bill).run()
    except TimeoutError:
        message = f"{title} did not finish the search within {TIMEOUT_SECS:g} s."
        raise ProviderError("network", message) from None
    except ProviderError as error:
        if error.failure.kind not in ("rejected", "auth") or not _ABOUT_SEARCH.search(error.said):
            raise
        raise ProviderError(
            "setup",
            f"{title} does not let this account search: {error.said.rstrip('.')}. Do not search "
            f"again. The user can allow it at {title}, or choose another service in Settings, "
            "under Tools.",
            status=error.status,
        ) from None


class _Search:
    def __init__(self, connection: Connection, plan: Plan, retry: RetryPolicy, bill: Bill) -> None:
        self._connection, self._plan, self._retry, self._bill = connection, plan, retry, bill
        self._protocol = connection.endpoint.info.protocol
        self._spent = Usage()

    async def run(self) -> Findings:
        content: list[Json] = []
        searches = 0
        for _ in range(MOST_ROUNDS):
            reader, builder = await self._retried(content)
            content, searches = reader.content, searches + reader.searches
            if not reader.is_paused:
                break
        found = reader.findings(builder.reply(self._plan).text)
        if not (searches or found.sources):
            # Its answer would pass for what the web says.
            why = "It declined to." if builder.stop == "refusal" else "Try again, in other words."
            message = f"{self._plan.model} searched nothing. {' '.join(found.notes) or why}"
            raise ProviderError("bad_response", message)
        if reader.is_paused or builder.stop != "end":
            found = replace(found, notes=(*found.notes, "The answer was cut off before its end."))
        return replace(found, usage=self._spent)

    async def _retried(self, paused: list[Json]) -> tuple[SearchReader, ReplyBuilder]:
        attempt = 1
        while True:
            reader, builder = SEARCH_READERS[self._protocol](paused), ReplyBuilder()
            started = time.monotonic()
            try:
                await self._ask(paused, reader, builder)
                return reader, builder
            except ProviderError as error:
                if attempt >= min(self._retry.attempts_for(error), _MOST_ATTEMPTS):
                    raise
                seconds = self._retry.wait_after(error, attempt)
                if seconds > TIMEOUT_SECS / _MOST_ATTEMPTS:
                    raise
            finally:
                self._charge(builder.usage, reader.searches, time.monotonic() - started)
            await asyncio.sleep(seconds)
            attempt += 1

    async def _ask(self, paused: list[Json], search: SearchReader, builder: ReplyBuilder) -> None:
        plan, adapter, diagnosis = self._plan, ADAPTERS[self._protocol], self._connection.diagnosis
        body, reader = adapter.body(plan) | search.fields, adapter.reader(builder)
        # A paused reply goes back as it came, but for blank text, which is refused.
        if kept := [b for b in paused if b.get("type") != "text" or text(b, "text").strip()]:
            body[adapter.messages_field].append({"role": "assistant", "content": kept})
        content, stall_secs = json.dumps(body).encode(), self._retry.stall_secs
        events = self._connection.events(
            adapter.path, plan.model, content, stall_secs, adapter.headers(plan)
        )
        try:
            async with aclosing(events):
                async for event in events:
                    search.read(event)
                    reader.read(event)
                    if builder.complete:
                        return
        except GarbledReplyError as error:
            raise diagnosis.of_garbled(plan.model, str(error)) from None
        except StreamError as error:
            raise diagnosis.of_response(200, error.body, {}, plan.model) from None
        raise diagnosis.of_stream("network", "ended its stream before the search was complete")

    def _charge(self, tokens: Usage, searches: int, seconds: float) -> None:
        plan = self._plan
        fee = Usage(cost=searches * plan.profile.search_price, seconds=seconds)
        cost = cost_of(tokens, self._connection.endpoint, plan.model, plan.profile)
        # Tokens without a price go apart from the fee, so that a spending limit still counts that.
        for each in (tokens, fee) if cost is None else (replace(tokens, cost=cost) + fee,):
            if each.total_tokens or each.cost:
                self._spent += each
                self._bill(each)
