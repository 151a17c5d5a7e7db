"""Pauses a model that keeps making the same failing call."""

from collections.abc import Sequence

from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.service.turn.hooks import Pause, TurnHook


class RepeatLimit(TurnHook):
    _failing: list[tuple[str, str]] | None = None
    _repeats = 0

    async def after_calls(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        failed = all(result.is_error or result.exit_code for result in results)
        failing = [(call.name, call.arguments) for call in calls] if failed else None
        self._repeats = self._repeats + 1 if failing == self._failing else 1
        self._failing = failing
        if failed and self._repeats >= self.turn.setup.settings.tools.repeat_limit:
            raise Pause(
                f"The model has made the same failing call {self._repeats} times in a row. "
                "Give it a hint, or let it continue."
            )
