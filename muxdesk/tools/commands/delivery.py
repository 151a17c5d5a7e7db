"""The one path from a task's log to the model, for foreground and background alike."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Literal, Protocol

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.outputs import Filtering
from muxdesk.logs.access import LogAccess
from muxdesk.shell.sandbox import looks_blocked
from muxdesk.shell.task import LogPosition, Task
from muxdesk.storage.settings import Settings
from muxdesk.system1.output import as_text
from muxdesk.system1.output_filter import OutputFilter
from muxdesk.tools.commands.reports import TaskReport, render_reports
from muxdesk.tools.commands.unread import LineFilter, Unread
from muxdesk.tools.commands.wanted_input import advice, wanted_input
from muxdesk.tools.tool import CallContext

# The first line of a burst, alone, would cost the model a whole request to get the rest.
GATHER_SECS = 0.3
# A report's heading and notes, and enough output to be worth reading.
_REPORT_BYTES = 768
_MAX_REPORTS = 8
_BLOCKED = (
    "The sandbox may have blocked this: it limits writes to the folder and /tmp, hides "
    "credentials, and by default has no network. The command did run, and its other effects stand. "
    "If the blocked part is needed, run just that with outside_sandbox: true; the user is asked."
)


OutputAmount = Literal["auto", "full"]
_READ_ONLY = "This chat is read-only for now: commands cannot write or use the network."


class Wishes(Protocol):
    """The arguments with which a caller steers the filter. `bash` explains them once for all."""

    @property
    def output(self) -> OutputAmount: ...

    @property
    def looking_for(self) -> str: ...


@record
class Delivered:
    reports: tuple[TaskReport, ...]
    records: tuple[Filtering, ...]
    # About the result as a whole.
    remarks: tuple[str, ...]


def most_reports(settings: Settings) -> int:
    """How many tasks can share one result."""
    return max(1, min(_MAX_REPORTS, _smallest_budget(settings) // _REPORT_BYTES))


class Delivery:
    def __init__(self, output_filter: OutputFilter, logs: LogAccess) -> None:
        self._output_filter = output_filter
        self._logs = logs

    async def deliver(
        self,
        tasks: Sequence[Task],
        context: CallContext,
        wishes: Wishes,
        *,
        lines: LineFilter | None = None,
        up_to: LogPosition | None = None,
        with_prompt: bool = False,
        notes: Sequence[str] = (),
        remarks: Sequence[str] = (),
    ) -> Delivered:
        """What is new in each task. It counts as read only if this returns.

        `lines`, `up_to`, `with_prompt` and `notes` are for a single task.
        The caller must not await again before it returns its result, or a stop could lose it.
        """
        async with AsyncExitStack() as locks:
            # Always in one order, so that two readers cannot wait for each other.
            for task in sorted(tasks, key=lambda task: task.id):
                await locks.enter_async_context(task.reading)
            whole = (_unread(task, up_to, with_prompt) for task in tasks)
            unread = [await self._narrow(each, lines) for each in whole]
            share = _share(unread, context.settings, [*notes, *remarks])
            async with asyncio.TaskGroup() as group:
                filtering = [
                    group.create_task(self._filter(each, context, wishes, share)) for each in unread
                ]
            for each in unread:
                each.mark_delivered()
        results = [each.result() for each in filtering]
        reports = tuple(replace(report, notes=(*notes, *report.notes)) for report, _ in results)
        if any(
            task.sandboxed and looks_blocked(report.output or "", report.exit_code)
            for task, report in zip(tasks, reports, strict=True)
        ):
            remarks = [*remarks, _READ_ONLY if context.session.access == "plan" else _BLOCKED]
        return Delivered(reports, tuple(each for _, each in results if each), tuple(remarks))

    async def wait_for_news(self, task: Task, lines: LineFilter | None, seconds: float) -> None:
        """Until there is output that passes the filter, or the task ends or asks for input."""
        deadline = time.monotonic() + seconds
        searched = task.delivered

        def has_news() -> bool:
            unread = Unread.of(task, searched)
            return unread.has_output or unread.just_ended or not task.running or task.waits_anew

        while (left := deadline - time.monotonic()) > 0:
            await task.wait_until(has_news, left)
            unread = Unread.of(task, searched)
            if unread.just_ended or not task.running or task.waits_anew:
                return
            unread = await self._narrow(unread, lines)
            if unread.has_output:
                left = deadline - time.monotonic()
                await task.wait_until_gone(min(left, GATHER_SECS))
                return
            searched = unread.end

    async def _narrow(self, unread: Unread, lines: LineFilter | None) -> Unread:
        if lines is None or not unread.has_output:
            return unread
        return await self._logs.work_on(unread.task.log, partial(unread.narrowed, lines))

    async def _filter(
        self, unread: Unread, context: CallContext, wishes: Wishes, share: float
    ) -> tuple[TaskReport, Filtering | None]:
        report = unread.report()
        if (
            unread.just_ended
            and not unread.task.dialogue
            and wanted_input(unread.task, context.folder)
        ):
            note = f"It seems to have wanted input or a terminal. {advice(context.session)}"
            report = replace(report, notes=(*report.notes, note))
        if not unread.has_output:
            return report, None
        output = replace(
            unread.output(),
            full=wishes.output == "full",
            looking_for=wishes.looking_for,
            intent=unread.job.name,
            call_id=context.call.id,
        )
        output, guess = (
            as_text(output) if output.is_tiny else await asyncio.to_thread(as_text, output)
        )
        report = replace(report, notes=(*report.notes, guess)) if guess else report
        try:
            filtered = await self._output_filter.filter(
                output,
                settings=context.settings,
                session_model=context.session.model,
                branch=context.branch,
                share=share,
            )
        except MuxdeskError:
            # The exit code, and the other tasks' output, are still worth having.
            note = "Its output is lost: the log was deleted or cannot be read."
            return replace(report, notes=(*report.notes, note)), None
        return replace(report, output=filtered.text), filtered.record


def _unread(task: Task, up_to: LogPosition | None, with_prompt: bool) -> Unread:
    if task.dialogue:
        return Unread.of_terminal(task, task.dialogue)
    unread = Unread.of(task, with_prompt=with_prompt)
    # The news of an end comes with all that is left.
    if up_to is None or not task.running or unread.just_ended:
        return unread
    return unread.up_to(up_to) if unread.start.offset < up_to.offset < unread.end.offset else unread


def _share(unread: Sequence[Unread], settings: Settings, remarks: Sequence[str]) -> float:
    """All outputs, with their headings and the remarks, get the room that one output has."""
    budget = _smallest_budget(settings)
    reports = [each.report() for each in unread]
    if any(each.task.sandboxed and each.state.exit_code for each in unread):
        remarks = [*remarks, _BLOCKED]
    headings = len(render_reports(reports, remarks).encode())
    if len(unread) == 1:
        (only,) = unread
        # The filter itself leaves room for a foreground command's exit code.
        is_bare = not (only.job.background or reports[0].notes or remarks)
        if is_bare or only.end.offset - only.start.offset + headings <= budget:
            return 1.0
    return max(0.1, 1 - headings / budget) / max(1, sum(each.has_output for each in unread))


def _smallest_budget(settings: Settings) -> int:
    sizes = settings.output
    return min(sizes.local_filter_bytes, sizes.unfiltered_bytes, settings.system1.max_kept_bytes)
