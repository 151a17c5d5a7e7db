"""The chat's side of one request to a server: its time limit, its progress and its user."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from muxdesk.tools.mcp.replies import Ask

# However steadily a server reports progress.
_LONGEST_SECS = 3600


class Caller:
    """`ask` is None where nobody can answer."""

    def __init__(
        self, show: Callable[[str], None] = lambda _: None, ask: Ask | None = None
    ) -> None:
        self.can_ask = ask is not None
        self.show = show
        self._ask = ask
        self._loop = asyncio.get_running_loop()
        self._began = self._heard = self._loop.time()
        self._questions = 0
        self._closed: asyncio.Future[None] = self._loop.create_future()

    def seconds_left(self, limit: float) -> float:
        """The limit counts from the last sign of life, and not while the user is being asked."""
        now = self._loop.time()
        end = min(self._heard + limit, self._began + max(limit, _LONGEST_SECS))
        return limit if self._questions else end - now

    def restart_clock(self) -> None:
        self._began = self._heard = self._loop.time()

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._heard = self._loop.time()
        amount = f"{progress:g} of {total:g}" if total else f"{progress:g}"
        self.show(f"{message} ({amount})" if message and total else message or amount)

    async def ask(self, text: str, choices: tuple[str, ...]) -> str | None:
        """An older server asks from outside the call, so the call's end must close the question."""
        if self._ask is None or self._closed.done():
            return None
        question = asyncio.ensure_future(self._ask(text, choices))
        with self._paused():
            try:
                either: list[asyncio.Future[Any]] = [question, self._closed]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                return question.result() if question.done() else None
            finally:
                question.cancel()

    def close(self) -> None:
        if not self._closed.done():
            self._closed.set_result(None)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._questions += 1
        try:
            yield
        finally:
            self._questions -= 1
            self.restart_clock()
