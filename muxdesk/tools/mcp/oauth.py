"""Signing in to a server. Importing the SDK is slow, so do that in a thread."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from mcp.client import oauth

from muxdesk.base.browser import open_in_browser
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.keys import KeyStore
from muxdesk.tools.mcp.transports import http_client

# No provider's name holds a space.
_KEY_NAME = "mcp sign-ins"
_CLIENT_KEYS = ("issuer", "client_id", "client_secret")


class Tokens:
    """A file that a key in the keyring encrypts. Without a keyring, memory."""

    def __init__(self, folder: Path, keys: KeyStore) -> None:
        self._folder, self._keys = folder, keys
        self._store: oauth.OAuthStore | None = None
        self._opening = asyncio.Lock()

    @property
    def last_only_for_this_run(self) -> bool:
        return isinstance(self._store, oauth.InMemoryOAuthStore)

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        store = await self._opened(create=False)
        return await store.get(key) if store else None

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        store = await self._opened(create=True)
        return store is not None and await store.compare_and_set(key, expected, value, ttl)

    async def _opened(self, *, create: bool) -> oauth.OAuthStore | None:
        """Until the first sign-in, nothing asks the user to unlock the keyring."""
        async with self._opening:
            if self._store is None and (create or self._folder.exists()):
                self._store = await asyncio.to_thread(self._open, create)
        return self._store

    def _open(self, create: bool) -> oauth.OAuthStore | None:
        key = self._keys.get(_KEY_NAME)
        if key is None and not create:
            return None
        if key is None and not self._keys.set(_KEY_NAME, key := secrets.token_hex(32)):
            return oauth.InMemoryOAuthStore()
        return oauth.FileOAuthStore(self._folder, encryption_key=key)


class _Steps(oauth.OAuthSteps):
    """Other apps' settings name no issuer for their client: it is the one that the server names."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._client = {key: table[key] for key in _CLIENT_KEYS if key in table}

    async def get_client(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        if "client_id" in self._client and "issuer" not in self._client:
            issuer = discovery.authorization_server.issuer
            return oauth.RegisteredClient.model_validate({**self._client, "issuer": issuer})
        return await super().get_client(ctx, discovery, scopes)


def auth_for(config: McpServerConfig, tokens: Tokens) -> oauth.UserAuth | None:
    """It renews tokens, but never opens a browser. None if the user gives the credentials."""
    has_own = any(name.lower() == "authorization" for name in config.headers)
    if has_own or "@" in config.url.split("/")[2]:
        return None
    try:
        app = oauth.OAuthApp(
            "muxdesk",
            store=tokens,
            client_metadata_url=config.oauth.get("client_metadata_url"),
            steps=_Steps(config.oauth),
            server_settings={config.url: _settings(config.oauth)},
            http_client_factory=partial(http_client, config.url),
        )
        return app.auth(config.url, user_id="local")
    except ValueError as error:
        raise MuxdeskError(f"Its url or its `oauth` table cannot be used: {error}") from None


async def sign_in(auth: oauth.UserAuth, challenge: object) -> None:
    known = challenge if isinstance(challenge, oauth.Challenge) else None
    try:
        await oauth.authorize_in_browser(auth, known, open_url=open_in_browser)
    except oauth.PreRegistrationRequiredError as error:
        raise MuxdeskError(
            f"{error.issuer} admits only apps that were registered with it. Register one with the "
            f"redirect address {error.redirect_uri}, and put its issuer, client_id and "
            "redirect_uri in this server's `oauth` table. If it takes Client ID Metadata "
            "Documents, put there your document's client_metadata_url and redirect_uri."
        ) from error
    except oauth.OAuthError as error:
        raise MuxdeskError(
            f"The sign-in did not work: {str(error).rstrip('.')}. "
            "Try again, or give the server an Authorization header."
        ) from error


async def sign_out(auth: oauth.UserAuth) -> None:
    try:
        if await auth.get_tokens() is not None:
            await auth.delete_tokens()
    except oauth.OAuthError as error:
        raise MuxdeskError(f"The sign-in could not be deleted: {error}. Try again.") from error


def _settings(table: Mapping[str, str]) -> oauth.ServerSettings:
    client = {key: table[key] for key in _CLIENT_KEYS if key in table}
    if client and "client_id" not in client:
        raise ValueError("it needs a client_id.")
    is_registered = bool(client) or "client_metadata_url" in table
    return oauth.ServerSettings(
        client=oauth.RegisteredClient.model_validate(client) if "issuer" in client else None,
        scopes=table["scopes"].split() if "scopes" in table else None,
        redirect_uri=table.get("redirect_uri"),
        allow_fixed_redirect_uri=is_registered and "redirect_uri" in table,
    )
