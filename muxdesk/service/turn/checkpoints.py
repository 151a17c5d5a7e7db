"""Takes a turn's checkpoints, at moments when they hold up the model as little as they can."""

import asyncio
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.script import parse_script
from muxdesk.conversation.events import Alert
from muxdesk.conversation.parts import ToolCall
from muxdesk.conversation.sessions import Job
from muxdesk.logs.reader import read_bytes
from muxdesk.service.turn.hooks import Turn, TurnHook
from muxdesk.shell.task import Task
from muxdesk.shell.terminal import keys
from muxdesk.tools.arguments import parse_arguments
from muxdesk.workplace.checkpoints.evidence import QUICK_SECS, Call
from muxdesk.workplace.checkpoints.ledger import FileLedger
from muxdesk.workplace.checkpoints.recorder import Recorder
from muxdesk.workplace.checkpoints.scripts import runs_a_program

if TYPE_CHECKING:
    from muxdesk.shell.terminal.dialogue import Work

# With a model that answers at once, a turn would consist of snapshots. So after its first few
# spans, a span stays open across a pause that is too short for anyone to edit in. Not after an
# unknown program: the next write would hide that it had moved a file in.
_EXACT_SPANS = 4
_SHORT_PAUSE_SECS = 0.25
_STOP_WAIT_SECS = 0.1
_GLANCE_SECS = 0.1
_PATH_CHARS = 1000
_TAIL_BYTES = 4096
_COMMAND_KEYS = 6


class Checkpoints(TurnHook):
    """A sub-agent in its parent's folder takes none, but tells the parent what it runs."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        delegation = turn.runtime.delegation
        author = delegation.writes_for if delegation else None
        self._own = None if author else _Spans(turn)
        self._owner_id = author.session_id if author else turn.session_id
        # The one under way, if it may write without saying so.
        self._call: ToolCall | None = None
        self._call_began = 0.0

    async def start(self) -> None:
        if self._own:
            _running[self._owner_id] = self._own
            self._own.start()
        elif spans := _running.get(self._owner_id):
            spans.toolboxes.append(self.turn.runtime.toolbox)

    async def before_wave(self, calls: Sequence[ToolCall]) -> None:
        effect = self.turn.runtime.toolbox.effect_of(calls[0])
        may_write = effect == "runs" or calls[0].name.startswith("mcp__")
        self._call = calls[0] if may_write else None
        if self._own and (self._call or effect == "writes"):
            await self._own.before_writes()
        await self.after_question()

    async def before_question(self) -> None:
        # This is when a user is most likely to edit something.
        if self._own and self._call:
            self._own.close()

    async def after_question(self) -> None:
        if self._call and (spans := _running.get(self._owner_id)):
            await spans.expect(self._script_of(self._call), may_open=self._own is not None)
            self._call_began = time.time()

    async def after_wave(self, calls: Sequence[ToolCall]) -> None:
        now, call, self._call = time.time(), self._call, None
        spans = _running.get(self._owner_id)
        script, folder = call and self._script_of(call), str(self.turn.workplace.folder)
        if spans and call and call.name.startswith("mcp__") and script:
            given = call.arguments.replace("\\n", "\n")
            spans.other_calls.append(Call(script, folder, self._call_began, now, input=given))
        is_unknown = bool(script and runs_a_program(script, folder))
        if self._own:
            was_quick = not call or now - self._call_began <= QUICK_SECS
            self._own.pause(may_stay_open=was_quick and not is_unknown)
        elif spans and is_unknown:
            spans.close(goes_on=True)

    async def before_own_call(self, script: str) -> None:
        if self._own:
            self._own.own_calls += 1
            await self._own.before_writes()
        if spans := _running.get(self._owner_id):
            await spans.expect(script, may_open=self._own is not None)

    async def after_own_call(self, script: str, started: float) -> None:
        if spans := _running.get(self._owner_id):
            folder = str(self.turn.workplace.folder)
            spans.other_calls += [Call(script, folder, started, time.time())] * bool(script)
        if self._own:
            self._own.own_calls -= 1
            self._own.close()

    async def end(self) -> None:
        if self._own:
            _running.pop(self._owner_id, None)
            await self._own.end()

    def _script_of(self, call: ToolCall) -> str | None:
        """An MCP tool counts as a program that is given its arguments. No other tool runs any."""
        with suppress(MuxdeskError):
            arguments = parse_arguments(call.arguments)
            if call.name == "bash":
                cwd = os.path.expanduser(str(arguments.get("cwd") or "."))
                return f"cd {shlex.quote(cwd)}\n{arguments.get('script', '')}"
            if call.name == "bash_input":
                task = self.turn.runtime.toolbox.kit.tasks.find(str(arguments.get("process_id")))
                typed = keys.as_lines(keys.strokes(str(arguments.get("text", ""))))
                return f"{task.job.script}\n{typed if parse_script(typed) else ''}"
            if call.name.startswith("mcp__"):
                given = (each for each in arguments.values() if isinstance(each, str))
                return shlex.join([f"./{call.name}", *(v for v in given if len(v) < _PATH_CHARS)])
        return None


class _Spans:
    """Opens and closes one turn's spans, on a thread of their own."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        ledger = FileLedger(turn.core.home, turn.session_id)
        prompt = turn.opening.text if turn.opening else ""
        self._recorder = Recorder(ledger, turn.workplace, turn.id, prompt)
        # One thread keeps the steps in order, and a long first snapshot out of the shared pool.
        self._thread = ThreadPoolExecutor(1, "checkpoints")
        # The turn's own, and its sub-agents'. They know when each command ran.
        self.toolboxes = [turn.runtime.toolbox]
        self.other_calls: list[Call] = []
        # An agent's own calls that are under way. Like jobs, they keep a span open.
        self.own_calls = 0
        self._delays: dict[str, float] = {}
        self._began = self._opened_at = self._idle_since = time.time()
        self._earlier = set(turn.runtime.file_work)
        self._latest_close: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._glances: asyncio.Task[None] | None = None
        self._spans = 0
        self._open = self._has_written = self._has_warned = False

    def start(self) -> None:
        if not self._turn.setup.settings.tools.checkpoints:
            self._recorder.go_without("Checkpoints are turned off in Settings.")
            self._has_warned = True
        elif self._turn.setup.tools:
            self._step(self._recorder.begin)

    async def before_writes(self) -> None:
        self._has_written = True
        self._cancel_timer()
        # Or an undo, or the last span's snapshot, could see half of what comes now.
        if waiting := [*self._earlier, *filter(None, [self._latest_close])]:
            await asyncio.wait(waiting)

    async def expect(self, script: str | None, *, may_open: bool) -> None:
        if script and self._open and time.time() - self._idle_since > _SHORT_PAUSE_SECS:
            # A job or a sub-agent has kept it open. What was saved meanwhile is not this script's.
            self.close(goes_on=True)
        reply_id = None
        if may_open and not self._open:
            self._open, self._spans, self._opened_at = True, self._spans + 1, time.time()
            reply_id = next((m.id for m in self._turn.history[::-1] if m.role == "assistant"), "")
            if not self._turn.setup.session.folder:
                with suppress(OSError):
                    self._turn.workplace.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

        def prepare() -> None:
            if reply_id is not None:
                self._recorder.open(reply_id)
            if script:
                self._recorder.expect(script, str(self._turn.workplace.folder))

        await asyncio.shield(self._step(prepare))
        if self._glances is None and _running.get(self._turn.session_id) is self:
            self._glances = asyncio.create_task(self._glance())
        self._warn()

    def pause(self, *, may_stay_open: bool) -> None:
        self._idle_since = time.time()
        if self._open and (self._spans <= _EXACT_SPANS or not may_stay_open):
            self.close()
        elif self._open and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SHORT_PAUSE_SECS, self.close)

    def close(self, *, goes_on: bool = False) -> None:
        self._cancel_timer()
        if self._open:
            calls = self._take_calls()
            self._open = goes_on or any(job.status == "running" for job in self._jobs())
            self._open |= self.own_calls > 0
            children = self._turn.runtime.toolbox.kit.children
            self._open |= any(child.background and child.running for child in children)
            self._spans += self._open
            close = partial(self._recorder.close, calls, job_goes_on=self._open)
            self._latest_close = self._step(close)

    async def end(self) -> None:
        self._cancel_timer()
        if self._glances:
            self._glances.cancel()
        if not self._spans:
            self._recorder.abandon_first_snapshot()
        self._step(partial(self._recorder.close, self._take_calls()))
        ending = self._step(self._recorder.end)
        self._thread.shutdown(wait=False)
        if self._has_written:
            task = asyncio.current_task()
            stopped = task is not None and task.cancelling()
            await asyncio.wait([ending], timeout=_STOP_WAIT_SECS if stopped else None)
        if self._spans:
            self._warn()

    def _jobs(self) -> list[Job]:
        return [task.job for task in self._tasks()]

    def _tasks(self) -> list[Task]:
        """Those that the turn has started, or typed into."""
        return [
            task
            for toolbox in self.toolboxes
            for task in toolbox.kit.tasks
            if (task.dialogue.work[-1].started if task.dialogue else task.job.started_at)
            >= self._began
        ]

    def _take_calls(self) -> list[Call]:
        """Those that ran during the open span."""
        now, folder = time.time(), str(self._turn.workplace.folder)
        calls, self.other_calls = self.other_calls, []
        for task in self._tasks():
            job = task.job
            if task.dialogue:
                calls += _calls_on_terminal(task, task.dialogue.work, folder, self._opened_at)
            elif (until := job.ended_at or now) >= self._opened_at:
                finished = job.status == "exited" or (
                    job.exit_code is not None and not job.background
                )
                delay = self._delays.get(job.process_id, 0.0)
                calls.append(Call(job.script, folder, job.started_at, until, finished, delay))
        self._opened_at = now
        return calls

    async def _glance(self) -> None:
        while True:
            await asyncio.sleep(_GLANCE_SECS)
            for task in (task for toolbox in self.toolboxes for task in toolbox.kit.tasks):
                if task.running and task.report.pid is None:
                    self._delays[task.job.process_id] = time.time() - task.job.started_at
            if self._open:
                await asyncio.get_running_loop().run_in_executor(
                    self._thread, self._recorder.glance
                )

    def _warn(self) -> None:
        if self._recorder.failure and not self._has_warned:
            self._has_warned = True
            text = "There is no checkpoint, so what this turn's commands change cannot be undone."
            self._turn.core.events.emit(Alert("warning", f"{text} {self._recorder.failure}"))

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _step(self, work: Callable[[], None]) -> "asyncio.Future[None]":
        recording = asyncio.get_running_loop().run_in_executor(self._thread, work)

        async def finished() -> None:
            await recording

        return self._turn.runtime.track_file_work(finished())


# By session, for its sub-agents to find.
_running: dict[str, _Spans] = {}


def _calls_on_terminal(
    task: Task, work: "Sequence[Work]", folder: str, since: float
) -> Iterator[Call]:
    """A program accounts for nothing while it waits, or for what the user has it do."""
    lines = [keys.as_lines(each.strokes) for each in work]
    # In an editor a command runs into the first word, as in `cwword`.
    runs = (stroke for each in work for stroke in each.strokes if keys.is_text(stroke))
    typed = "\n".join([*lines, *(run[skip:80] for run in runs for skip in range(_COMMAND_KEYS))])
    # A scaffolder is told its folder at a prompt, or offers one there.
    tail = read_bytes(task.log, task.report.size - _TAIL_BYTES, task.report.size)
    names = sorted(
        {*"\n".join(lines).split("\n"), *re.findall(r"\w[\w.-]*", tail.decode(errors="replace"))}
    )
    folders = [
        name for name in names if re.match(r"\w", name) and os.path.isdir(f"{folder}/{name}")
    ]
    for each, script in zip(work, lines, strict=True):
        if (until := each.until or time.time()) >= since:
            call = Call(
                task.job.script, folder, each.started, until, each.is_finished, each.pauses, typed
            )
            yield call
            if folders:
                yield call._replace(script=shlex.join(["./answers", *folders]))
            # It may be a shell.
            if script.strip():
                yield call._replace(script=script, folder=each.folder)
