"""Tells the user that System 1 cannot do its work: once for each cause, not at every command."""

from collections.abc import Sequence

from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.service.turn.hooks import TurnHook

_OPENING = "System 1 could not run, so the local filter stands in. "
_MOST_CHARS = 500


class System1Trouble(TurnHook):
    async def after_calls(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        for failure in (each.failure for it in results for each in it.outputs if each.failure):
            # What follows a colon varies, such as the answer that could not be used.
            cause = _OPENING + failure[:_MOST_CHARS].partition(": ")[0]
            if not any(each.notice and each.text.startswith(cause) for each in self.turn.history):
                text = _OPENING + failure[:_MOST_CHARS]
                self.turn.core.journal.note(self.turn.session_id, "info", text)
