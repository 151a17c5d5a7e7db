"""Local servers are found where they listen, and used as they are set up."""

from dataclasses import replace

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.presets import PRESETS
from muxdesk.providers.endpoints import resolve_endpoints
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.local import find_local_servers
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import Chat
from tests.support.strict_server import Answer


def test_llamacpp_is_looked_for_on_both_of_its_ports_unless_one_is_set():
    roots = resolve_endpoints({})["llamacpp"].address.roots
    assert roots == ("http://127.0.0.1:9931/v1", "http://127.0.0.1:8080/v1")
    chosen = resolve_endpoints({"llamacpp": ProviderConfig(base_url=roots[0])})
    assert chosen["llamacpp"].address.roots == roots[:1]


async def test_a_server_on_its_former_port_is_found_and_used(
    gateway, server, refusing_url, monkeypatch
):
    former = f"{server.url}/llamacpp/v1"
    moved = replace(PRESETS["llamacpp"], base_url=refusing_url, former_url=former)
    monkeypatch.setitem(PRESETS, "llamacpp", moved)
    [found] = await find_local_servers({"llamacpp": refusing_url}, timeout_secs=60)
    assert found.base_url == former
    gateway.configure({}, RetryPolicy())
    assert (await Chat(gateway, "llamacpp:local").say()).text == "ok"
    server.close()
    with pytest.raises(ProviderError, match="--port 9931"):
        await Chat(gateway, "llamacpp:local").say()


@pytest.mark.parametrize(
    ("variable", "value", "provider", "origin"),
    [
        ("OLLAMA_HOST", "0.0.0.0", "ollama", "http://127.0.0.1:11434"),
        ("OLLAMA_HOST", ":2000", "ollama", "http://127.0.0.1:2000"),
        ("OLLAMA_HOST", "[::]:2000", "ollama", "http://127.0.0.1:2000"),
        ("OLLAMA_HOST", "::1", "ollama", "http://[::1]:11434"),
        ("OLLAMA_HOST", '"gpu-box"', "ollama", "http://gpu-box:11434"),
        ("OLLAMA_HOST", "https://ollama.example.com", "ollama", "https://ollama.example.com"),
        ("LLAMA_ARG_PORT", "2000", "llamacpp", "http://127.0.0.1:2000"),
    ],
)
def test_a_servers_own_variables_say_where_it_is(monkeypatch, variable, value, provider, origin):
    monkeypatch.setenv(variable, value)
    assert resolve_endpoints({})[provider].info.base_url == f"{origin}/v1"


async def test_lm_studio_tells_its_window_vision_and_thinking(gateway, server):
    server.context_window = 4096
    capabilities = {"vision": True, "reasoning": {"allowed_options": ["off", "on"]}}
    server.listings["lmstudio"] = [{"id": "google/gemma", "capabilities": capabilities}]
    facts = gateway.facts(*await gateway.discover("lmstudio"))
    assert (facts.context_window, facts.accepts_images) == (4096, True)
    assert facts.levels == ("off", "medium")


async def test_llamacpp_is_asked_by_model_without_loading_it(gateway, server):
    server.native["props"] = {"chat_template_caps": {"reasoning_effort_levels": ["low", "high"]}}
    facts = gateway.facts(*await gateway.discover("llamacpp"))
    assert ("props", {"model": "local", "autoload": "false"}) in server.lookups
    assert facts.levels == ("off", "low", "medium", "high")


@pytest.mark.parametrize("model", ["llamacpp:local", "vllm:Qwen/Qwen3-8B", "ollama:qwen3:8b"])
async def test_the_output_limit_grows_with_the_window(gateway, server, model):
    server.context_window = server.ollama.default_window = 131_072
    await Chat(gateway, model, "medium").say()
    assert server.requests[0].max_tokens == 42_000


async def test_a_reply_that_a_small_window_cut_off_says_how_to_get_more(gateway, server):
    server.context_window = 4096
    server.script(Answer("Half", stop="length"))
    [warning] = (await Chat(gateway, "llamacpp:local").say()).warnings
    assert "4,096" in warning and "-c 32768" in warning
