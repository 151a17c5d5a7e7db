"""Asks the server about the model before the turn relies on what is known of it."""

from contextlib import suppress
from dataclasses import replace

from muxdesk.providers.errors import ProviderError
from muxdesk.service.turn.hooks import TurnHook


class InspectModel(TurnHook):
    async def start(self) -> None:
        core, setup = self.turn.core, self.turn.setup
        core.check_settings()
        # The request itself will meet the same trouble, and report it.
        with suppress(ProviderError):
            await core.gateway.inspect(setup.facts.id)
        self.turn.setup = replace(setup, facts=core.facts(setup.facts.id))
