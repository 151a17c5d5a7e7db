"""Tells the user that System 1 cannot do its work: once for each cause, not at every command."""

from collections.abc import Sequence

from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.service.turn.hooks import TurnHook


class System1Trouble(TurnHook):
    async def after_calls(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        for failure in (each.failure for it in results for each in it.outputs if each.failure):
            cause = failure.partition(": ")[0].rstrip(".")
            text = f"System 1 could not run, so the local filter stands in. {cause}."
            if not any(each.notice and each.text == text for each in self.turn.history):
                self.turn.core.journal.note(self.turn.session_id, "info", text)
