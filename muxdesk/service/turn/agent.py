"""What runs a turn: muxdesk's own loop, or another program (see `outside/`)."""

from collections.abc import Sequence
from typing import Protocol

from muxdesk.conversation.messages import Message
from muxdesk.service.recovery import NOT_RUN, close_calls
from muxdesk.service.turn.calls import run_calls
from muxdesk.service.turn.fitting import WindowFitter
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.service.turn.repairs import get_reply


class Agent(Protocol):
    """Its facts say what it cannot do, in `ModelFacts.lacks`."""

    async def answer(self) -> Message:
        """Works until the model has no call left to make, and returns its last reply."""


class OwnLoop:
    def __init__(self, turn: Turn, hooks: Sequence[TurnHook]) -> None:
        self._turn, self._hooks = turn, hooks
        self._window = WindowFitter(turn, hooks)

    async def answer(self) -> Message:
        turn, hooks = self._turn, self._hooks
        while True:
            for hook in hooks:
                await hook.before_request()
            reply = await get_reply(turn, self._window)
            if reply.stop != "tool_use":
                close_calls(turn.core, turn.session_id, NOT_RUN)
            if reply.stop != "tool_use" or not reply.calls:
                return reply
            results = await run_calls(turn, reply.calls, hooks)
            for hook in hooks:
                await hook.after_calls(reply.calls, results)
