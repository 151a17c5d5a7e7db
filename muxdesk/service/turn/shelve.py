"""Shelves old results between two requests, when that pays."""

import asyncio
import time

from muxdesk.protocol.settings.experiments.shelving import ShelvingSettings
from muxdesk.service.compaction.shelving import next_batch
from muxdesk.service.turn.hooks import TurnHook
from muxdesk.tools.registry import NEVER_SHELVED
from muxdesk.tools.search_history import SearchHistory


class Shelve(TurnHook):
    needs = "compaction"

    async def before_request(self) -> None:
        turn, setup = self.turn, self.turn.setup
        # A stub is of use only to a model that can fetch what it stands for.
        if not setup.settings.experiments.shelving or SearchHistory.spec not in setup.tools:
            return
        facts = await turn.core.gateway.priced_facts(setup.facts.id)
        room = setup.threshold_tokens - setup.fixed_tokens
        batch = await asyncio.to_thread(
            next_batch,
            turn.history,
            facts,
            setup.settings.options(ShelvingSettings),
            now=time.time(),
            kept_tools=NEVER_SHELVED,
            compacts_at=room if setup.settings.compaction.auto else None,
        )
        if batch is not None:
            turn.core.journal.append(turn.session_id, batch)
