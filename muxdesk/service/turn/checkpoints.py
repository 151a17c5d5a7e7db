"""Takes a turn's checkpoints, at moments when they hold up the model as little as they can."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.checkpoints.recorder import Recorder

# An MCP tool counts as network, and may write as well.
_UNSEEN_WRITES = {"runs", "network"}
# With a model that answers at once, a turn would consist of snapshots. So after its first few
# spans, a span stays open across a pause that is too short for anyone to edit in.
_EXACT_SPANS = 4
_SHORT_PAUSE_SECS = 0.25
_STOP_WAIT_SECS = 0.1


class Checkpoints(TurnHook):
    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        ledger = FileLedger(turn.core.home, turn.session_id)
        prompt = turn.opening.text if turn.opening else ""
        self._recorder = Recorder(ledger, turn.workplace, turn.id, prompt)
        # One thread keeps the steps in order, and a long first snapshot out of the shared pool.
        self._thread = ThreadPoolExecutor(1, "checkpoints")
        self._began = time.time()
        self._earlier = set(turn.runtime.file_work)
        self._latest_close: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._spans = 0
        self._open = self._in_commands = self._has_written = False

    @classmethod
    def applies_to(cls, turn: Turn) -> bool:
        """A sub-agent in its parent's folder is covered by the parent's."""
        return turn.runtime.delegation is None or turn.runtime.delegation.writes_for is None

    async def start(self) -> None:
        if not self.turn.setup.settings.tools.checkpoints:
            self._recorder.go_without("Checkpoints are turned off in Settings.")
        elif self.turn.setup.tools:
            self._step(self._recorder.begin)

    async def before_calls(self, calls: Sequence[ToolCall]) -> None:
        effects = set(map(self.turn.runtime.toolbox.effect_of, calls))
        self._in_commands = not effects.isdisjoint(_UNSEEN_WRITES)
        if self._in_commands or "writes" in effects:
            self._has_written = True
            self._cancel_timer()
            # Or an undo, or the last span's snapshot, could see half of what comes now.
            if waiting := [*self._earlier, *filter(None, [self._latest_close])]:
                await asyncio.wait(waiting)
            await self.after_question()

    async def before_question(self) -> None:
        # This is when a user is most likely to edit something.
        if self._in_commands:
            self._close()

    async def after_question(self) -> None:
        if self._in_commands and not self._open:
            self._open, self._spans = True, self._spans + 1
            if not self.turn.setup.session.folder:
                with suppress(OSError):
                    self.turn.workplace.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            await asyncio.shield(self._step(partial(self._recorder.open, self._reply_id)))

    async def after_calls(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        self._in_commands = False
        if self._open and self._spans <= _EXACT_SPANS:
            self._close()
        elif self._open and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SHORT_PAUSE_SECS, self._close)

    async def end(self) -> None:
        self._cancel_timer()
        if not self._spans:
            self._recorder.abandon_first_snapshot()
        self._step(partial(self._recorder.close, ended_at=time.time_ns()))
        ending = self._step(self._recorder.end)
        self._thread.shutdown(wait=False)
        if self._has_written:
            task = asyncio.current_task()
            stopped = task is not None and task.cancelling()
            await asyncio.wait([ending], timeout=_STOP_WAIT_SECS if stopped else None)

    @property
    def _reply_id(self) -> str:
        return next((m.id for m in reversed(self.turn.history) if m.role == "assistant"), "")

    def _close(self) -> None:
        self._cancel_timer()
        if self._open:
            jobs = self.turn.runtime.toolbox.jobs()
            self._open = any(j.status == "running" and j.started_at >= self._began for j in jobs)
            children = self.turn.runtime.toolbox.kit.children
            self._open |= any(child.background and child.running for child in children)
            self._spans += self._open
            close = partial(self._recorder.close, job_goes_on=self._open, ended_at=time.time_ns())
            self._latest_close = self._step(close)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _step(self, work: Callable[[], None]) -> "asyncio.Future[None]":
        recording = asyncio.get_running_loop().run_in_executor(self._thread, work)

        async def finished() -> None:
            await recording

        return self.turn.runtime.track_file_work(finished())
