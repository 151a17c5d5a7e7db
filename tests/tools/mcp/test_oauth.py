import json
import socket
from dataclasses import replace

import keyring
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Alert
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.tools.mcp.config import parse_servers
from muxdesk.tools.mcp.hub import McpHub
from tests.support.memory_keyring import MemoryKeyring
from tests.support.sdk_servers import Provider, serving, shop
from tests.support.shell_session import Unattended


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def server(provider):
    with serving(lambda url: shop(**provider.options(url))) as running:
        yield running


@pytest.fixture
async def signed_in(desk, hub, enable, server, browser):
    assert await enable(shop=McpServerConfig(url=server.url)) == []
    assert hub.status("shop").needs_sign_in and not browser
    await hub.sign_in("shop", desk.settings)
    assert await enable(**desk.settings.mcp)


@pytest.fixture
def with_keyring(monkeypatch):
    backend = MemoryKeyring()
    monkeypatch.setattr(keyring, "get_keyring", lambda: backend)


def stored(home):
    return b"".join(path.read_bytes() for path in home.data.rglob("*") if path.is_file())


async def test_a_sign_in_is_kept_encrypted_until_signing_out(
    with_keyring, signed_in, desk, hub, provider, home
):
    tokens = [*provider.access, *provider.refresh]
    assert not any(token.encode() in stored(home) for token in tokens)
    later = McpHub(home, desk.events.append)
    assert await later.tools(desk.session, desk.settings, Unattended())
    assert later.status("shop").signed_in
    await later.close()

    await hub.sign_out("shop", desk.settings)
    assert not provider.refresh
    await hub.restart("shop", desk.settings)
    assert hub.status("shop").needs_sign_in


async def test_without_a_keyring_nothing_is_written(signed_in, desk, home):
    assert not list(home.data.rglob("*.sqlite3"))
    assert any("until muxdesk quits" in e.text for e in desk.events if isinstance(e, Alert))


async def test_a_token_is_renewed_unasked_and_a_revoked_one_by_asking(
    signed_in, desk, provider, user, browser
):
    provider.access.clear()
    assert (await desk.call("add", a=1)).content.strip() == "1"
    await provider.revoke_token(None)
    user.answers = ["Cancel", "Sign in"]
    with pytest.raises(MuxdeskError, match="has to sign in"):
        await desk.call("add", a=2)
    assert (await desk.call("add", a=3)).content.strip() == "3"
    assert len(browser) == 2


async def test_a_server_without_registration_takes_the_users_own_app(desk, hub, enable, provider):
    with serving(lambda url: shop(**provider.options(url, registers=False))) as server:
        config = McpServerConfig(url=server.url)
        await enable(shop=config)
        with pytest.raises(MuxdeskError, match=r"redirect address (http://\S+),") as raised:
            await hub.sign_in("shop", desk.settings)
        redirect = str(raised.value).split("address ")[1].split(",")[0]
        provider.clients["mine"] = OAuthClientInformationFull(
            client_id="mine", redirect_uris=[redirect], token_endpoint_auth_method="none"
        )
        issuer = server.url.removesuffix("/mcp")
        own = {"issuer": issuer, "client_id": "mine", "redirect_uri": redirect}
        await enable(shop=replace(config, oauth=own))
        await hub.sign_in("shop", desk.settings)
        assert hub.status("shop").state == "running"


async def test_a_server_without_a_sign_in_never_opens_the_keyring(desk, hub, enable, monkeypatch):
    opened = []
    monkeypatch.setattr(keyring, "get_keyring", lambda: opened.append(True))
    with serving() as server:
        assert await enable(shop=McpServerConfig(url=server.url))
        await hub.sign_out("shop", desk.settings)
    assert not opened


@pytest.mark.parametrize("is_document", [False, True])
async def test_a_pasted_client_or_a_metadata_document_signs_in_and_renews(
    with_keyring, desk, hub, enable, provider, home, is_document
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client_id = "https://example.test/client.json" if is_document else "mine"
    given = (
        {"clientMetadataUrl": client_id}
        if is_document
        else {"clientId": client_id, "clientSecret": "hush-1234"}
    )
    provider.clients[client_id] = OAuthClientInformationFull(
        client_id=client_id,
        client_secret=given.get("clientSecret"),
        redirect_uris=[f"http://localhost:{port}/callback"],
        token_endpoint_auth_method="none" if is_document else "client_secret_post",
    )
    with serving(
        lambda url: shop(**provider.options(url, registers=False)), documents=is_document
    ) as server:
        entry = {"shop": {"url": server.url, "oauth": given | {"callbackPort": port}}}
        await enable(**parse_servers(json.dumps(entry)).servers)
        await hub.sign_in("shop", desk.settings)
        await enable(**desk.settings.mcp)
        provider.access.clear()
        assert (await desk.call("add", a=1)).content.strip() == "1"
    assert [token.client_id for token in provider.access.values()] == [client_id]
    assert b"hush-1234" not in stored(home)
