"""Gives a window that was started from a launcher the keys and proxies of the user's shell.

The CLI does without: its caller has chosen its environment, perhaps by taking a key out.
"""

import asyncio
from collections.abc import Callable

from muxdesk.base.user_environment import adopt
from muxdesk.protocol.presets import PRESETS
from muxdesk.storage.settings import Settings

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_BUNDLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_NETWORK = (*_PROXIES, *map(str.upper, _PROXIES), "SSL_CERT_FILE", "SSL_CERT_DIR", *_BUNDLES)
_FOR_SDKS = (
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_CUSTOM_HEADERS",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
)


class ShellVariables:
    def __init__(self, on_read: Callable[[], None]) -> None:
        self._on_read = on_read
        self._reading: asyncio.Task[None] | None = None
        self._is_read = False

    @property
    def pending(self) -> bool:
        return self._reading is not None and not self._is_read

    def start_reading(self) -> None:
        self._reading = self._reading or asyncio.create_task(self._read())

    async def wait(self) -> None:
        """Before any request, which could otherwise miss its proxy or go to the default address."""
        if self._reading and self.pending:
            await asyncio.shield(self._reading)

    def adopt_for(self, settings: Settings) -> None:
        if self._is_read:
            from muxdesk.tools.provider_keys import provider_key_names

            addresses = (
                name
                for each in PRESETS.values()
                for name in (each.base_url_env, each.host_env, each.port_env)
            )
            adopt([*provider_key_names(settings), *addresses, *_NETWORK, *_FOR_SDKS])

    async def _read(self) -> None:
        from muxdesk.shell.environment import user_start_up

        await user_start_up()
        self._is_read = True
        self._on_read()
