"""Tells the user, once for each project, which settings of other tools do not hold in it."""

import asyncio
from contextlib import suppress

from muxdesk.protocol.errors import StorageError
from muxdesk.service.turn.hooks import Turn, TurnHook

_OPENING = "These settings of other tools do not hold in muxdesk:"
_CLOSING = "Here the access mode decides what may run. “muxdesk doctor” lists them again."


class OtherToolsSettings(TurnHook):
    @classmethod
    def applies_to(cls, turn: Turn) -> bool:
        """An agent that runs the turn has its own rules for them."""
        setup = turn.setup
        is_own = not (setup.facts.agent or setup.facts.scripted or turn.runtime.delegation)
        return is_own and bool(setup.tools)

    async def start(self) -> None:
        from muxdesk.tools.unfollowed import described, find_unfollowed

        turn, store = self.turn, self.turn.core.store
        from_home = turn.setup.settings.tools.set_up_from_home
        found = await asyncio.to_thread(find_unfollowed, turn.workplace, from_home=from_home)
        # Chats without a folder count as one project.
        key = f"unfollowed:{turn.workplace.project if turn.setup.session.folder else ''}"
        told = (store.state(key) or "").splitlines() if found else []
        if new := [each for each in found if f"{each.owner}: {each.what}" not in told]:
            text = "\n".join([_OPENING, *(f"• {line}" for line in described(new)), _CLOSING])
            with suppress(StorageError):
                turn.core.journal.note(turn.session_id, "info", text)
                kinds = {*told, *(f"{each.owner}: {each.what}" for each in new)}
                store.set_state(key, "\n".join(sorted(kinds)))
