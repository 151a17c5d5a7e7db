"""A command's life: running, sent to the background, ended, and how much of it was read."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from muxdesk.base.records import record
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.conversation.sessions import Job, JobStatus
from muxdesk.shell.keeper.protocol import CommandState, Order
from muxdesk.shell.ports import PortFinder
from muxdesk.shell.process import Process

if TYPE_CHECKING:
    from muxdesk.protocol.settings.tables import Settings
    from muxdesk.shell.terminal.dialogue import Dialogue
    from muxdesk.shell.terminal.terminal import Terminal

_PROMPT_BYTES = 4096
# A new job is looked at often, since that is when a server starts to listen.
_FIRST_LOOK_SECS, _SLOWEST_LOOK_SECS = 0.1, 2.0


@record
class LogPosition:
    """A place in a log, as the bytes and the line feeds before it."""

    offset: int = 0
    feeds: int = 0
    # The bytes of a prompt just before it. That line is read again whole once it has grown.
    prompt_bytes: int = 0


class Task:
    def __init__(
        self,
        job: Job,
        order: Order,
        log: Path,
        timeout_secs: float | None,
        on_job: Callable[[Job], None],
    ) -> None:
        self.job = job
        self.log = log
        self.sandboxed = order.sandboxed
        # It has a sandbox's own network.
        self.is_cut_off = order.loopback is not None
        # For each port that it has listened on. A server that reloads itself leaves it briefly.
        self.addresses: dict[int, str] = {}
        # Starts it once more. It is given today's settings.
        self.again: Callable[[Settings], Awaitable[Task]] | None = None
        # It was allowed only to read.
        self.read_only = False
        self.log_cap = order.log_cap
        self.timeout_secs = timeout_secs
        # What the model has been told. A reader holds the lock from choosing to delivering.
        self.delivered = LogPosition()
        self.events_delivered = self.user_inputs_delivered = 0
        self.exit_delivered = False
        self.ended_by_model = False
        self.reading = asyncio.Lock()
        # Counts the reports, so that a waiter can tell whether it has missed one.
        self.changes = 0
        self._on_job = on_job
        self._ending: JobStatus | None = None
        self._changed: asyncio.Future[None] = asyncio.Future()
        self.dialogue: Dialogue | None = None
        if order.on_terminal:
            from muxdesk.shell.terminal import dialogue

            self.dialogue = dialogue.Dialogue(order, log, self._on_report)
        self._process = self.dialogue or Process(order, log, self._on_report)
        self._timer: asyncio.TimerHandle | None = None
        if timeout_secs is not None:
            self._timer = asyncio.get_running_loop().call_later(timeout_secs, self.end, "timeout")
        self._finder: PortFinder | None = None
        self._port_watcher: asyncio.Task[None] | None = None

    @property
    def id(self) -> str:
        return f"bash:{self.job.process_id}"

    @property
    def report(self) -> CommandState:
        return self._process.report

    @property
    def terminal(self) -> "Terminal | None":
        return self.dialogue.terminal if self.dialogue else None

    @property
    def waits_anew(self) -> bool:
        """It waits for input, and something has happened since the model last looked."""
        dialogue = self.dialogue
        return bool(dialogue and dialogue.is_waiting and dialogue.events != self.events_delivered)

    @property
    def running(self) -> bool:
        """Whether the shell, or anything that it started, is alive."""
        return not self.report.gone

    @property
    def shell_ended(self) -> bool:
        return self.report.gone or self.report.exit_code is not None

    @property
    def lines(self) -> int:
        return self.report.feeds + (self.report.size > self.report.fed_size)

    def unfinished_lines(self) -> list[str]:
        """What is unread and may yet change, such as a prompt."""
        if self.dialogue:
            return self.dialogue.unlogged_lines()
        size, start = self.report.size, self.report.fed_size
        if size > max(start, self.delivered.offset):
            with suppress(OSError), open(self.log, "rb") as log:
                start = log.seek(max(start, size - _PROMPT_BYTES))
                return [render_line(decode_line(log.read(size - start)))]
        return []

    def end(self, status: JobStatus = "terminated") -> None:
        self._ending = self._ending or status
        self._process.end()

    def send_to_background(self) -> None:
        """From now on it has no time-out, and nobody waits for it."""
        if self.running and not self.job.background and self._ending is None:
            self._cancel_timer()
            self._change(replace(self.job, background=True))

    async def look_for_ports(self) -> dict[int, str]:
        """Each that it listens on now, with its address."""
        if not self.running or self.report.keeper_pid is None:
            return {}
        self._finder = self._finder or PortFinder(self.report.keeper_pid)
        found = await asyncio.to_thread(self._finder.find)
        # The keeper may have gone on to another command meanwhile.
        if not self.running:
            return {}
        self.addresses |= found
        self.amend(ports=tuple(found))
        return found

    def amend(self, **changes: Any) -> None:
        if (job := replace(self.job, **changes)) != self.job:
            self._change(job)

    async def _watch_ports(self) -> None:
        pause = _FIRST_LOOK_SECS
        while self.running:
            await self.wait_until_gone(pause)
            await self.look_for_ports()
            pause = min(pause * 1.3, _SLOWEST_LOOK_SECS)

    async def wait_until(self, done: Callable[[], bool], seconds: float | None = None) -> None:
        """Returns when the time is up, too. `done` is asked after every change."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        while not done() and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait([self._changed], timeout=None if seconds is None else left)

    async def wait_for_prompt(self, seconds: float) -> None:
        """Or for the shell's end."""
        await self.wait_until(lambda: self.shell_ended or self.waits_anew, seconds)

    async def wait_until_gone(self, seconds: float | None = None) -> None:
        await self.wait_until(lambda: not self.running, seconds)

    def _on_report(self) -> None:
        report = self.report
        job = replace(self.job, exit_code=report.exit_code)
        if self.dialogue:
            job = replace(job, waiting=self.dialogue.takes_input)
            if job.waiting:
                # A person may take any time to answer.
                self._cancel_timer()
        if report.gone:
            self._cancel_timer()
            cut_short = self._ending or ("terminated" if report.problem else None)
            status: JobStatus = "log_cap" if report.capped else cut_short or "exited"
            job = replace(job, status=status, ended_at=time.time(), ports=())
            self.again = self.again if job.background else None
        elif report.exit_code is not None and not job.background and self._ending is None:
            # The shell left something running, such as `server &`. That is a job like any other.
            self._cancel_timer()
            job = replace(job, background=True)
        self._change(job)

    def _change(self, job: Job) -> None:
        before, self.job = self.job, job
        self.changes += 1
        self._changed.set_result(None)
        self._changed = asyncio.Future()
        if job.background and self._port_watcher is None:
            self._port_watcher = asyncio.create_task(self._watch_ports())
        if job != before:
            self._on_job(job)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
