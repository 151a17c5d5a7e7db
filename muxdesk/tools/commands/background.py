"""The tools that look after background tasks."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import Query
from muxdesk.base.records import record
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.parts import ToolResult
from muxdesk.shell.task import Task
from muxdesk.shell.tasks import Tasks
from muxdesk.tools.arguments import Seconds, quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.aliases import BASH_OUTPUT, TASK_AWAIT, TASK_TERMINATE
from muxdesk.tools.commands.delivery import Delivered, OutputAmount, most_reports
from muxdesk.tools.commands.reports import render_reports
from muxdesk.tools.commands.unread import LineFilter, Unread
from muxdesk.tools.commands.watch import Match, first_match
from muxdesk.tools.subagents.children import Child, Children
from muxdesk.tools.tool import CallContext

OUTPUT_WAIT_SECS = 5
_MAX_LISTED = 40
_MAX_NAMED = 10
_MAX_PROBLEMS = 3


class BashOutput(BuiltinTool):
    effect = "none"
    name = "bash_output"
    aliases = BASH_OUTPUT
    description = (
        "Get a background task's status and the output that is new since you last read it, "
        "cut as bash cuts it."
    )

    @record
    class Arguments:
        process_id: Annotated[str, "The task's id."]
        until: Annotated[str, "A regex: wait for such a line, and get all up to it."] = ""
        timeout_secs: Annotated[
            Seconds | None, f"The longest wait. Default {OUTPUT_WAIT_SECS}, or bash's with until."
        ] = None
        filter: Annotated[str, "A regex: drop every line that does not match."] = ""
        filter_exclude: Annotated[bool, "Show the lines that do not match instead."] = False
        output: Annotated[OutputAmount, "As in bash."] = "auto"
        looking_for: Annotated[str, "As in bash."] = ""

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        started = time.time()
        task = self.kit.tasks.find(arguments.process_id)
        lines = None
        if pattern := arguments.filter:
            query = await compile_pattern(pattern)
            lines = LineFilter(query, arguments.filter_exclude)
        progress = ToolProgress(context.session.id, context.call, started, log_id=task.job.log_id)
        context.emit(progress)
        if (seconds := arguments.timeout_secs) is None:
            seconds = context.settings.tools.timeout_secs if arguments.until else OUTPUT_WAIT_SECS
        match, notes = None, []
        if arguments.until:
            query = await compile_pattern(arguments.until)
            match = await first_match(task, query, self.kit.logs, task.delivered, seconds)
            notes.append(_outcome_of_wait(task, match, seconds))
        else:
            await self.kit.delivery.wait_for_news(task, lines, seconds)
        context.emit(replace(progress, phase="filtering"))
        delivered = await self.kit.delivery.deliver(
            [task],
            context,
            arguments,
            lines=lines,
            up_to=match.end if match and not match.prompt else None,
            with_prompt=bool(match and match.prompt),
            notes=notes,
        )
        return result_of(delivered, context)


class TaskAwait(BuiltinTool):
    effect = "none"
    name = "task_await"
    aliases = TASK_AWAIT
    description = (
        "Wait for background tasks to end. Reports each one's status, exit code and unread "
        "output, cut as bash cuts it. A task that outlasts the wait keeps running."
    )

    @record
    class Arguments:
        task_ids: Annotated[Sequence[str], "Default: all background tasks."] = ()
        timeout_secs: Annotated[Seconds | None, "The longest wait."] = None
        output: Annotated[OutputAmount, "As in bash."] = "auto"
        looking_for: Annotated[str, "As in bash."] = ""

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        started = time.time()
        if ids := arguments.task_ids:
            children, tasks, remarks = _find_all(self.kit.tasks, self.kit.children, ids)
        else:
            children, tasks, remarks = self.kit.children.unreported(), self._unfinished(), []
        if not tasks and not children:
            return context.result("There is no background task to wait for.")
        if (seconds := arguments.timeout_secs) is None:
            seconds = context.settings.tools.timeout_secs
        await asyncio.gather(
            *(_wait_for_end(task, seconds) for task in tasks),
            *(asyncio.wait([child.work], timeout=seconds) for child in children),
        )
        share = context.settings.output.asked_bytes // max(len(children), 1)
        details = {"reports": [child.session_id for child in children]} if children else None
        if not tasks:
            text = "\n\n".join([*(child.deliver(share) for child in children), *remarks])
            return replace(context.result(text), details=details)
        most = most_reports(context.settings)
        if len(tasks) > most:
            # News goes first, so that calling again makes headway.
            tasks.sort(key=_news, reverse=True)
            remarks.append(_left_out(tasks[most:]))
        context.emit(ToolProgress(context.session.id, context.call, started, "filtering"))
        delivered = await self.kit.delivery.deliver(
            tasks[:most], context, arguments, remarks=remarks
        )
        reports = (child.deliver(share) for child in children)
        result = result_of(replace(delivered, remarks=(*reports, *delivered.remarks)), context)
        return replace(result, details=details)

    def _unfinished(self) -> list[Task]:
        """A server that a shell left behind is waited for only when nothing else is."""
        jobs = [task for task in self.kit.tasks if task.job.background]
        pending = [
            task
            for task in jobs
            if not task.exit_delivered or (not task.running and Unread.of(task).has_output)
        ]
        return pending or [task for task in jobs if task.running]


class TaskList(BuiltinTool):
    effect = "none"
    name = "task_list"
    description = "List this session's background tasks."

    @record
    class Arguments:
        """It takes none."""

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        tasks = [task for task in self.kit.tasks if task.job.background][::-1]
        tasks.sort(key=lambda task: not task.running)
        children = [child for child in self.kit.children if child.background][::-1]
        return context.result(_listing(tasks, children) or "There are no background tasks.")


class TaskTerminate(BuiltinTool):
    effect = "none"
    name = "task_terminate"
    aliases = TASK_TERMINATE
    description = "End background tasks and everything that they started. Their logs stay."

    @record
    class Arguments:
        task_ids: Annotated[Sequence[str], "Of commands or sub-agents."]

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        children, tasks, problems = _find_all(self.kit.tasks, self.kit.children, arguments.task_ids)
        for task in tasks:
            task.ended_by_model = True
            task.end()
        for child in children:
            child.delivered |= child.running
        await asyncio.gather(
            *(task.wait_until_gone() for task in tasks), *(child.stop() for child in children)
        )
        return context.result("\n".join([_listing(tasks, children), *problems]))


async def compile_pattern(pattern: str) -> Query:
    try:
        # The first use imports the regex library.
        return await asyncio.to_thread(Query, pattern, is_regex=True, match_case=True)
    except MuxdeskError as error:
        raise MuxdeskError(f"The pattern {quote(pattern)} cannot be used. {error}") from error


def _outcome_of_wait(task: Task, match: Match | None, seconds: float) -> str:
    if match:
        return "`until` matched."
    if not task.running or (task.shell_ended and not task.exit_delivered):
        return "It ended before a new line matched `until`."
    return f"No new line matched `until` in {seconds:g} s."


def result_of(delivered: Delivered, context: CallContext) -> ToolResult:
    result = context.result(render_reports(delivered.reports, delivered.remarks))
    exit_code = delivered.reports[0].exit_code if len(delivered.reports) == 1 else None
    return replace(result, exit_code=exit_code, outputs=delivered.records)


def _find_all(
    tasks: Tasks, subagents: Children, ids: Sequence[str]
) -> tuple[list[Child], list[Task], list[str]]:
    """The tasks, and what is wrong with the other ids. One bad id does not hold up the rest."""
    children, ids = subagents.among(ids)
    found, problems = [], []
    for each in dict.fromkeys(ids):
        try:
            found.append(tasks.find(each))
        except MuxdeskError as error:
            problems.append(str(error))
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS:] = [f"{len(problems) - _MAX_PROBLEMS} more ids are unknown."]
    if not found and not children:
        raise MuxdeskError("\n".join(problems) or "Name a task. task_list shows the ids.")
    return children, list(dict.fromkeys(found)), problems


async def _wait_for_end(task: Task, seconds: float) -> None:
    if task.exit_delivered:
        await task.wait_until_gone(seconds)
    else:
        # A build that leaves a daemon behind has ended all the same.
        await task.wait_for_prompt(seconds)


def _news(task: Task) -> tuple[bool, bool, int]:
    unread = Unread.of(task)
    return unread.just_ended, unread.has_output, -task.delivered.offset


def _left_out(tasks: Sequence[Task]) -> str:
    named = " ".join(task.id for task in tasks[:_MAX_NAMED])
    return (
        f"{len(tasks)} more tasks did not fit, and their output stays unread. "
        f"Call task_await again for them: {named}{' …' * (len(tasks) > _MAX_NAMED)}"
    )


def _listing(tasks: Sequence[Task], children: Sequence[Child]) -> str:
    lines = [*(child.summary for child in children), *map(_summary, tasks)]
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"… and {len(lines) - _MAX_LISTED} more."]
    return "\n".join(lines)


def _summary(task: Task) -> str:
    job = task.job
    code = "" if task.running or job.exit_code is None else f", exit code {job.exit_code}"
    seconds = (job.ended_at or time.time()) - job.started_at
    status = "waiting for input" if job.waiting else job.status
    return f"{task.id} {status}{code}, {seconds:.0f} s, {job.log_id} ({job.name})"
