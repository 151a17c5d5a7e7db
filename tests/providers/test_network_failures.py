"""Bad networks and bad servers, on each protocol."""

import asyncio
import email.utils
import time
from contextlib import aclosing

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.conversation.requests import PartDelta, Retrying
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import Chat
from tests.support.strict_server import Answer, Call, Gate, HttpError

WORDS = "A reply that is long enough to be cut in the middle of its stream."
LISTING = Call("bash", {"script": "ls -la /a/rather/long/path"})


def retries(chat):
    return [item for item in chat.items if isinstance(item, Retrying)]


async def failure_of(chat):
    with pytest.raises(ProviderError) as raised:
        await chat.say()
    return raised.value.failure


async def first_item(chat):
    async with aclosing(chat.gateway.stream(chat.add_user("Hello").request())) as stream:
        return await anext(stream)


@pytest.mark.parametrize(
    ("fault", "kind", "advice"),
    [
        ("unauthorized", "auth", "Settings"),
        ("no_model", "model_not_found", "choose another model"),
        ("quota", "quota", "out of credit"),
        ("html", "bad_response", "Sign in to Guest Wi-Fi"),
        ("overflow", "overflow", "Compact"),
        ("bad_reasoning", "reasoning_rejected", "reasoning"),
    ],
)
async def test_what_cannot_succeed_is_explained_and_not_retried(chat, server, fault, kind, advice):
    server.script(Answer(fault=fault))
    failure = await failure_of(chat)
    assert (failure.kind, len(server.requests)) == (kind, 1)
    assert advice in failure.message
    assert "<" not in failure.message and "{" not in failure.message


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("rate_limit", "rate_limit"),
        ("server_error", "server"),
        ("overloaded", "server"),
        ("reset", "network"),
        ("early_end", "network"),
        ("malformed", "bad_response"),
    ],
)
async def test_a_passing_fault_is_retried_and_its_half_reply_is_void(chat, server, fault, kind):
    server.script(Answer("Void", calls=[LISTING], fault=fault), Answer("Whole"))
    reply = await chat.say()
    assert [(each.failure.kind, each.attempt, each.attempts) for each in retries(chat)] == [
        (kind, 1, 5)
    ]
    assert (reply.text, reply.stop, len(reply.parts)) == ("Whole", "end", 1)
    assert server.requests[0].body == server.requests[1].body


async def test_a_stall_fails_after_the_set_silence(chat, server):
    chat.gateway.configure(
        server.providers(), RetryPolicy(attempts=2, delay_secs=0, stall_secs=0.1)
    )
    server.respond_with(lambda received: Answer(WORDS, fault="stall"))
    failure = await failure_of(chat)
    assert (failure.kind, len(retries(chat))) == ("network", 1)
    assert "network.stall_secs" in failure.message


async def test_the_waits_double_and_the_attempts_run_out(chat, server):
    server.respond_with(lambda received: Answer(fault="server_error"))
    assert (await failure_of(chat)).kind == "server"
    assert len(server.requests) == 5
    for retrying, longest in zip(retries(chat), (0.001, 0.002, 0.004, 0.008), strict=True):
        assert 0.75 * longest <= retrying.seconds <= longest


async def test_a_caller_can_ask_for_a_single_attempt(chat, server):
    server.script(Answer(fault="server_error"))
    with pytest.raises(ProviderError):
        await chat.gateway.complete(chat.add_user("Hello").request(), attempts=1)
    assert len(server.requests) == 1


async def test_retry_after_sets_the_countdown(chat, server):
    server.script(Answer(fault="rate_limit", retry_after=42))
    assert (await first_item(chat)).seconds == 42


async def test_retry_after_may_be_milliseconds_a_date_or_nonsense(gateway, server):
    async def wait_for(headers):
        server.script(Answer(error=HttpError(429, {}, headers)))
        return (await first_item(Chat(gateway, "openai:gpt-6-luna"))).seconds

    date = email.utils.formatdate(time.time() + 250, usegmt=True)
    assert await wait_for({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert 100 < await wait_for({"retry-after": date}) <= 250
    assert await wait_for({"retry-after": "nan"}) <= 0.001


async def test_a_wait_of_an_hour_is_reported_and_not_sat_through(chat, server):
    server.script(Answer(fault="rate_limit", retry_after=3600))
    assert "60 minutes" in (await failure_of(chat)).message


async def test_a_server_that_forbids_a_retry_gets_none(chat, server):
    server.script(Answer(error=HttpError(500, {}, {"x-should-retry": "false"})))
    await failure_of(chat)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "kind", "tries"), [(502, "server", 5), (403, "bad_response", 1)]
)
async def test_a_proxy_page_is_named_by_its_title(chat, server, status, kind, tries):
    page = HttpError(status, "<html><title>Proxy says no</title><body>filler</body></html>")
    server.respond_with(lambda received: Answer(error=page))
    failure = await failure_of(chat)
    assert (failure.kind, len(server.requests)) == (kind, tries)
    assert "Proxy says no" in failure.message and "filler" not in failure.message


async def test_a_403_is_not_blamed_on_the_key_alone(gateway, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-good-key")
    server.script(Answer(error=HttpError(403, {"error": {"message": "Region not supported"}})))
    message = (await failure_of(Chat(gateway, "openai:gpt-6-luna"))).message
    assert "refused access" in message and "Region not supported" in message


async def test_an_error_sent_with_status_200_is_still_an_error(chat, server):
    server.script(Answer(error=HttpError(200, {"error": {"code": 402, "message": "Top up"}})))
    assert (await failure_of(chat)).kind == "quota"


async def test_a_server_that_does_not_stream_is_reported(chat, server):
    server.script(Answer(error=HttpError(200, {"choices": []})))
    assert "in place of a stream" in (await failure_of(chat)).message


async def test_a_redirect_is_reported_and_not_followed(chat, server):
    target = f"{server.url}/vllm/v1/chat/completions"
    server.script(Answer(error=HttpError(307, "", {"location": target})))
    assert target in (await failure_of(chat)).message
    assert len(server.requests) == 1


async def test_an_empty_reply_is_tried_once_more_and_then_reported(chat, server):
    server.script(Answer(), Answer(" \n"))
    assert (await failure_of(chat)).kind == "empty"
    assert len(server.requests) == 2


async def test_a_reply_of_thinking_alone_is_kept_and_the_chat_goes_on(chat, server):
    server.script(Answer(reasoning="Hmm."))
    assert [part.text for part in (await chat.say()).parts] == ["Hmm."]
    assert (await chat.say()).text == "ok"


@pytest.mark.parametrize("stop", ["refusal", "length"])
@pytest.mark.parametrize("text", ["Partly", ""])
async def test_a_refusal_or_the_token_limit_is_a_stop_and_not_retried(chat, server, stop, text):
    server.script(Answer(text, stop=stop))
    reply = await chat.say()
    assert (reply.stop, reply.text, len(server.requests)) == (stop, text, 1)


async def test_whole_calls_in_a_reply_that_hit_the_limit_may_not_run(chat, server):
    server.script(Answer(calls=[LISTING], stop="length"))
    assert (await chat.say()).stop == "length"


async def test_cut_off_arguments_may_not_run_even_if_the_server_calls_them_complete(chat, server):
    cut = '{"script": "rm -rf build", "cwd": "/a'
    server.script(Answer(calls=[LISTING, Call("bash", cut)]))
    reply = await chat.say()
    assert (reply.stop, reply.parts[-1].arguments) == ("length", cut)
    assert (await chat.say()).text == "ok"


async def test_invalid_arguments_reach_the_tool_layer_unrepaired(chat, server):
    server.script(Answer(calls=[Call("bash", "{'script': 'ls'}")]))
    reply = await chat.say()
    assert (reply.stop, reply.parts[0].arguments) == ("tool_use", "{'script': 'ls'}")


@pytest.mark.parametrize("after", [0, 2])
async def test_cancelling_hangs_up_on_a_held_stream(chat, server, after):
    gate = Gate(after)
    server.script(Answer(WORDS, gate=gate))
    turn = asyncio.create_task(chat.say())
    await gate.wait()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    async with asyncio.timeout(30):
        while not server.hang_ups:
            await asyncio.sleep(0.005)
    assert (await chat.say()).text == "ok"


async def test_cancelling_interrupts_a_burst_that_has_already_arrived(chat, server):
    server.script(Answer("x" * 250, chunk_chars=1))
    deltas = []

    async def read_and_cancel_at_once():
        async for item in chat.gateway.stream(chat.add_user("Hello").request()):
            deltas.append(item)
            asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(read_and_cancel_at_once())
    assert len(deltas) < 100


async def test_the_countdown_can_be_cancelled(chat, server):
    server.script(Answer(fault="rate_limit", retry_after=299))
    stream = chat.gateway.stream(chat.add_user("Hello").request())
    await anext(stream)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(stream), 0.01)
    assert len(server.requests) == 1


async def test_deltas_arrive_before_the_reply_is_over(chat, server):
    server.script(Answer(WORDS, gate=Gate(after=1)))
    item = await first_item(chat)
    assert isinstance(item, PartDelta) and item.part.text == WORDS[:16]


async def test_a_local_server_that_is_not_running_is_reported_at_once(gateway, refusing_url):
    gateway.configure({"ollama": ProviderConfig(base_url=refusing_url)}, RetryPolicy())
    chat = Chat(gateway, "ollama:qwen3")
    assert "`ollama serve`" in (await failure_of(chat)).message
    assert not retries(chat)


async def test_https_to_a_plain_server_is_not_retried(gateway, server):
    url = server.url.replace("http:", "https:")
    gateway.configure({"mine": ProviderConfig(base_url=url)}, RetryPolicy(stall_secs=10))
    chat = Chat(gateway, "mine:model")
    assert "no secure connection" in (await failure_of(chat)).message
    assert not retries(chat)
