"""One session in this process: its tools, its open questions and the one thing it is busy with."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import ApprovalRequest, ApprovalRule, Decision
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.projection import Projector
from muxdesk.conversation.requests import Retrying
from muxdesk.conversation.sessions import Activity, Draft, Job
from muxdesk.service.core import Core
from muxdesk.service.recovery import recover
from muxdesk.storage.locks import SessionLock

if TYPE_CHECKING:
    from muxdesk.tools.toolbox import Toolbox

# The tools of this many sessions keep their MCP servers running and their large logs open.
WARM_SESSIONS = 8


class Runtime:
    def __init__(self, core: Core, session_id: str) -> None:
        self.core = core
        self.session_id = session_id
        self.live = LiveState()
        self.projector = Projector()
        # Checkpoints and undos under way. The last of a stopped turn's may outlast it.
        self.file_work: set[asyncio.Task[None]] = set()
        self.undoing = asyncio.Lock()
        self._lock = SessionLock(core.home, session_id)
        self._lock_depth = 0
        self._task: asyncio.Task[Any] | None = None
        self._stopping = False
        self._idle = asyncio.Event()
        self._idle.set()
        self._answers: dict[str, asyncio.Future[Decision]] = {}

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def has_tools(self) -> bool:
        return "toolbox" in self.__dict__

    @cached_property
    def toolbox(self) -> "Toolbox":
        from muxdesk.tools.toolbox import Toolbox

        return Toolbox(
            self.session_id,
            home=self.core.home,
            output_filter=self.core.output_filter,
            mcp=self.core.mcp,
            emit=self.core.events.emit,
            save_rule=self._save_rule,
        )

    @contextmanager
    def driving(self) -> Iterator[None]:
        """The sole right to change the session, among all processes."""
        if self.busy:
            raise MuxdeskError("This session is busy. Stop it, or wait until it is done.")
        self._acquire()
        try:
            yield
        finally:
            self._release()

    def start(
        self,
        activity: Activity,
        work: Coroutine[Any, Any, Any],
        finished: Callable[["asyncio.Task[Any]"], None] = lambda task: None,
    ) -> "asyncio.Task[Any]":
        """Call while `driving`. `finished` may start more work, and no idle moment shows."""
        self._acquire()
        self._idle.clear()
        task = self._task = asyncio.create_task(work)
        # A callback also runs for a task that is stopped before its first step.
        task.add_done_callback(lambda _: self._finish(task, finished))
        self.set_activity(activity)
        return task

    async def stop(self) -> None:
        # A second cancellation would cut short the saving of what the first one stopped.
        while self._task is not None:
            # Not `cancelling()`, which also counts a time-out that the task will catch.
            if not self._stopping:
                self._stopping = True
                self._task.cancel()
            await asyncio.wait([self._task])
            await asyncio.sleep(0)

    async def wait(self) -> None:
        await self._idle.wait()

    def track_file_work(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self.file_work.add(task)
        task.add_done_callback(self.file_work.discard)
        return task

    async def files_settled(self) -> None:
        while self.file_work:
            await asyncio.wait(self.file_work)

    def set_activity(self, activity: Activity) -> None:
        if activity != self.live.activity:
            self.core.events.emit(events.ActivityChanged(self.session_id, activity))

    def announce_retry(self, retry: Retrying) -> None:
        at = time.time() + retry.seconds
        self.core.events.emit(
            events.RetryScheduled(self.session_id, retry.failure, retry.attempt, retry.attempts, at)
        )

    def stored_queue(self) -> tuple[Draft, ...]:
        return self.core.store.queue(self.session_id)

    def refresh(self) -> None:
        """Catches up with what a crash, a full disk or another process has left."""
        self.live = replace(self.live, queue=self.stored_queue())
        unfinished = self.core.store.checkpointed(self.session_id) is not None
        if unfinished or self.core.journal.holds(self.session_id):
            self._try_to_recover()

    def set_queue(self, queue: tuple[Draft, ...]) -> None:
        self.core.store.save_queue(self.session_id, queue)
        self.core.events.emit(events.QueueChanged(self.session_id, queue))

    async def ask(self, request: ApprovalRequest) -> Decision:
        answer = self._answers[request.id] = asyncio.Future[Decision]()
        self.set_activity("waiting")
        self.core.events.emit(events.ApprovalRequested(self.session_id, request))
        try:
            return await answer
        finally:
            del self._answers[request.id]
            self.core.events.emit(events.ApprovalClosed(self.session_id, request.id))
            if not self._answers and self.busy:
                self.set_activity("running")

    def answer(self, request_id: str, decision: Decision) -> None:
        """A second click, or one that lost the race with Stop, does nothing."""
        answer = self._answers.get(request_id)
        if answer is not None and not answer.done():
            answer.set_result(decision)

    async def close(self) -> None:
        """Ends its turn and its jobs. It can be used again afterwards."""
        await self.stop()
        await self.files_settled()
        if self.core.journal.holds(self.session_id):
            self._try_to_recover()
        if self.has_tools:
            await self.toolbox.close()
            self.__dict__.pop("toolbox", None)

    def _try_to_recover(self) -> None:
        # Taking the lock recovers. If it is refused, the turn is still running, here or elsewhere.
        with suppress(MuxdeskError), self.driving():
            pass

    def _finish(self, task: "asyncio.Task[Any]", finished: Callable[..., None]) -> None:
        self._task, self._stopping = None, False
        try:
            finished(task)
        except MuxdeskError as error:
            self.core.events.emit(events.Alert("error", str(error)))
        finally:
            self._release()
            if not self.busy:
                self.set_activity("idle")
                self._idle.set()

    def _acquire(self) -> None:
        if self._lock_depth == 0:
            self._lock.acquire()
            try:
                recover(self.core, self.session_id)
            except BaseException:
                self._lock.release()
                raise
        self._lock_depth += 1

    def _release(self) -> None:
        self._lock_depth -= 1
        if self._lock_depth == 0:
            self._lock.release()

    def _save_rule(self, rule: ApprovalRule) -> None:
        self.core.settings_file.update(
            "rules", lambda now: tuple(dict.fromkeys((*now.rules, rule)))
        )
        self.core.settings_changed()


class Runtimes:
    """The runtime of each session that this process has touched, least recently used first."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._by_id: dict[str, Runtime] = {}
        core.events.subscribe(self._on_event)

    def __getitem__(self, session_id: str) -> Runtime:
        if session_id not in self._by_id:
            self._core.store.session(session_id)
        runtime = self._by_id.pop(session_id, None) or Runtime(self._core, session_id)
        self._by_id[session_id] = runtime
        for cold in [each for each in self if each.has_tools][:-WARM_SESSIONS]:
            if not cold.busy:
                cold.toolbox.release_idle_resources()
                cold.projector = Projector()
        return runtime

    def __iter__(self) -> Iterator[Runtime]:
        return iter(tuple(self._by_id.values()))

    def running_jobs(self) -> tuple[Job, ...]:
        jobs = (job for each in self if each.has_tools for job in each.toolbox.jobs())
        return tuple(job for job in jobs if job.status == "running")

    def discard(self, session_id: str) -> None:
        self._by_id.pop(session_id, None)

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.SessionEvent) and event.session_id in self._by_id:
            runtime = self._by_id[event.session_id]
            runtime.live = runtime.live.after(event)
