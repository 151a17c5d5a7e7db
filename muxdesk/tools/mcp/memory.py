"""What outlasts a server's connection: how it had to be greeted, and the user's sign-ins."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from muxdesk.base.home import Home
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.storage.keys import KeyStore

if TYPE_CHECKING:
    from muxdesk.tools.mcp.oauth import Tokens

# The probe of 2026 that falls back to the handshake; the handshake alone; that over HTTP+SSE.
Greeting = Literal["probe", "handshake", "sse"]


class Memory:
    def __init__(self, home: Home, keys: KeyStore) -> None:
        self._folder = home.data / "mcp-state"
        self._keys = keys

    @cached_property
    def tokens(self) -> "Tokens":
        from muxdesk.tools.mcp.oauth import Tokens

        return Tokens(self._folder / "sign-ins", self._keys)

    def greetings(self, config: McpServerConfig) -> list[Greeting]:
        """In the order in which to try them."""
        known: list[Greeting] = (
            ["probe", "handshake", "sse"] if config.url else ["probe", "handshake"]
        )
        likeliest = "sse" if config.url.partition("?")[0].endswith("/sse") else "probe"
        with suppress(OSError, ValueError):
            likeliest = self._file(config).read_text()
        return sorted(known, key=lambda each: each != likeliest)

    def remember(self, config: McpServerConfig, greeting: Greeting) -> None:
        if self.greetings(config)[0] != greeting:
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                self._file(config).write_text(greeting)

    def _file(self, config: McpServerConfig) -> Path:
        name = ascii((config.command, config.args, config.url))
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.greeting"
