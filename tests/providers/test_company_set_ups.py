"""Clouds, deployments, headers, proxies and certificates, each played on loopback."""

import asyncio
import ssl
from contextlib import suppress

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.addresses import parse_address
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.gateway import Gateway
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import Chat
from tests.support.strict_server import Answer, HttpError
from tests.support.strict_server.anthropic_rules import IDENTITY_KEY

KEY = "secret-0123456789"


@pytest.fixture
def keys():
    return {"work": KEY}


@pytest.fixture
async def work(home, server, keys):
    gateway = Gateway(home, keys.get)

    def configure(model="prod", **config):
        config = ProviderConfig(**{"base_url": server.url, **config})
        gateway.configure({"work": config}, RetryPolicy(attempts=1))
        return Chat(gateway, f"work:{model}")

    yield configure
    await gateway.close()


@pytest.mark.parametrize(
    ("host", "path", "protocol", "root"),
    [
        ("a.openai.azure.com", "/", "responses", "/openai/v1"),
        ("a.openai.azure.com", "/openai/responses?api-version=1", "responses", "/openai"),
        ("a.services.ai.azure.com", "", "anthropic", "/anthropic"),
        ("a.services.ai.azure.com", "/anthropic/v1/messages", "anthropic", "/anthropic"),
        ("bedrock-mantle.us-east-1.api.aws", "", "anthropic", "/anthropic"),
    ],
)
def test_a_clouds_address_may_be_pasted_as_its_console_shows_it(host, path, protocol, root):
    assert parse_address(f"https://{host}{path}", protocol).roots == (f"https://{host}{root}",)


@pytest.mark.parametrize(("protocol", "header"), [("anthropic", "x-api-key"), ("chat", "api-key")])
async def test_a_gateway_that_wants_the_key_in_its_own_header_gets_it_there(
    work, server, protocol, header
):
    server.required_key, server.key_header = KEY, header
    chat = work(protocol=protocol)
    await chat.say()
    await chat.say()
    assert [header in each.headers for each in server.requests[-2:]] == [True, True]
    assert "authorization" not in server.requests[-1].headers
    assert len(server.requests) <= 3


async def test_a_key_for_several_workspaces_asks_for_one(work, server, keys):
    keys["work"] = IDENTITY_KEY
    with pytest.raises(ProviderError, match="Enter the workspace ID"):
        await work(protocol="anthropic", headers={"anthropic-workspace-id": ""}).say()
    assert len(server.take_rejections()) == 1
    chat = work(protocol="anthropic", headers={"anthropic-workspace-id": "wrkspc_01"})
    assert (await chat.say()).text == "ok"


async def test_azure_gets_its_header_at_once(work, server, monkeypatch):
    # The test server stands in as the proxy, so the host is never looked up.
    monkeypatch.setenv("HTTP_PROXY", server.url)
    url = "http://example.services.ai.azure.com/anthropic"
    await work(protocol="anthropic", base_url=url).say()
    assert [each.headers["x-api-key"] for each in server.requests] == [KEY]


async def test_headers_come_from_variables_and_the_keyring(work, server, keys, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "from-variable")
    keys["work/x-secret"] = "from-keyring"
    headers = {"X-A": "Token ${TEAM_TOKEN}", "X-B": "{env:TEAM_TOKEN}", "X-Secret": "${keyring}"}
    chat = work(headers=headers | {"X-Blank": " "})
    server.script(Answer(error=HttpError(400, {"error": "No from-keyring, from-variable"})))
    with pytest.raises(ProviderError, match=r"No \[key\], \[key\]"):
        await chat.say()
    sent = [server.requests[0].headers.get(name) for name in ("x-a", "x-b", "x-secret", "x-blank")]
    assert sent == ["Token from-variable", "from-variable", "from-keyring", None]


@pytest.mark.parametrize(("value", "named"), [("${NOT_SET}", "NOT_SET"), ("${keyring}", "keyring")])
async def test_a_header_without_a_value_is_reported_and_not_sent(work, server, value, named):
    with pytest.raises(ProviderError, match=f"X-Team.*{named}"):
        await work(headers={"X-Team": value}).say()
    assert not server.requests


@pytest.mark.parametrize("known", ["claude-opus-5-6", "anthropic:claude-opus-5-6"])
async def test_a_deployment_is_spoken_to_as_the_model_that_it_serves(work, server, home, known):
    home.model_overrides.write_text(f'[[model]]\nmatch = "work:prod"\nsame_as = "{known}"')
    chat = work(protocol="anthropic")
    await chat.say()
    body = server.requests[0].body
    assert (body["model"], body["thinking"]["type"]) == ("prod", "adaptive")
    assert chat.gateway.facts(chat.model).context_window == 1_000_000


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("us.openai.gpt-6.2-sol", 922_000),
        ("anthropic.claude-opus-4-6-v1", 1_000_000),
        ("us-gov.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("gemini-flash-latest", 1_000_000),
        ("gpt-5.6", 922_000),
    ],
)
async def test_a_clouds_name_for_a_model_is_recognised(work, model, window):
    chat = work(model)
    assert chat.gateway.facts(chat.model).context_window == window


async def test_a_provider_has_answered_only_with_the_key_that_worked(work, server):
    chat = work()
    assert not chat.gateway.has_answered("work", KEY)
    await chat.say()
    assert chat.gateway.has_answered("work", KEY) and not chat.gateway.has_answered("work", "new")
    server.required_key = "another"
    with pytest.raises(ProviderError):
        await chat.say()
    assert not chat.gateway.has_answered("work", KEY)


@pytest.fixture
async def relay(server):
    """Starts a listener that hands each connection on to the test server."""
    listeners = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    async def start(greet=None, context=None):
        async def serve(reader, writer):
            if greet:
                await greet(reader, writer)
            port = int(server.url.rpartition(":")[2])
            answers, upstream = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(copy(reader, upstream), copy(answers, writer))

        listeners.append(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context))
        return listeners[-1].sockets[0].getsockname()[1]

    yield start
    for listener in listeners:
        listener.close()


async def test_a_socks_proxy_is_used(relay, work, monkeypatch):
    asked = []

    async def greet(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\5\0")
        length = (await reader.readexactly(5))[-1]
        asked.append((await reader.readexactly(length + 2))[:-2])
        writer.write(b"\5\0\0\1" + bytes(6))

    monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{await relay(greet)}")
    assert (await work(base_url="http://models.invalid").say()).text == "ok"
    assert set(asked) == {b"models.invalid"}


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", None])
async def test_a_companys_certificate_is_trusted_only_where_it_is_named(
    relay, work, certificate, monkeypatch, variable
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    chat = work(base_url=f"https://localhost:{await relay(context=context)}/v1")
    if variable:
        monkeypatch.setenv(variable, str(certificate))
        assert (await chat.say()).text == "ok"
    else:
        with pytest.raises(ProviderError, match=r"no secure connection.*REQUESTS_CA_BUNDLE"):
            await chat.say()
