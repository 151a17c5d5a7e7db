"""Runs the calls of one reply and stores each result as soon as it exists."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from muxdesk.conversation.events import Event, ToolProgress
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.usage import BYTES_PER_TOKEN, Usage
from muxdesk.service.recovery import close_calls, interrupted_result
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn_setup import TurnSetup
from muxdesk.storage.errors import StorageError, explained
from muxdesk.tools.tool import CallContext

_WRITERS = ("file_edit", "file_write")


async def run_calls(
    runtime: Runtime, setup: TurnSetup, calls: Sequence[ToolCall]
) -> list[ToolResult]:
    try:
        batch = _Batch(runtime, setup, calls, await _branch(runtime))
        # Calls run side by side, but one that follows a write expects to find it done.
        for _, wave in groupby(calls, key=lambda call: call.name in _WRITERS):
            await batch.run_together(list(wave))
    except asyncio.CancelledError:
        close_calls(
            runtime.core, runtime.session_id, "This call was not run: the user stopped the turn."
        )
        raise
    return batch.results


async def _branch(runtime: Runtime) -> tuple[Message, ...]:
    """Writes to files are filed under the message that began the turn, even once summarised."""
    history = runtime.core.journal.history(runtime.session_id)
    if any(message.role == "user" for message in history):
        return history
    request = await runtime.core.journal.latest_request(runtime.session_id)
    return (request, *history) if request else history


class _Batch:
    def __init__(
        self,
        runtime: Runtime,
        setup: TurnSetup,
        calls: Sequence[ToolCall],
        branch: Sequence[Message],
    ) -> None:
        self.results: list[ToolResult] = []
        self._runtime = runtime
        self._core = runtime.core
        self._id = runtime.session_id
        self._setup = setup
        self._settings = setup.settings_for(len(calls))
        self._branch = branch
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
        result = await self._runtime.toolbox.run(self._context(call))
        self._core.journal.append_or_hold(self._id, Message("tool", (result,)))
        self.results.append(result)
        del self._open[call.id]
        self._checkpoint()
        for output in result.outputs:
            saved = round(max(0, output.original_bytes - output.sent_bytes) / BYTES_PER_TOKEN)
            if saved or output.usage:
                self._core.store.add_usage(
                    self._id, "system1", output.usage or Usage(), saved_tokens=saved
                )

    def _context(self, call: ToolCall) -> CallContext:
        # Taking access or a server away, or a rule just saved, must not wait for the next turn.
        session, settings = self._core.store.session(self._id), self._core.settings
        return CallContext(
            call=call,
            session=replace(
                self._setup.session, access=session.access, mcp_servers=session.mcp_servers
            ),
            folder=self._folder(),
            home=self._core.home,
            settings=replace(self._settings, rules=settings.rules, mcp=settings.mcp),
            branch=self._branch,
            emit=self._on_event,
            ask=self._runtime.ask,
        )

    def _folder(self) -> Path:
        if self._setup.session.folder:
            return Path(self._setup.session.folder)
        scratch = self._core.home.scratch(self._id)
        with explained(scratch):
            scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return scratch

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
