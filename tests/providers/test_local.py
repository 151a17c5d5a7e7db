import socket

import pytest

from muxdesk.protocol.providers import LocalServer
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.local import find_local_servers, pull_ollama_model


async def pull(url, name="qwen3:4b"):
    return [progress async for progress in pull_ollama_model(url, name)]


async def test_only_servers_that_list_models_are_found(server, refusing_url):
    urls = {
        "ollama": f"{server.url}/ollama",
        "llamacpp": f"{server.url}/some/other/web/app",
        "lmstudio": refusing_url,
    }
    [found] = await find_local_servers(urls, timeout_secs=60)
    assert found == LocalServer(
        "ollama", "Ollama", urls["ollama"], ("ollama:qwen3:8b", "ollama:smol")
    )


async def test_a_fresh_ollama_is_found_with_no_models(server):
    server.listings["ollama"] = None
    [found] = await find_local_servers({"ollama": f"{server.url}/ollama/v1"}, timeout_secs=60)
    assert found.models == ()


async def test_a_port_that_accepts_and_never_answers_does_not_hang_the_search():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert await find_local_servers({"llamacpp": url}, timeout_secs=0.05) == ()


async def test_a_pull_adds_up_its_layers_and_the_model_appears(server, gateway):
    steps = await pull(f"{server.url}/ollama/v1", " ollama:qwen3:4b\n")
    assert [(step.done_bytes, step.total_bytes) for step in steps] == [
        (0, 0),
        (0, 900),
        (450, 900),
        (900, 900),
        (1000, 1000),
        (1000, 1000),
    ]
    assert "ollama:qwen3:4b" in await gateway.discover("ollama")


@pytest.mark.parametrize(
    ("last", "advice"),
    [
        ({"error": "pull model manifest: file does not exist"}, "Check its name"),
        ({"error": "write blob: no space left on device"}, "no space left.*resume"),
        ({"status": "pulling a1"}, "stopped before"),
    ],
)
async def test_a_pull_that_does_not_succeed_says_why(server, last, advice):
    server.pull_events = [{"status": "pulling manifest"}, last]
    with pytest.raises(ProviderError, match=advice):
        await pull(f"{server.url}/ollama/v1")


async def test_a_pull_without_ollama_running_says_how_to_start_it(refusing_url):
    with pytest.raises(ProviderError, match="ollama serve"):
        await pull(refusing_url)
