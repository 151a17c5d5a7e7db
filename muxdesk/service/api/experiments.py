"""The evidence for each experiment, and trials on stored chats and logs."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.conversation.messages import Message
from muxdesk.conversation.outputs import Filtered
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.errors import NoSessionError, StorageError
from muxdesk.protocol.experiments import (
    EXPERIMENTS,
    Effect,
    Evidence,
    Quote,
    Trial,
    TrialOutcome,
    switched_on,
)
from muxdesk.protocol.settings.tables import OutputSettings
from muxdesk.service.core import Core
from muxdesk.service.evidence import trial
from muxdesk.service.evidence.findings import effect_of, prices_of, suggest
from muxdesk.service.evidence.replay import StoredOutput, stored_outputs
from muxdesk.service.evidence.weighing import weigh
from muxdesk.storage.settings import Settings


class Experiments:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._cache = core.store.evidence
        # Only the last one, since it holds whole chats.
        self._prepared: dict[str, trial.PreparedTrial] = {}

    async def evidence(self) -> Mapping[str, Evidence]:
        """By experiment, from the chats that `catch_up` has read."""
        names, settings = list(EXPERIMENTS), self._core.settings
        tallies, misses = await asyncio.to_thread(
            lambda: (self._cache.tallies(), list(map(self._cache.recent_misses, names)))
        )
        prices = await prices_of(self._core.gateway, (each.model for each in tallies))
        found = {}
        for name, recent in zip(names, misses, strict=True):
            own = [each for each in tallies if each.experiment == name]
            found[name] = Evidence(
                effect_of(own, prices), recent, suggest(name, own, prices, settings)
            )
        return found

    async def catch_up(self, seconds: float = 0.5) -> int:
        """Reads chats that have changed, for about this long. Returns how many are left."""
        limits = self._core.settings.output

        def read_some() -> int:
            stale = self._cache.stale(_basis(limits))[::-1]
            deadline = time.monotonic() + seconds
            while stale:
                # It may have been deleted meanwhile.
                with suppress(NoSessionError):
                    self._weigh(self._core.store.session(stale.pop()), limits)
                if time.monotonic() > deadline:
                    break
            return len(stale)

        return await asyncio.to_thread(read_some)

    async def effect_in(self, session_id: str, *, refresh: bool = True) -> Effect:
        """Of all experiments together, in one chat. A refresh reads the whole chat."""
        session, limits = self._core.store.session(session_id), self._core.settings.output
        if refresh and not self._cache.is_fresh(session_id, session.updated_at, _basis(limits)):
            with suppress(StorageError):
                await asyncio.to_thread(self._weigh, session, limits)
        tallies = self._cache.tallies(session_id)
        return effect_of(tallies, await prices_of(self._core.gateway, (it.model for it in tallies)))

    async def prepare_trial(self, experiment: str, settings: Settings) -> Trial:
        """It sends nothing. If its `quote` has calls, ask the user before running it."""
        prepared, trial_id = await trial.prepare(self._core, experiment, settings), new_id("trial")
        self._prepared = {trial_id: prepared}
        return Trial(trial_id, len(prepared.chats), prepared.quote)

    async def run_trial(
        self, prepared: Trial, progress: Callable[[int, int], object] = lambda done, steps: None
    ) -> TrialOutcome:
        if prepared.id not in self._prepared:
            raise MuxdeskError("That replay is out of date. Start it again.")
        return await trial.run(self._core, self._prepared.pop(prepared.id), progress)

    async def quote_for_log(self, session_id: str, log_id: str) -> Quote:
        stored = await self._stored(session_id, log_id)
        return await trial.quote_for(self._core, [stored], self._core.settings)

    async def filter_log(self, session_id: str, log_id: str, experiment: str) -> Filtered:
        """What this filter makes of a stored log. The chat stays as it is."""
        settings = switched_on(self._core.settings, experiment)
        return await trial.filter_again(
            self._core, await self._stored(session_id, log_id), settings
        )

    async def _stored(self, session_id: str, log_id: str) -> StoredOutput:
        store = self._core.store

        def find() -> StoredOutput:
            session, messages = store.session(session_id), list(store.all_messages(session_id))
            for each in stored_outputs(self._core.home, session, messages):
                if each.output.log_id == log_id:
                    return each
            raise MuxdeskError(
                "Only the stored log of a command that was waited for can be compared."
            )

        return await asyncio.to_thread(find)

    def _weigh(self, session: Session, limits: OutputSettings) -> None:
        messages: list[Message] = []
        # A damaged chat counts as far as it can be read.
        with suppress(StorageError):
            messages += self._core.store.all_messages(session.id)
        found = weigh(session, messages, limits)
        self._cache.save(session.id, session.updated_at, _basis(limits), *found)


def _basis(limits: OutputSettings) -> str:
    """The first number counts changes to how chats are weighed."""
    return f"2 {limits.unfiltered_bytes} {limits.asked_bytes}"
