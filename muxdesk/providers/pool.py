"""Finds each provider's key, and keeps its connection for as long as both stay the same."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from muxdesk.providers.connection import Connection, connect
from muxdesk.providers.diagnosis import key_advice
from muxdesk.providers.endpoints import Endpoint
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.headers import clean_key, filled_headers


class ConnectionPool:
    def __init__(self, stored_key: Callable[[str], str | None]) -> None:
        self._stored_key = stored_key
        self._current: dict[str, Connection] = {}
        # Every open connection. One that has been replaced stays until its last stream ends.
        self._borrowers: Counter[Connection] = Counter()

    @asynccontextmanager
    async def borrow(self, endpoint: Endpoint, key: str | None = None) -> AsyncIterator[Connection]:
        if endpoint.problem:
            raise ProviderError("setup", endpoint.problem)
        name, key = endpoint.info.name, await self._key(endpoint, key)
        if endpoint.headers:
            headers = await asyncio.to_thread(
                filled_headers, name, endpoint.headers, self._stored_key
            )
            endpoint = replace(endpoint, headers=headers)
        connection = self._current.get(name)
        if connection is None or (connection.endpoint, connection.key) != (endpoint, key):
            connection = self._current[name] = await connect(endpoint, key)
        self._borrowers[connection] += 1
        try:
            yield connection
        finally:
            self._borrowers[connection] -= 1
            await self._close_unused()

    async def close(self) -> None:
        self._current.clear()
        await self._close_unused()

    async def _key(self, endpoint: Endpoint, given: str | None) -> str:
        found: str | None = given or endpoint.environment_key
        if not found:
            found = await asyncio.to_thread(self._stored_key, endpoint.info.name)
        key = clean_key(found or "")
        if endpoint.info.needs_key and not key:
            raise ProviderError(
                "setup", f"{endpoint.info.title} has no key. {key_advice(endpoint)}"
            )
        return key

    async def _close_unused(self) -> None:
        current = self._current.values()
        unused = [
            each for each, users in self._borrowers.items() if not users and each not in current
        ]
        for connection in unused:
            del self._borrowers[connection]
        for connection in unused:
            await connection.aclose()
