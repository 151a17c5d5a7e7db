"""The MCP SDK's own servers on loopback: a shop that uses every feature, and an OAuth provider."""

import asyncio
import secrets
import socket
import threading
from contextlib import contextmanager
from typing import Annotated, Literal
from urllib.parse import urlencode

import mcp_types as types
import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.resolve import Elicit, Resolve
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import UrlElicitationRequiredError
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, Response

INSTRUCTIONS = "Prices are in cents."
PAY_PAGE = "https://shop.test/pay?order=1"


class Order(BaseModel):
    size: Literal["small", "large"]
    count: int = Field(ge=1)


def ask_for_order() -> Elicit[Order]:
    return Elicit("What would you like?", Order)


def shop(**options):
    server = MCPServer("shop", instructions=INSTRUCTIONS, log_level=None, **options)
    server.seen = seen = []

    @server.tool()
    def add(a: int, b: int | None = None) -> str:
        return str(a + (b or 0))

    @server.tool()
    def rows() -> types.CallToolResult:
        link = types.ResourceLink(uri="shop://terms", name="terms", description="The small print")
        content = [types.TextContent(text="Found 2 rows."), link]
        return types.CallToolResult(content=content, structured_content={"rows": ["tea", "jam"]})

    @server.tool()
    async def unlock(ctx: Context) -> str:
        server.add_tool(lambda: "Refunded.", "refund")
        if ctx.protocol_version >= "2026":
            await ctx.notify_tools_changed()
        else:
            await ctx.session.send_tool_list_changed()
        return "Unlocked."

    @server.tool()
    async def hang(ctx: Context) -> str:
        await ctx.report_progress(1, 4, "Counting")
        try:
            await asyncio.Event().wait()
        finally:
            seen.append("cancelled")

    @server.tool()
    def order(wish: Annotated[Order, Resolve(ask_for_order)]) -> str:
        return f"{wish.count} {wish.size}"

    @server.tool()
    def pay() -> str:
        if PAY_PAGE not in seen:
            page = types.ElicitRequestURLParams(message="Pay", url=PAY_PAGE, elicitation_id="1")
            raise UrlElicitationRequiredError([page])
        return "Paid."

    @server.resource("shop://terms")
    def terms() -> str:
        return "No returns."

    @server.prompt(description="Review a product")
    def review(product: str, tone: str = "kind") -> str:
        return f"Write a {tone} review of {product}."

    return server


class Provider(provider.OAuthAuthorizationServerProvider):
    """Its user agrees at once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    def options(self, url, *, registers=True):
        settings = AuthSettings(
            issuer_url=url.removesuffix("/mcp"),
            resource_server_url=url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        return {"auth": settings, "auth_server_provider": self}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=2**33, client_id=client.client_id, **given
        )
        return f"{params.redirect_uri}?{urlencode({'code': code, 'state': params.state})}"

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        owner = {"client_id": client.client_id, "scopes": []}
        self.access[access] = provider.AccessToken(token=access, **owner)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


@contextmanager
def serving(make=lambda url: shop(), era="modern", token=None, documents=False):
    """Yields the MCP server, with its `url` and a `stop`. With a `token`, it wants that header.

    With `documents` it says that it takes Client ID Metadata Documents, as the SDK's cannot.
    """
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    server = make(url)
    app = server.sse_app(sse_path="/mcp") if era == "sse" else server.streamable_http_app()

    async def guarded(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        answer = app
        if headers and token and headers.get(b"authorization") != f"Bearer {token}".encode():
            answer = Response(status_code=401)
        elif era == "handshake" and headers.get(b"mcp-method") == b"server/discover":
            answer = Response(status_code=400)
        elif documents and scope.get("path") == "/.well-known/oauth-authorization-server":
            issuer = url.removesuffix("/mcp")
            answer = JSONResponse(
                {
                    "issuer": issuer,
                    "authorization_endpoint": f"{issuer}/authorize",
                    "token_endpoint": f"{issuer}/token",
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                    "client_id_metadata_document_supported": True,
                }
            )
        await answer(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=0))
    thread = threading.Thread(target=web.run, args=([listener],))

    def stop():
        web.should_exit = True
        thread.join()

    server.url, server.stop = url, stop
    thread.start()
    try:
        yield server
    finally:
        stop()
