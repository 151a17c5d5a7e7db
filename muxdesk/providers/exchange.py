"""One attempt: a request goes out and its events become deltas and a Reply."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace

from muxdesk.conversation.requests import PartDelta, Reply
from muxdesk.conversation.usage import Usage
from muxdesk.providers.catalog.prices import cost_of
from muxdesk.providers.connection import Connection
from muxdesk.providers.errors import GarbledReplyError, ProviderError, StreamError
from muxdesk.providers.model import Bill
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.adapters import ADAPTERS, wire_of
from muxdesk.providers.wire.encoder import ENCODERS
from muxdesk.providers.wire.leaked_calls import has_leaked_call
from muxdesk.providers.wire.reply_builder import ReplyBuilder

_DRAIN_SECS = 0.2
_EVENTS_PER_TURN = 64
# More than the marks that end a reply. Ollama drops a call that it cannot match, without a word.
_SWALLOWED_TOKENS = 10


async def exchange(
    connection: Connection, plan: Plan, stall_secs: float, bill: Bill
) -> AsyncGenerator[PartDelta | Reply, None]:
    between_tools = (plan.level, plan.profile.off) == ("off", "between_tools")
    builder = ReplyBuilder(thinking_is_notes=plan.asks_for_notes or between_tools)
    started = time.monotonic()

    def billed(usage: Usage) -> Usage:
        cost = cost_of(usage, connection.endpoint, plan.model, plan.profile)
        usage = replace(usage, cost=cost, seconds=time.monotonic() - started)
        bill(usage)
        return usage

    try:
        async with aclosing(_deltas(connection, plan, stall_secs, builder)) as deltas:
            async for delta in deltas:
                yield delta
    except BaseException:
        if builder.usage.total_tokens:
            billed(builder.usage)
        raise
    reply = builder.reply(plan)
    reply = replace(reply, usage=billed(reply.usage))
    if reply.stop == "end":
        _require_an_answer(connection, plan, builder, reply)
    yield reply


def _require_an_answer(
    connection: Connection, plan: Plan, builder: ReplyBuilder, reply: Reply
) -> None:
    diagnosis = connection.diagnosis
    if builder.promises_calls:
        raise diagnosis.of_lost_call(plan.model, "announced a tool call, but none arrived")
    if has_leaked_call(reply.text, (tool.name for tool in plan.request.tools)):
        raise diagnosis.of_lost_call(plan.model, "wrote a tool call as text, so it was not run")
    if not reply.parts and reply.warnings:
        raise diagnosis.of_garbled(plan.model, f"gave no answer. {reply.warnings[0].rstrip('.')}")
    if not reply.parts:
        what, written = "sent an empty reply", builder.usage.output_tokens
        if is_swallowed := connection.endpoint.info.local and written >= _SWALLOWED_TOKENS:
            what += (
                f" for {written} tokens, which were probably a call of a tool that does not exist"
            )
        error = diagnosis.of_stream("empty", what)
        # After a result, Claude means that it is done, and would say the same again.
        after_result = any(message.results for message in plan.request.messages[-1:])
        error.retryable = not (after_result and connection.endpoint.info.protocol == "anthropic")
        if is_swallowed and plan.request.tools:
            error.retryable, error.cause = False, "lost_call"
            error.said = "arrived empty, probably because it called a tool that does not exist"
        raise error


async def _deltas(
    connection: Connection, plan: Plan, stall_secs: float, builder: ReplyBuilder
) -> AsyncGenerator[PartDelta, None]:
    diagnosis, wire = connection.diagnosis, wire_of(connection.endpoint.info.protocol, plan)
    adapter, body = ADAPTERS[wire], ENCODERS[wire].encode(plan)
    reader, seen = adapter.reader(builder), 0
    try:
        async with aclosing(
            connection.events(
                adapter.path,
                plan.model,
                body,
                stall_secs,
                adapter.headers(plan),
                native=adapter.native,
            )
        ) as events:
            async for event in events:
                reader.read(event)
                for delta in builder.take_deltas():
                    yield delta
                if builder.complete:
                    await _drain(events)
                    break
                seen += 1
                if seen % _EVENTS_PER_TURN == 0:
                    # Events that are already buffered never suspend, which would delay Stop.
                    await asyncio.sleep(0)
    except GarbledReplyError as error:
        raise diagnosis.of_lost_call(plan.model, str(error)) from None
    except StreamError as error:
        _settle(builder, diagnosis.of_response(200, error.body, {}, plan.model))
    except ProviderError as error:
        _settle(builder, error)
    if builder.stop is None:
        raise diagnosis.of_stream("network", "ended its stream before the reply was complete")


def _settle(builder: ReplyBuilder, error: ProviderError) -> None:
    """Raises the error, unless it leaves a reply all the same."""
    if error.cause in ("policy", "misaligned"):
        builder.stop = "refusal"
        builder.warn(str(error))
    # Once the reply has ended, a broken connection costs only the token count.
    elif builder.stop is None or error.failure.kind != "network":
        raise error from None


async def _drain(events: AsyncIterator[object]) -> None:
    """A connection is reused only if its response was read to the end, which may never come."""
    with suppress(TimeoutError, ProviderError, StreamError):
        async with asyncio.timeout(_DRAIN_SECS):
            async for _ in events:
                pass
