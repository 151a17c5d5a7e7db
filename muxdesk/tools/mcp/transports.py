"""The ways to reach a server. Importing the SDK is slow, so do that in a thread."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, TextIO

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.addresses import is_loopback
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.providers.network import trusted_certificates
from muxdesk.shell.keeper.launch import guarded


def over_stdio(config: McpServerConfig, environment: Mapping[str, str], stderr: TextIO) -> Any:
    if not os.path.isdir(config.cwd):
        raise MuxdeskError(f"Its folder {config.cwd} does not exist.")
    program, *args = guarded([config.command, *config.args])
    # Servers that were written for Claude Code find the project by this.
    variables = {**environment, "CLAUDE_PROJECT_DIR": config.cwd, **config.env}
    parameters = StdioServerParameters(command=program, args=args, env=variables, cwd=config.cwd)
    return stdio_client(parameters, errlog=stderr)


@asynccontextmanager
async def over_http(
    config: McpServerConfig, auth: httpx2.Auth | None, note: Callable[[str], None], *, sse: bool
) -> AsyncIterator[Any]:
    async def note_refusal(response: httpx2.Response) -> None:
        if response.is_error and (sse or response.request.method == "POST"):
            note(f"HTTP {response.status_code} {response.reason_phrase}")

    http = http_client(
        config.url,
        headers=dict(config.headers),
        auth=auth,
        event_hooks={"response": [note_refusal]},
    )
    http.timeout = httpx2.Timeout(30, read=None)
    if sse:
        make_client: Any = lambda **_: http  # noqa: E731
        legacy = sse_client(config.url, httpx_client_factory=make_client, max_sse_event_size=None)
        async with legacy as streams:
            yield streams
    else:
        current = streamable_http_client(config.url, http_client=http, max_sse_event_size=None)
        async with http, current as streams:
            yield streams


def http_client(url: str, **options: Any) -> httpx2.AsyncClient:
    address = httpx2.URL(url)
    return httpx2.AsyncClient(
        verify=trusted_certificates() if address.scheme == "https" else True,
        # A proxy from the environment cannot reach this machine's own ports.
        trust_env=not is_loopback(address.host),
        **options,
    )
