"""Ollama runs the window that muxdesk plans with, and never cuts a request."""

import asyncio

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.conversation.parts import Image
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.retries import RetryPolicy
from tests.providers.test_repairs import after_a_call, with_pdf
from tests.support.chats import Chat
from tests.support.strict_server import MODELS, Answer, Call, Gate, HttpError

QWEN = "ollama:qwen3:8b"
LONG = "Words that fill a window. " * 1500


def loaded(server):
    return [window for _, window in server.ollama.loads]


def configure(gateway, name="ollama", **config):
    gateway.configure({name: ProviderConfig(**config)}, RetryPolicy(delay_secs=0))


@pytest.mark.parametrize(
    ("runner", "own", "loads"),
    [
        ({}, None, [4096, 32_768]),
        ({"trained_window": 16_384}, None, [16_384]),
        ({"default_window": 131_072}, None, [131_072]),
        ({"modelfile_window": 65_536}, None, [65_536]),
        ({"modelfile_window": 2048}, None, [2048, 32_768]),
        ({"loads": [("qwen3:8b", 50_000)]}, None, [50_000]),
        ({"default_window": 131_072}, 12_000, [12_000]),
        ({"trained_window": 40_960}, 100_000, [40_960]),
    ],
)
async def test_one_window_serves_every_request(gateway, server, home, runner, own, loads):
    vars(server.ollama).update(runner)
    if own:
        home.model_overrides.write_text(f'[[model]]\nmatch = "ollama:*"\ncontext_window = {own}')
        gateway.configure(server.providers(), RetryPolicy())
    chat, side = Chat(gateway, QWEN), Chat(gateway, QWEN, tools=())
    await asyncio.gather(chat.say(LONG), side.say(cache_key=None, max_output_tokens=50))
    await gateway.discover("ollama")
    assert (await chat.say()).usage.input_tokens > 9000 and not server.overflows
    assert (loaded(server), gateway.facts(QWEN).context_window) == (loads, loads[-1])


@pytest.mark.parametrize("path", ["/ollama", "/ollama/v1", "/ollama/v1/chat/completions"])
@pytest.mark.parametrize(("name", "preset"), [("ollama", ""), ("box", "ollama"), ("box", "")])
async def test_it_is_found_under_any_name_and_address(gateway, server, name, preset, path):
    configure(gateway, name, preset=preset, base_url=server.url + path)
    await Chat(gateway, f"{name}:smol").say()
    assert loaded(server)[-1] == gateway.facts(f"{name}:smol").context_window == 32_768


async def test_a_list_loads_nothing(gateway, server):
    await gateway.discover("ollama")
    assert (loaded(server), gateway.facts(QWEN).context_window) == ([], 32_768)


async def test_what_does_not_fit_is_refused_and_not_cut(gateway, server):
    with pytest.raises(ProviderError, match="raise its context_window") as caught:
        await Chat(gateway, QWEN).say(LONG * 4)
    assert caught.value.failure.kind == "overflow" and server.requests[0].body["shift"] is False


async def test_a_window_that_memory_cannot_hold_is_halved_and_told(gateway, server):
    server.ollama.memory = 10_000
    server.native["api/show"] = {"capabilities": ["tools", "vision"]}
    await gateway.inspect(QWEN)
    chat = Chat(gateway, QWEN)
    [warning] = (await chat.say(Image("image/png", "AAAA", "a.png"))).warnings
    assert "too little memory" in warning and "8,192" in warning
    assert not (await chat.say()).warnings
    assert (loaded(server), gateway.facts(QWEN).context_window) == ([4096, 8192], 8192)


async def test_a_model_that_memory_cannot_hold_says_what_to_do(gateway, server):
    server.ollama.memory = 0
    with pytest.raises(ProviderError, match=r"too little memory.*5\.6 GiB.*smaller model"):
        await Chat(gateway, QWEN).say()
    assert gateway.facts(QWEN).context_window == 32_768


async def test_a_cloud_model_is_not_loaded_and_has_its_whole_window(gateway, server):
    server.native["api/show"] = {"remote_host": "https://example.com"}
    await Chat(gateway, "ollama:glm").say()
    assert (loaded(server), gateway.facts("ollama:glm").context_window) == ([], 262_144)


async def test_a_proxy_that_passes_only_v1_still_works_and_the_risk_is_told(gateway, server):
    server.ollama = None
    [warning] = (await Chat(gateway, QWEN).say()).warnings
    assert "/api/chat" in warning and server.requests[0].protocol == "chat"


async def test_over_a_chosen_protocol_the_window_is_the_servers_own(gateway, server):
    configure(gateway, protocol="responses", base_url=f"{server.url}/ollama/v1")
    await gateway.inspect(QWEN)
    assert gateway.facts(QWEN).context_window == 4096


async def test_a_call_with_half_an_emoji_can_be_answered(gateway, server):
    server.script(Answer(calls=[Call("bash", {"script": "echo \ud83d"})]), Answer("Done"))
    chat = Chat(gateway, QWEN)
    assert (await chat.say()).stop == "tool_use"
    assert (await chat.add_results().reply()).text == "Done"


async def test_calls_images_and_its_own_thinking_go_back(gateway, server):
    server.native["api/show"] = {"capabilities": ["tools", "vision", "thinking"]}
    await gateway.inspect(QWEN)
    calls = [Call("bash", {"script": "ls"}, id=""), Call("bash", {"script": "ls"}, id="")]
    server.script(Answer("Hi", "Another's"), Answer("A\x85B\u2028C", "Mine", calls))
    chat = Chat(gateway, MODELS["chat"])
    await chat.say()
    chat.model = QWEN
    reply = await chat.say("Look", Image("image/png", "AAAA", "a.png"))
    assert (reply.text, reply.stop) == ("A\x85B\u2028C", "tool_use")
    await chat.add_results(images=(Image("image/png", "BBBB", "b.png"),)).reply()
    _, _, foreign, asked, own, *results, shown = server.requests[-1].body["messages"]
    assert "thinking" not in foreign and own["thinking"] == "Mine"
    assert (asked["content"], asked["images"], shown["images"]) == ("Look", ["AAAA"], ["BBBB"] * 2)
    assert len({call["id"] for call in own["tool_calls"]}) == 2
    assert [each["tool_name"] for each in results] == ["bash", "bash"]


async def test_a_pdf_goes_as_its_text_whatever_the_settings_claim(gateway, server, home):
    home.model_overrides.write_text('[[model]]\nmatch = "*"\naccepts_documents = true')
    gateway.configure(server.providers(), RetryPolicy())
    await gateway.complete(with_pdf(await after_a_call(gateway, server, QWEN), b"%PDF", "message"))
    assert "Page one" in server.requests[-1].text


@pytest.mark.parametrize(
    ("model", "level", "think"),
    [(QWEN, "off", False), (QWEN, "xhigh", "high"), ("ollama:smol", "high", False)],
)
async def test_only_a_model_that_can_is_asked_to_think(gateway, server, model, level, think):
    await Chat(gateway, model, level).say()
    assert [each.body["think"] for each in server.requests] == [think]


async def test_a_version_without_thinking_levels_still_thinks(gateway, server):
    said = 'think value "high" is not supported for this model'
    server.script(Answer(error=HttpError(400, {"error": said})))
    await Chat(gateway, QWEN, "high").say()
    assert server.requests[1].body["think"] is True


@pytest.mark.parametrize("fault", ["overloaded", "reset", "early_end", "malformed"])
async def test_a_stream_that_breaks_is_asked_for_again(gateway, server, fault):
    server.script(Answer("The first of two tries, long enough to break", fault=fault))
    assert (await Chat(gateway, QWEN).say()).text == "ok"


async def test_text_shows_as_it_arrives_and_stop_hangs_up(gateway, server):
    server.script(Answer("A long reply that is held back", gate=Gate()))
    stream = gateway.stream(Chat(gateway, QWEN).add_user("Hi").request())
    assert (await anext(stream)).part.text == "A long reply tha"
    await stream.aclose()
    async with asyncio.timeout(10):
        while not server.hang_ups:
            await asyncio.sleep(0.005)
