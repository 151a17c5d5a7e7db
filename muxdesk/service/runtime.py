"""One session in this process: its tools, its open questions and the one thing it is busy with."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation import events
from muxdesk.conversation.approvals import ApprovalRequest, ApprovalRule, Decision, Question
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.projection import Projector
from muxdesk.conversation.requests import Retrying
from muxdesk.conversation.sessions import Activity, Draft, Job
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.locks import SessionLock
from muxdesk.service.core import Core
from muxdesk.service.job_book import JobBook
from muxdesk.service.recovery import recover

if TYPE_CHECKING:
    from muxdesk.agents.link import Link
    from muxdesk.tools.host import Author, Host
    from muxdesk.tools.toolbox import Toolbox

# The tools of this many sessions keep their MCP servers running and their large logs open.
WARM_SESSIONS = 8
# An idle agent takes hundreds of megabytes, and can resume its session.
_AGENT_IDLE_SECS = 300


HostFactory = Callable[["Runtime"], "Host"]


@record
class Delegation:
    """Ties a sub-agent to its parent for as long as it works for it."""

    parent: "Runtime"
    ask: Callable[[ApprovalRequest], Awaitable[Decision]]
    # Set if it works in the parent's folder.
    writes_for: "Author | None"


class Runtime:
    def __init__(self, core: Core, session_id: str, host_for: HostFactory) -> None:
        self.core = core
        self.session_id = session_id
        self.live = LiveState()
        self.projector = Projector()
        # The secret values last known, and the ids of the messages that proved to hold none.
        self.without_secrets: tuple[dict[str, str], set[str]] = {}, set()
        # Checkpoints and undos under way. The last of a stopped turn's may outlast it.
        self.file_work: set[asyncio.Task[None]] = set()
        self.undoing = asyncio.Lock()
        self.job_book = JobBook(core.store, session_id)
        self.last_turn: events.TurnEnded | None = None
        # The turns that jobs have started since the user's last. None after a stop or a failure.
        self.wakes: int | None = 0
        self.delegation: Delegation | None = None
        # Sub-agents at any depth below it: those of this turn, and those that run now.
        self.children_started = self.children_running = 0
        # The program that runs its turns, if it is not muxdesk.
        self.agent: Link | None = None
        self._agent_ends: asyncio.TimerHandle | None = None
        self._host_for = host_for
        self._lock = SessionLock(core.home, session_id)
        self._lock_depth = 0
        self._task: asyncio.Task[Any] | None = None
        self._stopping = False
        self._idle = asyncio.Event()
        self._idle.set()
        self._answers: dict[str, asyncio.Future[Any]] = {}

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def top(self) -> "Runtime":
        return self.delegation.parent.top if self.delegation else self

    @property
    def has_tools(self) -> bool:
        return "toolbox" in self.__dict__

    @cached_property
    def toolbox(self) -> "Toolbox":
        from muxdesk.system1.output_filter import OutputFilter
        from muxdesk.tools.toolbox import Toolbox

        def bill_stopped(model: str, usage: Usage) -> None:
            self.core.bill(self.session_id, "system1", model)(usage)

        return Toolbox(
            self.session_id,
            home=self.core.home,
            output_filter=OutputFilter(self.core.gateway, bill_stopped),
            mcp=self.core.mcp,
            emit=self.core.events.emit,
            save_rule=self._save_rule,
            host=self._host_for(self),
            parent=self.delegation.parent.toolbox if self.delegation else None,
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
        if self._agent_ends:
            self._agent_ends.cancel()
        task = self._task = asyncio.create_task(work)
        # A callback also runs for a task that is stopped before its first step.
        task.add_done_callback(lambda _: self._finish(task, finished))
        self._sync_store()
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
        own = {job.process_id: job for job in self.toolbox.jobs()} if self.has_tools else {}
        jobs = tuple(own.get(note.job.process_id, note.job) for note in self.job_book.notes())
        self.live = replace(self.live, queue=self.stored_queue(), jobs=jobs)
        unfinished = self.core.store.checkpointed(self.session_id) is not None
        if unfinished or self.core.journal.holds(self.session_id):
            self._try_to_recover()

    def set_queue(self, queue: tuple[Draft, ...]) -> None:
        self.core.store.save_queue(self.session_id, queue)
        self.core.events.emit(events.QueueChanged(self.session_id, queue))

    def unqueue(self, draft_id: str) -> None:
        self.set_queue(tuple(each for each in self.stored_queue() if each.id != draft_id))

    def steering(self) -> list[Draft]:
        """Only from a queue that this process shows: the CLI leaves the window's alone."""
        return [each for each in self.live.queue if each.kind == "steering"]

    async def ask(self, request: ApprovalRequest) -> Decision:
        """A sub-agent's request shows in its parent too, and either can answer it."""
        asked = events.ApprovalRequested(self.session_id, request)
        closed = events.ApprovalClosed(self.session_id, request.id)
        with self._waiting(request.id, asked, closed) as answer:
            decision: Decision = await (self.delegation.ask(request) if self.delegation else answer)
        return decision

    async def ask_question(self, question: Question) -> str | None:
        """None if the user skips it."""
        asked = events.QuestionAsked(self.session_id, question)
        closed = events.QuestionClosed(self.session_id, question.id)
        with self._waiting(question.id, asked, closed) as answer:
            parent = self.delegation and self.delegation.parent
            text: str | None = await (parent.ask_question(question) if parent else answer)
        return text

    def answer(self, request_id: str, decision: Decision) -> bool:
        """False for a second click, or one that lost the race with Stop."""
        is_open = any(each.id == request_id for each in self.live.approvals)
        return is_open and self._settle(request_id, decision)

    def answer_question(self, question_id: str, text: str | None) -> bool:
        is_open = any(each.id == question_id for each in self.live.questions)
        return is_open and self._settle(question_id, text)

    @contextmanager
    def _waiting(
        self, request_id: str, asked: events.Event, closed: events.Event
    ) -> Iterator["asyncio.Future[Any]"]:
        answer = self._answers[request_id] = asyncio.Future[Any]()
        self.set_activity("waiting")
        self.core.events.emit(asked)
        try:
            yield answer
        finally:
            del self._answers[request_id]
            self.core.events.emit(closed)
            if not self._answers and self.busy:
                self.set_activity("running")

    def _settle(self, request_id: str, value: object) -> bool:
        answer = self.top._answers.get(request_id)
        if answer is None or answer.done():
            return False
        answer.set_result(value)
        return True

    async def close(self) -> None:
        """Ends its turn and its jobs. It can be used again afterwards."""
        await self.stop()
        await self.end_agent()
        await self.files_settled()
        if self.core.journal.holds(self.session_id):
            self._try_to_recover()
        if self.has_tools:
            await self.toolbox.close()
            self.__dict__.pop("toolbox", None)

    async def end_agent(self) -> None:
        if agent := self.agent:
            await agent.close()
            self.agent = None if self.agent is agent else self.agent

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
                self._sync_store()
                self.set_activity("idle")
                self._idle.set()
                if self.agent:
                    loop = asyncio.get_running_loop()
                    self._agent_ends = loop.call_later(_AGENT_IDLE_SECS, self.agent.end)

    def _sync_store(self) -> None:
        """The message that starts work, and all that it led to, should survive a power cut."""
        # A thread of its own, since this also runs while the loop's pool is shutting down.
        threading.Thread(target=self.core.store.sync, name="sync").start()

    def _acquire(self) -> None:
        if self._lock_depth == 0:
            self._lock.acquire()
            try:
                recover(self.core, self.session_id)
            except BaseException:
                self._lock.release()
                raise
            self.core.store.set_driven(self.session_id, True)
        self._lock_depth += 1

    def _release(self) -> None:
        self._lock_depth -= 1
        if self._lock_depth == 0:
            self.core.store.set_driven(self.session_id, False)
            self._lock.release()

    def _save_rule(self, rule: ApprovalRule) -> None:
        self.core.settings_file.update(
            "rules", lambda now: tuple(dict.fromkeys((*now.rules, rule)))
        )
        self.core.settings_changed()


class Runtimes:
    """The runtime of each session that this process has touched, least recently used first."""

    def __init__(self, core: Core, host_for: HostFactory) -> None:
        self._core = core
        self._host_for = host_for
        self._by_id: dict[str, Runtime] = {}
        core.events.subscribe(self._on_event)

    def __getitem__(self, session_id: str) -> Runtime:
        if session_id not in self._by_id:
            self._core.store.session(session_id)
        runtime = self._by_id.pop(session_id, None) or Runtime(
            self._core, session_id, self._host_for
        )
        self._by_id[session_id] = runtime
        for cold in [each for each in self if each.has_tools][:-WARM_SESSIONS]:
            if not cold.busy:
                cold.toolbox.release_idle_resources()
                cold.projector = Projector()
        return runtime

    def __iter__(self) -> Iterator[Runtime]:
        return iter(tuple(self._by_id.values()))

    def running_jobs(self) -> tuple[Job, ...]:
        return tuple(job for each in self for job in each.live.running_jobs)

    def discard(self, session_id: str) -> None:
        self._by_id.pop(session_id, None)

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.SessionEvent) and event.session_id in self._by_id:
            runtime = self._by_id[event.session_id]
            runtime.live = runtime.live.after(event)
            if isinstance(event, events.TurnEnded):
                runtime.last_turn = event
            elif isinstance(event, events.JobChanged) and event.job.background:
                runtime.job_book.record(event.job)
