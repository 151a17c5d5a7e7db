"""Pauses a turn that has cost as much as the user allowed, or that keeps failing alike."""

from collections.abc import Sequence

from muxdesk.base.amounts import format_cost
from muxdesk.conversation.events import Alert
from muxdesk.conversation.history import last_said
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.service.turn.hooks import Pause, TurnHook


class SpendingLimit(TurnHook):
    _has_warned = False

    async def before_request(self) -> None:
        core = self.turn.core
        # Read afresh, so that a limit which is set in mid-turn holds at once.
        session = core.store.chat_of(self.turn.session_id)
        session_id = session.id
        limit = session.spending_limit
        if limit is None:
            limit = self.turn.setup.settings.usage.chat_limit_usd
        if not limit:
            return
        spent, ceiling = core.store.spent(session_id), max(limit, session.spending_allowed)
        if spent.unpriced_tokens and not self._has_warned:
            self._has_warned = True
            text = "A model's price is unknown, so the spending limit does not count its requests."
            core.events.emit(Alert("warning", text))
        if spent.cost < ceiling:
            return
        question = (
            f"This chat has cost {format_cost(spent.cost)}, and its spending limit is "
            f"{format_cost(ceiling)}. Continue to allow {format_cost(limit)} more."
        )
        last = last_said(self.turn.history)
        # Only Continue starts a turn right after the question.
        if not (last and last.notice and last.text == question):
            raise Pause(question)
        core.journal.update(session_id, spending_allowed=spent.cost + limit)


class RepeatLimit(TurnHook):
    """Pauses a model that keeps making the same failing call."""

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
