"""Runs the calls of one reply and stores each result as soon as it exists."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from muxdesk.conversation.approvals import ApprovalRequest, Decision
from muxdesk.conversation.events import Event, ToolProgress
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.usage import BYTES_PER_TOKEN, Usage
from muxdesk.protocol.errors import StorageError
from muxdesk.service.core import Core
from muxdesk.service.recovery import close_calls, interrupted_result
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.storage.errors import explained
from muxdesk.tools.tool import CallContext


async def run_calls(
    turn: Turn, calls: Sequence[ToolCall], hooks: Sequence[TurnHook] = (), *, by_user: bool = False
) -> list[ToolResult]:
    try:
        batch = _Batch(turn, calls, hooks, by_user)
        for hook in hooks:
            await hook.before_calls(calls)
        for wave in _waves(calls, turn.runtime.toolbox.effect_of):
            for hook in hooks:
                await hook.before_wave(wave)
            await batch.run_together(wave)
            for hook in hooks:
                await hook.after_wave(wave)
    except asyncio.CancelledError:
        close_calls(turn.core, turn.session_id, "This call was not run: the user stopped the turn.")
        raise
    return batch.results


def count_savings(core: Core, session_id: str, result: ToolResult) -> None:
    for output in result.outputs:
        saved = round(max(0, output.original_bytes - output.sent_bytes) / BYTES_PER_TOKEN)
        if saved or output.usage:
            usage = output.usage or Usage()
            core.store.add_usage(
                session_id, "system1", usage, saved_tokens=saved, model=output.model
            )


def _waves(
    calls: Sequence[ToolCall], effect_of: Callable[[ToolCall], str]
) -> Iterator[list[ToolCall]]:
    """Each call expects those before it to be done. Only between reads can that not matter."""
    for reads, run in groupby(calls, lambda call: len(calls) > 1 and effect_of(call) == "reads"):
        wave = list(run)
        yield from [wave] if reads else ([call] for call in wave)


class CallContexts:
    """What each of a reply's `count` calls is given to work with."""

    def __init__(
        self, turn: Turn, count: int, hooks: Sequence[TurnHook], by_user: bool = False
    ) -> None:
        self._by_user = by_user
        self._hooks = hooks
        self._turn = turn
        self._runtime = turn.runtime
        self._core = turn.core
        self._id = turn.session_id
        self._setup = turn.setup
        self._settings = turn.setup.settings_for(count)
        self._branch = turn.history
        # System 1 reads the user's goal from the branch, also once a summary has replaced it.
        if turn.opening and turn.opening.depth < self._branch[0].depth:
            self._branch = (turn.opening, *self._branch)

    def of(self, call: ToolCall) -> CallContext:
        # Taking access or a server away, or a rule just saved, must not wait for the next turn.
        session, settings = self._core.store.session(self._id), self._core.settings
        tools = replace(
            self._settings.tools,
            allow_reads=settings.tools.allow_reads,
            mask_secrets=settings.tools.mask_secrets,
        )
        own = replace(self._setup.session, access=session.access, mcp_servers=session.mcp_servers)
        if self._by_user:
            own = replace(own, access="full", tools=None, read_only=False)
        delegation = self._runtime.delegation
        return CallContext(
            call=call,
            session=own,
            folder=self._folder(),
            home=self._core.home,
            settings=replace(self._settings, rules=settings.rules, mcp=settings.mcp, tools=tools),
            branch=self._branch,
            emit=self._on_event,
            ask=self._ask,
            opening=self._turn.opening,
            writes_for=delegation.writes_for if delegation else None,
            by_user=self._by_user,
            whole_branch=lambda: self._core.journal.newest_first(self._id),
        )

    async def _ask(self, request: ApprovalRequest) -> Decision:
        for hook in self._hooks:
            await hook.before_question()
        decision = await self._runtime.ask(request)
        for hook in self._hooks:
            await hook.after_question()
        return decision

    def _folder(self) -> Path:
        if self._setup.session.folder:
            return Path(self._setup.session.folder)
        scratch = self._core.home.scratch(self._id)
        with explained(scratch):
            scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return scratch

    def _on_event(self, event: Event) -> None:
        self._core.events.emit(event)


class _Batch(CallContexts):
    def __init__(
        self, turn: Turn, calls: Sequence[ToolCall], hooks: Sequence[TurnHook], by_user: bool
    ) -> None:
        super().__init__(turn, len(calls), hooks, by_user)
        self.results: list[ToolResult] = []
        self._open = {call.id: interrupted_result(call, None) for call in calls}
        # If even this cannot be written, nothing runs.
        self._checkpoint()

    async def run_together(self, calls: Sequence[ToolCall]) -> None:
        tasks = [asyncio.create_task(self._run(call)) for call in calls]
        # On a stop, gather cancels each call and waits while it hands in what it has.
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def _run(self, call: ToolCall) -> None:
        result = await self._runtime.toolbox.run(self.of(call))
        self._core.journal.append_or_hold(self._id, Message("tool", (result,)))
        self.results.append(result)
        del self._open[call.id]
        self._checkpoint()
        count_savings(self._core, self._id, result)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ToolProgress):
            placeholder = self._open.get(event.call.id)
            if placeholder is not None and event.log_id and not placeholder.log_id:
                self._open[event.call.id] = interrupted_result(event.call, event.log_id)
                # An error here would reach the tool, which would abandon its running command.
                with suppress(StorageError):
                    self._checkpoint()
        self._core.events.emit(event)

    def _checkpoint(self) -> None:
        """Lets the next start link each unfinished call to its log, should this one crash."""
        if self._open:
            message = self._core.journal.next_message(
                self._id, Message("tool", tuple(self._open.values()))
            )
            self._core.store.checkpoint(self._id, message)
