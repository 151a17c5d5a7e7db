"""What the experiments saved: by hand on made-up chats, then through real turns and replays."""

import asyncio
import shlex
import sys
from dataclasses import replace

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.messages import Compaction, Message, Notice, Shelving, Stub
from muxdesk.conversation.models import Prices
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import Attachment, Text, ToolCall, ToolResult
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.usage import CacheMiss, Caching, Usage
from muxdesk.protocol.settings.tables import OutputSettings
from muxdesk.providers import tour
from muxdesk.service.evidence.findings import effect_of, suggest
from muxdesk.service.evidence.weighing import weigh
from muxdesk.storage.settings import Settings
from tests.support import noisy_output
from tests.support.driver import CLAUDE, GPT
from tests.support.strict_server import Answer, Call, Gate

BIG, SMALL = "a:big", "a:small"
# Dollars for a million tokens, which here are millionths of a dollar for one.
PRICES = {BIG: Prices(10, 50, 1, 12), SMALL: Prices(1, 5, 0.1, 1)}
WARM = Usage(20_000, 15_000, 5000)
NOISY = f"{shlex.quote(sys.executable)} {shlex.quote(noisy_output.__file__)} --bursts 2 --number 7"
KEEP = Answer('{"keep_ranges": [{"start": 181, "end": 181}]}')


def reply(*calls, model=BIG, usage=WARM, **fields):
    return Message("assistant", calls, model=model, usage=usage, **fields)


def command(original=14_000, sent=700, log_id="log_1", **fields):
    """By default 3,800 tokens are cut."""
    record = Filtering(log_id, "ranker", "", 1, 100, ((1, 5),), original, sent, 0.25, **fields)
    result = ToolResult("c", "bash", "…", log_id=log_id, outputs=(record,))
    return [reply(ToolCall("c", "bash", '{"script": "make"}')), Message("tool", (result,))]


def weighed(*messages, created_at=0):
    branch = []
    for depth, each in enumerate(messages):
        branch.append(replace(each, depth=depth, parent_id=branch[-1].id if branch else None))
    return weigh(Session(BIG, created_at=created_at), branch, OutputSettings())


def micros(*messages, **options):
    return round(effect_of(weighed(*messages, **options)[0], PRICES).saved * 1e6)


def test_what_the_tour_did_does_not_count_but_what_follows_in_its_chat_does():
    asking, answer = command()
    toured = [replace(asking, model=tour.MODEL), answer, reply(model=tour.MODEL)]
    assert weighed(*toured, reply()) == ([], [])
    assert micros(*toured, *command(), reply()) == micros(*command(), reply()) > 0


def test_each_later_request_counts_at_its_own_price_less_the_side_models_cost():
    side = {"model": SMALL, "usage": Usage(5000, output_tokens=20)}
    cold = reply(usage=Usage(20_000))
    assert micros(*command(**side)) == -5100
    assert (
        micros(*command(**side), reply(), reply(), reply(), cold) == 3800 * (12 + 1 + 1 + 10) - 5100
    )


def test_only_what_would_have_been_sent_is_saved():
    assert micros(*command(50_000_000, 16_384 - 3500), reply()) == 1000 * 12


def test_an_unknown_price_shows_as_tokens_by_model():
    tallies, _ = weighed(*command(), reply(), reply(model="b:odd"), reply(model="b:odd"))
    effect = effect_of(tallies, PRICES)
    assert (effect.saved, effect.saved_tokens) == (pytest.approx(3800 * 12e-6), {"b:odd": 7600})


def test_a_summary_ends_the_saving_until_it_is_undone():
    summary = Message("compaction", compaction=Compaction(None, 0, 0))
    undone = Message("notice", notice=Notice("compaction_undone", summary.id))
    assert micros(*command(), reply(), summary, reply(), reply()) == 3800 * 12
    assert micros(*command(), reply(), summary, reply(), undone, reply()) == 3800 * 13


def test_a_fork_counts_only_its_own_requests():
    inherited = [replace(each, created_at=1) for each in (*command(), reply())]
    tallies, _ = weighed(*inherited, reply(), created_at=2)
    effect = effect_of(tallies, PRICES)
    assert (effect.calls, round(effect.saved * 1e6)) == (0, 3800)


def test_shelving_pays_for_the_cache_that_it_breaks_and_takes_over_the_filters_saving():
    call, result = command()
    batch = Message("notice", shelving=Shelving((Stub(result.id, 0, "stub"),), 9000, 1000))
    broken = reply(caching=Caching(0, 0, CacheMiss("shelving", 1000, None)))
    assert micros(call, result, reply(), batch, broken, reply()) == 3800 * 12 + 8000 * 2 - 1000 * 11
    fetch = reply(ToolCall("f", "search_history", '{"entry": 1}'))
    fetched = Message("tool", (ToolResult("f", "search_history", "all"),))
    _, (miss,) = weighed(call, result, reply(), batch, fetch, fetched)
    assert (miss.experiment, miss.log_id, miss.subject) == ("shelving", "log_1", "make")


def read_log(first, last):
    lines = Filtering("log_1", "asked", "", first, 1, ((first, last),), 9, 9)
    call = ToolCall("r", "read_log", '{"log_id": "log_1"}')
    return [
        reply(call),
        Message("tool", (ToolResult("r", "read_log", "x" * 350, outputs=(lines,)),)),
    ]


def test_going_back_is_one_miss_and_costs_its_request_and_its_text():
    tallies, (miss,) = weighed(*command(), *read_log(6, 9), *read_log(10, 20))
    assert (effect_of(tallies, PRICES).misses, miss.by_user, miss.log_id) == (1, False, "log_1")
    assert micros(*command(), *read_log(6, 9), reply()) == 3800 * 13 - 75_000 - 104 * 12
    assert weighed(*command(), *read_log(2, 4))[1] == []
    sent = Message("user", (Text("See"), Attachment("Lines 7–9 of log_1", "…")))
    assert weighed(*command(), reply(), sent)[1][0].by_user


def test_a_threshold_is_suggested_only_where_small_outputs_lose_money():
    side = {"model": SMALL, "usage": Usage(5000)}
    small = [each for _ in range(10) for each in command(1500, 1490, **side)]
    tallies, _ = weighed(*small, *command(**side), reply(), reply(), reply())
    found = suggest("system1", tallies, PRICES, Settings())
    assert (found.size, found.calls, found.values) == (2048, 10, {"system1.min_lines": 100_000})
    assert suggest("system1", weighed(*small[2:])[0], PRICES, Settings()) is None


async def noisy_turn(driver, server, *side, **options):
    session = await driver.session(**options)
    server.script(Answer(calls=[Call("bash", {"script": NOISY})]), *side, Answer("Seven."))
    assert (await driver.say(session)).outcome == "done"
    return session


async def test_evidence_follows_the_chats_and_a_chat_can_override_an_experiment(driver, server):
    driver.set("system1.model", GPT)
    experiments = driver.service.experiments
    own = await noisy_turn(driver, server, KEEP, experiments={"system1": True})
    await noisy_turn(driver, server)
    assert await experiments.catch_up(60) == 0
    before = await experiments.evidence()
    assert [before[name].effect.calls for name in ("system1", "local_filter")] == [1, 1]
    assert before["system1"].effect.saved > before["local_filter"].effect.saved > 0

    server.script(Answer("Yes."))
    await driver.say(own, "Sure?")
    assert (await experiments.effect_in(own)).saved > before["system1"].effect.saved
    await driver.service.sessions.delete(own)
    assert (await experiments.evidence())["system1"].effect.calls == 0


async def test_a_trial_of_system1_sends_nothing_before_it_is_run_and_changes_no_chat(
    driver, server
):
    session = await noisy_turn(driver, server)
    stored, sent = driver.branch(session), len(server.requests)
    settings = await driver.service.config.settings()
    draft = replace(settings, system1=replace(settings.system1, model=GPT))
    trial = await driver.service.experiments.prepare_trial("system1", draft)
    assert (trial.quote.calls, trial.quote.models, len(server.requests)) == (1, (GPT,), sent)
    server.script(KEEP)
    outcome = await driver.service.experiments.run_trial(trial)
    assert outcome.replayed.bytes_after < outcome.recorded.bytes_after
    assert driver.branch(session) == stored
    with pytest.raises(MuxdeskError, match="out of date"):
        await driver.service.experiments.run_trial(trial)
    assert 0 < (await driver.service.context.usage(session)).system1.cost <= trial.quote.cost


async def test_a_replay_of_shelving_finds_what_shelving_then_does(driver, server):
    for key, value in {"keep_results": 1, "min_tokens": 1000, "horizon": 100}.items():
        driver.set(f"shelving.{key}", value)
    experiments, step = (
        driver.service.experiments,
        Answer(calls=[Call("bash", {"script": "seq 1000 2200; :", "output": "full"})]),
    )

    async def long_turn(**options):
        session = await driver.session(CLAUDE, **options)
        server.script(*[step] * 9, Answer("Done."))
        await driver.say(session)
        return session

    without = await long_turn()
    trial = await experiments.prepare_trial("shelving", await driver.service.config.settings())
    outcome = await experiments.run_trial(trial)
    # Or the second chat would find its requests in the cache.
    driver.set("instructions", "Again.")
    real = await experiments.effect_in(shelved := await long_turn(experiments={"shelving": True}))
    before, after = [
        (await driver.service.context.usage(it)).main.cost for it in (without, shelved)
    ]
    assert real.saved == pytest.approx(before - after, abs=before * 0.05)
    assert (trial.quote.calls, outcome.recorded.calls) == (0, 0)
    assert outcome.replayed.calls == real.calls > 0


async def test_that_system1_cannot_run_is_said_once(driver, server):
    driver.set("system1.model", "gone:model")
    session = await noisy_turn(driver, server, experiments={"system1": True})
    server.script(Answer(calls=[Call("bash", {"script": NOISY})]), Answer("Again."))
    await driver.say(session)
    (notice,) = (each.text for each in driver.branch(session) if each.notice)
    assert notice.startswith("System 1 could not run") and "no provider 'gone'" in notice


async def test_a_search_that_finds_a_cut_line_is_a_miss(driver, server):
    session = await noisy_turn(driver, server)
    (result,) = driver.results(session)
    log = driver.home.find_log(result.log_id).read_text().splitlines()
    cut = next(line for line in log if line not in result.content)
    server.script(Answer(calls=[Call("search_history", {"query": cut})]), Answer("Found."))
    await driver.say(session)
    assert (await driver.service.experiments.effect_in(session)).misses == 1


async def test_a_system1_call_that_is_stopped_is_still_paid_for(driver, server, monkeypatch):
    gateway, has_begun = driver.service.core.gateway, asyncio.Event()
    stream = gateway.stream

    async def watched(request, **options):
        async for item in stream(request, **options):
            if request.output_schema:
                has_begun.set()
            yield item

    monkeypatch.setattr(gateway, "stream", watched)
    driver.set("experiments.system1", True)
    chat = await driver.session(CLAUDE)
    slow = Answer("An answer that comes in many pieces. " * 9, gate=Gate(after=3))
    server.script(Answer(calls=[Call("bash", {"script": NOISY})]), slow)
    await driver.begin(chat)
    await has_begun.wait()
    await driver.service.chat.stop(chat)
    assert (await driver.service.context.usage(chat)).system1.cost > 0
