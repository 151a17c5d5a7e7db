"""Local models with a few thousand tokens of context, and large ones that are nearly full."""

import json

import pytest

from muxdesk.conversation import events
from tests.support.driver import CLAUDE, is_summary_request
from tests.support.strict_server import Answer, Call

LLAMA = "llamacpp:local"
OLLAMA = "ollama:qwen3"
PROSE = "Some words that take up room in the context. "


@pytest.fixture(autouse=True)
def short_summaries(server):
    server.respond_with(lambda request: Answer("Summary") if is_summary_request(request) else None)


@pytest.fixture
def sources(driver):
    names = [f"part{n}.py" for n in range(4)]
    for name in names:
        lines = (f"value_{n} = compute({n}, '{name}')\n" for n in range(1200))
        (driver.folder / name).write_text("".join(lines))
    return names


def chat_requests(server):
    return [request for request in server.requests if not is_summary_request(request)]


@pytest.mark.parametrize(("model", "window"), [(OLLAMA, 4096), (LLAMA, 8192)])
async def test_the_model_gets_to_read_every_large_file_that_it_asks_for(
    driver, server, sources, model, window
):
    server.context_window = driver.set_window(model, window)
    for name in sources:
        server.script(Answer(calls=[Call("bash", {"script": f"cat {name}"})]))
        server.script(Answer(calls=[Call("file_read", {"path": name})]))
    session = await driver.session(model)
    assert (await driver.say(session, "Read them")).outcome == "done"

    assert not server.overflows
    assert any(map(is_summary_request, server.requests))
    for index, request in enumerate(chat_requests(server)[1:]):
        assert f"compute(0, '{sources[index // 2]}')" in request.results[-1]
    assert not [message for message in driver.branch(session) if message.notice]


async def test_the_calls_of_one_reply_share_the_room(driver, server, sources):
    server.context_window = driver.set_window(LLAMA, 8192)
    server.script(Answer(calls=[Call("file_read", {"path": name}) for name in sources]))
    await driver.say(await driver.session(LLAMA))
    assert (len(server.requests), len(server.requests[1].results)) == (2, 4)


async def test_the_prompt_and_the_tools_leave_over_half_of_the_smallest_window(driver):
    driver.set_window(OLLAMA, 4096)
    report = await driver.service.context.report(await driver.session(OLLAMA))
    assert report.system + report.tools < 4096 / 2


async def test_a_window_that_is_learnt_in_the_first_reply_holds_for_the_rest_of_the_turn(
    driver, server, sources
):
    def on_event(event):
        if isinstance(event, events.ReplyDelta) and not server.context_window:
            server.context_window = driver.set_window(OLLAMA, 4096)

    driver.service.events.subscribe(on_event)
    server.script(Answer("Reading", calls=[Call("file_read", {"path": sources[0]})]))
    await driver.say(await driver.session(OLLAMA))
    assert len(server.requests) == 2 and len(server.requests[1].tools) == 5
    assert not server.overflows


async def test_a_window_that_was_small_in_an_earlier_run_holds_no_tool_back(driver, server):
    server.ollama.trained_window = 4096
    await driver.service.core.gateway.discover("ollama")
    server.ollama.trained_window = 40_960
    await driver.say(await driver.session("ollama:qwen3:8b"))
    assert len(server.requests[0].tools) > 5 and server.ollama.loads[-1][1] == 32_768


async def test_a_message_that_a_server_cuts_in_silence_gets_a_warning(driver, server):
    driver.set_window(LLAMA, 4096)
    server.script(Answer("What was the question?", input_tokens=4096))
    await driver.say(await driver.session(LLAMA), PROSE * 1000)
    assert "probably cut it" in driver.seen(events.Alert)[0].text


async def test_a_turn_with_nothing_to_compact_is_not_shown_as_compacting(driver, server):
    driver.set_window(CLAUDE, 9000)
    await driver.say(await driver.session(), PROSE * 500)
    started = driver.events.index(driver.seen(events.ReplyStarted)[0])
    changes = [e for e in driver.events[:started] if isinstance(e, events.ActivityChanged)]
    assert changes[-1].activity == "running"


async def test_a_chat_just_under_the_threshold_still_has_room_for_a_long_reply(driver, server):
    server.context_window = driver.set_window(CLAUDE, 40_000)
    session = await driver.session()
    server.script(Answer(PROSE * 2570, chunk_chars=99999))
    await driver.say(session)
    await driver.say(session)
    assert not any(map(is_summary_request, server.requests))
    request = server.requests[-1]
    assert 7000 < request.max_tokens <= 40_000 - request.tokens


async def test_writes_after_a_compaction_in_mid_turn_belong_to_the_same_turn(driver, server):
    driver.set_window(CLAUDE, 9000)
    for n in range(8):
        write = Call("file_write", json.dumps({"path": f"{n}.txt", "content": "x"}))
        server.script(Answer(PROSE * 90, calls=[write], chunk_chars=9999))
    session = await driver.session()
    await driver.say(session, "Write eight files")
    assert any(map(is_summary_request, server.requests))
    await driver.undo(session)
    assert not list(driver.folder.glob("*.txt"))
