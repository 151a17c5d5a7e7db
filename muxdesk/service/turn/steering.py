"""Passes on what the user types during a turn, with the next request."""

from muxdesk.conversation.messages import Message
from muxdesk.service.turn.hooks import TurnHook


class Steering(TurnHook):
    async def before_request(self) -> None:
        turn = self.turn
        for draft in turn.runtime.steering():
            # In this order a crash in between repeats the message and does not lose it.
            turn.core.journal.append(turn.session_id, Message("user", draft.parts, turn_id=turn.id))
            turn.runtime.unqueue(draft.id)
