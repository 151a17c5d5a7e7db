"""One session's commands."""

import asyncio
import time
from collections.abc import Callable, Iterator

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.ids import is_id, new_id
from muxdesk.base.labels import short_line
from muxdesk.conversation.events import Event, JobChanged
from muxdesk.conversation.sessions import Job
from muxdesk.shell.keeper.protocol import Order
from muxdesk.shell.task import Task

MAX_RUNNING = 64
MAX_ENDED = 100
_NAME_CHARS = 60


class Tasks:
    def __init__(self, session_id: str, home: Home, emit: Callable[[Event], None]) -> None:
        self._session_id = session_id
        self._home = home
        self._emit = emit
        self._tasks: dict[str, Task] = {}
        self._closed = False

    def __iter__(self) -> Iterator[Task]:
        """Oldest first."""
        return iter(list(self._tasks.values()))

    def start(
        self,
        order: Order,
        *,
        name: str,
        background: bool,
        timeout_secs: float | None,
        by_user: bool = False,
        can_restart: bool = False,
        replaces: str = "",
    ) -> Task:
        if self._closed:
            raise MuxdeskError("The command was not run, because the session is closing.")
        ended = [task for task in self if not task.running]
        if len(self._tasks) - len(ended) >= MAX_RUNNING:
            raise MuxdeskError(
                f"{MAX_RUNNING} commands are running in this session, which is the limit. "
                "Wait for some with task_await, or end some with task_terminate."
            )
        self._forget_oldest(ended)
        log_id = new_id("log")
        job = Job(
            # One id leads to the other, also after a restart.
            process_id=log_id.removeprefix("log_"),
            name=one_line(name.strip() or order.script),
            script=order.script,
            log_id=log_id,
            status="running",
            background=background,
            started_at=time.time(),
            interactive=order.on_terminal,
            by_user=by_user,
            can_restart=can_restart,
            replaces=replaces,
        )
        log = self._home.log_path(self._session_id, log_id)
        task = self._tasks[job.process_id] = Task(job, order, log, timeout_secs, self._announce)
        self._announce(job)
        return task

    def find(self, any_id: str) -> Task:
        """By process id, task id or log id."""
        process_id = process_id_of(any_id)
        if task := self._tasks.get(process_id):
            return task
        log_id = f"log_{process_id}"
        if is_id(log_id) and self._home.log_path(self._session_id, log_id).exists():
            raise MuxdeskError(
                f"Task bash:{process_id} is not tracked here: it is from before a restart or a "
                f"fork, or ended long ago. read_log has its output, as {log_id}"
            )
        raise MuxdeskError(f"There is no task {one_line(any_id)!r}. task_list shows the ids.")

    async def close(self) -> None:
        self._closed = True
        for task in self:
            task.end()
        await asyncio.gather(*(task.wait_until_gone() for task in self))

    def _announce(self, job: Job) -> None:
        self._emit(JobChanged(self._session_id, job))

    def _forget_oldest(self, ended: list[Task]) -> None:
        # Jobs can be restarted, so they go last, and last of all one that the model still awaits.
        ended.sort(key=lambda task: task.job.background * (2 - task.exit_delivered))
        for task in ended[: max(len(ended) - MAX_ENDED + 1, 0)]:
            del self._tasks[task.job.process_id]


def process_id_of(any_id: str) -> str:
    return any_id.strip().lower().removeprefix("bash:").strip().removeprefix("log_")


def one_line(text: str) -> str:
    """A short label that is safe inside any line of a result."""
    printable = "".join(each if each.isprintable() else " " for each in text.lstrip()[:400])
    return short_line(printable, _NAME_CHARS)
