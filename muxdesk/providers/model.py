"""What the gateway needs of anything that answers requests."""

from collections.abc import AsyncGenerator, Callable
from typing import Any, Protocol

from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.requests import Request, StreamItem
from muxdesk.conversation.usage import Usage
from muxdesk.providers.retries import RetryPolicy

# Hears what an attempt cost, also if it fails or is stopped.
Bill = Callable[[Usage], None]


class Model(Protocol):
    def facts(self) -> ModelFacts: ...

    def stream(
        self, request: Request, retry: RetryPolicy, bill: Bill
    ) -> AsyncGenerator[StreamItem, None]: ...

    def wire_body(self, request: Request) -> dict[str, Any]: ...

    async def load_prices(self) -> None: ...

    async def inspect(self) -> None: ...

    async def warm_up(self) -> None: ...
