"""SIGKILL in a real chat: in a reply, in a command, and at seeded random moments."""

import multiprocessing
import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress

import psutil
import pytest

from muxdesk.conversation import events
from muxdesk.conversation.history import open_calls
from muxdesk.conversation.live import LiveState
from tests.support import victim
from tests.support.driver import ONE_PER_PROTOCOL, until
from tests.support.strict_server.__main__ import directed_answer


def is_long_reply(told):
    """It has streamed for long enough that some of it must be saved."""
    reply, earlier = live_state(told).reply, a_second_earlier(told)
    return bool(reply and earlier and reply.id == earlier.id and earlier.text)


def kill(session, seed, prompts, is_time):
    """What the victim had announced, with times, and the processes that it had started."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(victim.PRELOAD)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(
        target=victim.chat_for_ever, args=(dict(os.environ), session, seed, prompts, sender)
    )
    process.start()
    sender.close()
    with receiver:
        try:
            told = [receiver.recv()]
            while not is_time(told):
                if receiver.poll(0.005):
                    told.append(receiver.recv())
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
            process.join()
        with suppress(EOFError, OSError):
            while receiver.poll():
                told.append(receiver.recv())
    return told, children


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def live_state(told):
    state = LiveState()
    for _, event in told:
        state = state.after(event)
    return state


def a_second_earlier(told):
    return live_state(each for each in told if each[0] < told[-1][0] - 1).reply


async def survive_a_kill(driver, session, is_time, prompts=victim.PROMPTS, seed=0):
    """Checks every promise, and says what the victim was doing."""
    told, children = kill(session, seed, prompts, is_time)
    await until(lambda: all(map(has_ended, children)))
    await driver.restart()
    await driver.service.sessions.open(session)
    with closing(sqlite3.connect(driver.home.database)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    branch = driver.branch(session)
    stored = {message.id: message for message in branch}
    for _, event in told:
        if isinstance(event, events.MessageAdded):
            assert stored[event.entry.message.id] == event.entry.message
        elif isinstance(event, events.ToolProgress) and event.log_id:
            assert len(driver.home.find_log(event.log_id).read_bytes().splitlines()) >= event.lines
    assert not open_calls(branch)

    last = live_state(told)
    if last.reply is not None:
        recovered = stored[last.reply.id]
        if is_long_reply(told):
            assert recovered.text.startswith(a_second_earlier(told).text)
        # It may have been stored whole in the instant before it could be announced.
        assert recovered.stop == "interrupted" or recovered.usage is not None
    for tool in last.tools:
        assert tool.log_id in [None, *(result.log_id for result in driver.results(session))]

    assert (await driver.say(session, "say: Back.")).outcome == "done"
    return "reply" if last.reply else "tool" if last.tools else last.activity


async def survive_kills(driver, server, seeds):
    server.respond_with(lambda request: directed_answer(request, pace=0.01))
    sessions = [await driver.session(model) for model in ONE_PER_PROTOCOL]
    moments = Counter()
    for seed in seeds:
        delay = random.Random(f"kill {seed}").uniform(0, 3)

        def is_time(told, delay=delay):
            return time.monotonic() > told[0][0] + delay

        moments[await survive_a_kill(driver, sessions[seed % 3], is_time, seed=seed)] += 1
    return moments


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_a_kill_in_mid_reply_loses_at_most_a_second_of_it(driver, server, model):
    server.respond_with(lambda request: directed_answer(request, pace=0.01))
    session = await driver.session(model)
    assert await survive_a_kill(driver, session, is_long_reply, ["words: 20000"]) == "reply"


async def test_a_kill_in_mid_command_keeps_its_log_and_leaves_nothing_running(driver, server):
    def has_printed(told):
        return any(tool.lines for tool in live_state(told).tools)

    server.respond_with(directed_answer)
    prompt = "run: trap '' TERM; setsid sleep 600 & echo started; sleep 600"
    assert await survive_a_kill(driver, await driver.session(), has_printed, [prompt]) == "tool"


@pytest.mark.slow
@pytest.mark.timeout(0)
async def test_kills_at_random_moments_lose_nothing(driver, server):
    moments = await survive_kills(driver, server, range(int(os.environ.get("KILLS", "200"))))
    print(dict(moments))
    assert moments["reply"]
    assert moments["tool"]


async def test_a_turn_is_synced_at_its_start_and_end_and_not_at_each_step(
    driver, server, monkeypatch
):
    synced, journal = [], os.stat(f"{driver.home.database}-wal")
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    server.respond_with(directed_answer)
    await driver.say(await driver.session(), "run: echo hi")

    def count():
        return sum(os.path.samestat(each, journal) for each in synced)

    await until(lambda: count() >= 2)
    assert count() == 2
