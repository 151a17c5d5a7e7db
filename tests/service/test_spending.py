"""Cache misses and the spending limit, against a server that keeps a real prefix cache."""

from dataclasses import replace

import pytest

from muxdesk.conversation import events
from muxdesk.conversation.caching import caching_of
from muxdesk.conversation.messages import Message
from muxdesk.conversation.requests import Request
from muxdesk.conversation.usage import Usage
from tests.support.driver import CLAUDE, GPT
from tests.support.strict_server import Answer, Call

LONG = "word " * 8000


async def switch_model(driver, session):
    await driver.switch(session, GPT)


async def drop_tools(driver, session):
    await driver.service.sessions.update(session, tools=("bash",))


async def add_instructions(driver, session):
    driver.set("instructions", "Be brief.")


@pytest.mark.parametrize(
    ("change", "reason"),
    [(switch_model, "model"), (drop_tools, "tools"), (add_instructions, "instructions")],
)
async def test_a_miss_is_explained_and_priced_also_after_a_restart(driver, server, change, reason):
    server.script(Answer("One."), Answer("Two."), Answer("Three."))
    session = await driver.session()
    await driver.say(session, LONG)
    await driver.say(session)
    await driver.restart()
    await change(driver, session)
    await driver.say(session)
    first, second, third = (m for m in driver.branch(session) if m.role == "assistant")
    assert first.caching.miss is None and second.caching.miss is None
    miss, prices = third.caching.miss, driver.service.core.facts(third.model).prices
    assert miss.reason == reason and miss.tokens > 8000
    assert 0 < miss.cost < third.usage.cost
    assert miss.cost >= miss.tokens * (prices.input - prices.cached) / 1e6
    (summed,) = (await driver.service.usage.report()).cache_misses
    assert (summed.reason, summed.requests, summed.cost) == (reason, 1, miss.cost)


@pytest.mark.parametrize(
    ("cached_before", "pause", "reason"), [(9000, 7200, "idle"), (9000, 5, "unknown"), (0, 5, None)]
)
async def test_a_miss_with_no_change_in_the_request(gateway, cached_before, pause, reason):
    before = Message("assistant", model=CLAUDE, usage=Usage(10_000, cached_before), created_at=0)
    reply = replace(before, usage=Usage(11_000), created_at=pause)
    miss = caching_of(
        reply, Request(CLAUDE, "off", "", (), ()), [before], gateway.facts(CLAUDE)
    ).miss
    assert (miss and miss.reason) == reason


async def test_the_limit_pauses_until_the_user_continues(driver, server):
    step = Answer(calls=[Call("bash", {"script": "true"})], input_tokens=100_000)
    server.script(step, step, Answer("Done."))
    driver.set("compaction.auto", False)
    driver.set("usage.chat_limit_usd", 0.001)
    session = await driver.session()
    assert (await driver.say(session)).outcome == "paused"
    assert "spending limit is $0.0010" in driver.branch(session)[-1].text
    assert (await driver.say(session, "More")).outcome == "paused"
    assert len(server.requests) == 1

    await driver.service.chat.resume(session)
    assert (await driver.ended(session)).outcome == "paused"
    assert len(server.requests) == 2

    await driver.service.sessions.update(session, spending_limit=0)
    assert (await driver.say(session)).outcome == "done"


async def test_a_limit_says_when_it_cannot_count(driver, server):
    driver.set("providers.work", {"base_url": f"{server.url}/deepseek/v1"})
    session = await driver.session("work:unheard-of", spending_limit=1)
    driver.service.core.store.add_usage(session, "main", Usage(10, cost=None))
    server.script(Answer("Hi."))
    assert (await driver.say(session)).outcome == "done"
    assert "price is unknown" in driver.seen(events.Alert)[0].text
