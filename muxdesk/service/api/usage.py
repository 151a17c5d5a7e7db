"""What all chats have used and cost."""

import asyncio

from muxdesk.protocol.spending import SpendingReport
from muxdesk.service.core import Core


class UsageHistory:
    def __init__(self, core: Core) -> None:
        self._store = core.store

    async def report(self, days: int | None = None) -> SpendingReport:
        """Of the last `days`, today included, or of all time."""
        return await asyncio.to_thread(self._store.spending, days)

    async def count_older_chats(self, most: int = 200) -> int:
        """Adds some of the chats from format 1 to the report. Returns how many are left."""
        return await asyncio.to_thread(self._store.count_older_spending, most)
