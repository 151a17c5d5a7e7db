import asyncio
import json
import logging
import subprocess
import sys
import traceback

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.addresses import parse_address
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.gateway import Gateway
from muxdesk.providers.headers import clean_key
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import Chat
from tests.support.strict_server import MODELS, Answer, Gate, HttpError

KEY = "secret-0123456789"


@pytest.fixture
def keys():
    return {}


@pytest.fixture
async def gateway(home, server, keys):
    made = Gateway(home, keys.get)
    made.configure(server.providers(), RetryPolicy(delay_secs=0))
    yield made
    await made.close()


def add(gateway, **config):
    return gateway.configure({"Mine ": ProviderConfig(**config)}, RetryPolicy(attempts=1))


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/", "/v1/ \n"])
@pytest.mark.parametrize("prefix", ["", "/gateway"])
async def test_a_base_url_works_with_or_without_v1(gateway, server, protocol, prefix, suffix):
    add(gateway, protocol=protocol, base_url=server.url + prefix + suffix)
    assert (await Chat(gateway, "MINE:some-model").say()).text == "ok"
    assert server.requests[0].protocol == protocol


@pytest.mark.parametrize(
    ("pasted", "root"),
    [
        ("localhost:11434", "http://localhost:11434/v1"),
        ("[::1]:8080/", "http://[::1]:8080/v1"),
        ("api.example.com", "https://api.example.com/v1"),
        ('"https://example.com/v1/chat/completions"', "https://example.com/v1"),
        ("https://example.com/v1beta/openai/", "https://example.com/v1beta/openai"),
        ("https://me:word@example.com/v1?key=abc", "https://example.com/v1"),
    ],
)
def test_pasted_addresses_are_understood(pasted, root):
    assert parse_address(pasted, "chat").roots[0] == root


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({}, "providers.mine.base_url"),
        ({"base_url": "ftp://example.com"}, "providers.mine.base_url"),
        ({"base_url": "http://host:port"}, "providers.mine.base_url"),
        ({"base_url": "not an address"}, "providers.mine.base_url"),
        ({"base_url": "192.168.1.300:8080"}, "providers.mine.base_url"),
        ({"preset": "vllm", "api_key_env": KEY}, "providers.mine.api_key_env"),
        ({"preset": "olama"}, "providers.mine.preset"),
        ({"preset": "llama.cpp", "headers": {"X-Team": "a\nb"}}, "providers.mine.headers"),
    ],
)
async def test_a_misconfigured_provider_names_the_setting(gateway, config, named):
    [notice] = add(gateway, **config)
    assert named in notice and KEY not in notice
    with pytest.raises(ProviderError, match=named):
        await Chat(gateway, "mine:model").say()


async def test_a_wrong_path_blames_the_url_and_not_the_model(gateway, server):
    add(gateway, base_url=f"{server.url}/a/b/c")
    with pytest.raises(ProviderError, match="Check the base URL"):
        await Chat(gateway, "mine:model").say()


def test_an_unknown_provider_lists_the_known_ones(gateway):
    with pytest.raises(ProviderError, match=r"'antropic'.*anthropic, openai"):
        gateway.facts("antropic:claude")


@pytest.mark.parametrize("name", ["anthropic", "openai"])
async def test_the_sdks_environment_variables_work(home, server, monkeypatch, name):
    monkeypatch.setenv(f"{name.upper()}_API_KEY", f" {KEY}\n")
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", server.url)
    gateway = Gateway(home, lambda provider: "stored")
    assert [info.name for info in gateway.providers() if info.configured] == [name]
    await Chat(gateway, gateway.default_model(name)).say()
    await gateway.close()
    assert server.requests[0].key == KEY


async def test_a_missing_key_is_reported_before_anything_is_sent(gateway, server):
    add(gateway, base_url=server.url, api_key_env="MY_API_KEY")
    with pytest.raises(ProviderError, match=r"has no key.*MY_API_KEY"):
        await Chat(gateway, "mine:model").say()
    assert not server.requests


def test_only_hosted_presets_need_a_key(home):
    needing = {info.name for info in Gateway(home, {}.get).providers() if info.needs_key}
    assert needing == {"anthropic", "openai", "gemini", "deepseek", "openrouter"}


@pytest.mark.parametrize(
    "pasted",
    [
        f"{KEY}\r\n",
        f'"{KEY}"',
        f"Bearer {KEY}",
        f"export MY_API_KEY='{KEY}'",
        f"\ufeff{KEY[:5]}\n{KEY[5:]}",
    ],
)
def test_pasted_keys_are_cleaned(pasted):
    assert clean_key(pasted) == KEY


def test_a_masked_key_is_refused_without_being_quoted():
    with pytest.raises(ProviderError, match="copy the whole key") as raised:
        clean_key("secret-01…89")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("preset", ["anthropic", "openai", "deepseek", ""])
async def test_no_credential_goes_to_another_provider(gateway, server, keys, monkeypatch, preset):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        for vendor in ("OPENAI", "ANTHROPIC", "DEEPSEEK"):
            monkeypatch.setenv(f"{vendor}_{name}", KEY)
            monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"authorization: {KEY}\nX-Token: {KEY}")
    keys.update(anthropic=KEY, openai=KEY, deepseek=KEY)
    add(gateway, preset=preset, base_url=server.url, headers={"X-Team": "blue"})
    await Chat(gateway, "mine:model").say()
    headers = server.requests[0].headers
    assert KEY not in json.dumps(headers)
    assert headers["x-team"] == "blue"


async def test_an_echoed_key_reaches_no_message_traceback_or_log(chat, server, keys, caplog):
    caplog.set_level(logging.INFO)
    keys[chat.model.partition(":")[0]] = KEY
    server.script(Answer(fault="unauthorized"))
    with pytest.raises(ProviderError, match=r"Incorrect API key provided: \[key\]") as raised:
        await chat.say()
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text


async def test_secrets_in_custom_headers_are_scrubbed_too(gateway, server):
    add(gateway, base_url=server.url, headers={"X-Token": KEY})
    server.script(Answer(error=HttpError(400, {"error": f"bad token {KEY}"})))
    with pytest.raises(ProviderError, match=r"bad token \[key\]"):
        await Chat(gateway, "mine:model").say()


async def test_a_refused_key_from_the_environment_names_its_variable(gateway, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.required_key = "another"
    with pytest.raises(ProviderError, match="Correct OPENAI_API_KEY"):
        await Chat(gateway, MODELS["responses"]).say()


async def test_a_new_key_applies_at_once_and_spares_a_running_stream(chat, server, keys):
    gate = Gate()
    server.script(Answer("A reply of more than one chunk", gate=gate))
    running = asyncio.create_task(chat.say())
    await gate.wait()
    keys[chat.model.partition(":")[0]] = KEY
    await Chat(chat.gateway, chat.model).say()
    gate.open()
    assert (await running).text == "A reply of more than one chunk"
    assert [request.key == KEY for request in server.requests] == [False, True]


async def test_a_key_is_tried_without_being_kept(gateway, server):
    server.required_key = KEY
    assert await gateway.discover("openai", key=f"{KEY}\n")
    with pytest.raises(ProviderError, match="wants a key"):
        await gateway.discover("openai")


async def test_a_remote_server_goes_through_the_proxy_on_one_connection(
    gateway, server, protocol, monkeypatch
):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    monkeypatch.setattr("muxdesk.providers.exchange._DRAIN_SECS", 60)
    add(gateway, protocol=protocol, base_url="http://models.invalid")
    chat = Chat(gateway, "mine:model")
    await chat.say()
    await chat.say()
    assert (server.requests[1].headers["host"], server.connections) == ("models.invalid", 1)


async def test_a_loopback_server_gets_no_proxy_and_one_connection(
    chat, server, monkeypatch, refusing_url
):
    monkeypatch.setenv("HTTP_PROXY", refusing_url)
    monkeypatch.setattr("muxdesk.providers.exchange._DRAIN_SECS", 60)
    await chat.say()
    await chat.say()
    assert server.connections == 1


async def test_a_loopback_server_that_drops_kept_connections_costs_no_attempt(
    gateway, chat, server, monkeypatch
):
    monkeypatch.setattr("muxdesk.providers.exchange._DRAIN_SECS", 60)
    gateway.configure(server.providers(), RetryPolicy(attempts=1))
    server.drops_kept_connections = True
    assert [(await chat.say()).text for _ in range(4)] == ["ok"] * 4
    closing = [request.headers["connection"] == "close" for request in server.requests]
    assert closing == [False, True, True, True]


def test_only_the_sdk_in_use_is_imported_and_only_on_demand():
    program = """
import asyncio, sys
from muxdesk.base.home import Home
from muxdesk.providers.gateway import Gateway
import muxdesk.providers.local
def heavy():
    print(*sorted({"anthropic", "openai", "genai_prices", "pydantic"} & sys.modules.keys()))
gateway = Gateway(Home.from_environment(), {}.get)
gateway.facts("anthropic:claude-opus-5-6"), gateway.known_models("openai")
heavy()
asyncio.run(gateway.warm_up("ollama:qwen3"))
heavy()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stdout == "\nopenai pydantic\n"
