"""The `bash` tool."""

import asyncio
import contextlib
import math
import os
import shlex
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import Query
from muxdesk.base.records import record
from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolResult, ToolStatus
from muxdesk.conversation.sessions import Session
from muxdesk.logs.access import last_lines
from muxdesk.shell.environment import functions_for
from muxdesk.shell.orders import bash_order, check_script
from muxdesk.shell.task import Task
from muxdesk.shell.terminal import attended
from muxdesk.shell.terminal.waiting import is_idle
from muxdesk.storage.known_secrets import masker_for
from muxdesk.storage.settings import Settings
from muxdesk.tools.arguments import Seconds, quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.aliases import BASH
from muxdesk.tools.commands.background import compile_pattern, result_of
from muxdesk.tools.commands.bash_input import TERMINAL_WAIT_SECS
from muxdesk.tools.commands.delivery import OutputAmount
from muxdesk.tools.commands.environment import environment_in
from muxdesk.tools.commands.nearby_secrets import learn_nearby_secrets
from muxdesk.tools.commands.new_hooks import NewHooks
from muxdesk.tools.commands.reports import TaskReport, render_foreground
from muxdesk.tools.commands.wanted_input import advice, stands_at_a_prompt
from muxdesk.tools.commands.watch import watch
from muxdesk.tools.files.access import locate, misspelled_name
from muxdesk.tools.needs import Effect, Need, RunCommand
from muxdesk.tools.provider_keys import environment_without_secrets
from muxdesk.tools.read_only import READING_GIT, script_only_reads
from muxdesk.tools.tool import CallContext

_TAIL_LINES = 6
_TAIL_BYTES = 2048
# How long a stop waits to hear how much the command had printed.
_STOP_SECS = 0.05
# How long a command with no input may stand silent at a prompt before the model is told.
_STUCK_SECS = 5.0


class Bash(BuiltinTool):
    effect = "runs"
    is_core = True
    name = "bash"
    description = (
        "Run a script in a new shell with no stdin or terminal; get its exit code and output. "
        "What you ask to see (files, data, diffs, searches, findings) arrives whole. Long build, "
        "test and service logs are cut to the lines that matter; read_log has the rest."
    )
    aliases = BASH

    @record
    class Arguments:
        script: Annotated[str, "Bash, of one line or many."]
        cwd: Annotated[str, "Default: the working folder."] = ""
        output: Annotated[OutputAmount, "full: do not cut logs either."] = "auto"
        looking_for: Annotated[str, "Lines with these words survive a cut."] = ""
        timeout_secs: Annotated[Seconds | None, "End it after so many seconds."] = None
        run_in_background: Annotated[
            bool, "For servers and watchers: return a task id at once, with no default time-out."
        ] = False
        interactive: Annotated[
            bool,
            "For prompts, REPLs and debuggers: run on a terminal, and return a task id for "
            "bash_input once it waits. timeout_secs then limits only this wait.",
        ] = False
        wake_on_exit: Annotated[bool, "In the background: resume you when it ends."] = False
        wake_on_line: Annotated[
            str, "In the background: resume you when a line matches this regex."
        ] = ""
        display_name: Annotated[str, "A short label for the user."] = ""
        outside_sandbox: Annotated[
            bool, "Only after the sandbox blocked a command: ask the user to run it unconfined."
        ] = False

    def unusable_arguments(self, session: Session, tools: Collection[str]) -> Collection[str]:
        has_jobs = "bash_output" in tools
        usable = {
            "run_in_background": has_jobs,
            "interactive": "bash_input" in tools,
            "outside_sandbox": not session.read_only,
            **dict.fromkeys(("wake_on_exit", "wake_on_line"), has_jobs and self.kit.host.can_wake),
        }
        return [name for name, works in usable.items() if not works]

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        check_script(arguments.script, context.folder)
        script = arguments.script
        if cwd := _cwd(arguments.cwd, context):
            # As part of the script, it is shown to the user and judged by the rules.
            place = cwd.relative_to(context.folder) if cwd.is_relative_to(context.folder) else cwd
            script = f"cd {shlex.quote(str(place))}\n{script}"
        yield RunCommand(script, arguments.outside_sandbox)

    def effect_of(self, arguments: Arguments) -> Effect:
        waited_for = not (arguments.run_in_background or arguments.interactive)
        return "reads" if waited_for and script_only_reads(arguments.script) else "runs"

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        folder = context.folder / arguments.cwd
        await learn_nearby_secrets(arguments.script, folder, context.settings)
        pattern = arguments.wake_on_line
        query = await compile_pattern(pattern) if pattern else None
        task, hooks = await self._start(arguments, context)
        try:
            result = await hooks.told_in(await self._follow(task, arguments, context), task)
            if "No such file" in result.content:
                hint = misspelled_name(arguments.script, context.folder)
                result = replace(result, content=result.content + hint)
            if result.status == "background" and (query or arguments.wake_on_exit):
                promise = self._watch(task, query, arguments.wake_on_exit, context)
                result = replace(result, content=f"{result.content}\n{promise}")
        except asyncio.CancelledError:
            result = await _stop(task, context)
        seconds = (task.job.ended_at or time.time()) - task.job.started_at
        # Output in another encoding has a log of its text, and the lines kept are lines of that.
        log_id = result.outputs[0].log_id if result.outputs else task.job.log_id
        return replace(result, log_id=log_id, seconds=max(seconds, 0.0))

    def _watch(self, task: Task, query: Query | None, on_exit: bool, context: CallContext) -> str:
        if not self.kit.host.can_wake:
            return "Nothing can wake you in this session, so wait for it before you finish."
        watching = watch(task, query, on_exit, self.kit.logs, self.kit.host, context)
        watcher = asyncio.create_task(watching)
        self.kit.watchers.add(watcher)
        watcher.add_done_callback(self.kit.watchers.discard)
        return "You may end your turn: you will be woken."

    async def _restart(
        self, old: str, arguments: Arguments, context: CallContext, settings: Settings
    ) -> Task:
        """In the same folder and sandbox. It has the network only if it had, and still may."""
        network = settings.tools.sandbox_network and context.settings.tools.sandbox_network
        settings = replace(settings, tools=replace(settings.tools, sandbox_network=network))
        context = replace(context, settings=settings)
        # A command that was sent to the background has lost its time-out.
        timeout_secs = arguments.timeout_secs if arguments.run_in_background else None
        arguments = replace(arguments, run_in_background=True, timeout_secs=timeout_secs)
        check_script(arguments.script, context.folder)
        task, _ = await self._start(arguments, context, old)
        if arguments.wake_on_exit:
            self._watch(task, None, True, context)
        return task

    async def _start(
        self, arguments: Arguments, context: CallContext, replaces: str = ""
    ) -> tuple[Task, NewHooks]:
        command, folder, limits = (
            context.allowed(RunCommand),
            context.folder,
            context.settings.tools,
        )
        sandbox = None
        if command.sandboxed:
            sandbox = await asyncio.to_thread(
                self.kit.sandbox.confine,
                folder,
                network=limits.sandbox_network,
                read_only=command.read_only,
            )
        # A read was allowed by its words, and a function could give those any meaning.
        preamble = "" if command.read_only else await functions_for(command.script)
        # So could the project's PATH, which only a sandbox makes harmless.
        if sandbox or not command.read_only:
            project = await environment_in(
                folder,
                context.settings,
                self.kit.sandbox,
                context.session,
                sandboxed=sandbox is not None,
                cwd=_cwd(arguments.cwd, context),
            )
            environment, preamble = dict(project.plain), project.source + preamble
        else:
            environment = await environment_without_secrets(context.settings)
        if command.read_only:
            environment |= READING_GIT
        background = arguments.run_in_background
        timeout_secs = arguments.timeout_secs or (None if background else limits.timeout_secs)
        on_terminal = arguments.interactive or (context.by_user and attended.is_available())
        if on_terminal:
            environment = await attended.prepare(environment, for_user=context.by_user)
        script = arguments.script
        if cwd := _cwd(arguments.cwd, context):
            script = f"builtin cd {shlex.quote(str(cwd))} || exit; {script}"
        name = arguments.display_name.strip() or arguments.script
        if context.by_user:
            # Before it is shortened, after which a secret could not be recognised.
            name = masker_for(context.settings).mask(name)
        hooks = NewHooks(sandbox.hooks if sandbox else (), context)
        cap = limits.log_cap_mib << 20
        task = self.kit.tasks.start(
            bash_order(
                script, folder, environment, cap, sandbox, preamble, on_terminal=on_terminal
            ),
            name=name,
            background=background,
            timeout_secs=None if arguments.interactive else timeout_secs,
            by_user=context.by_user,
            can_restart=True,
            replaces=replaces,
        )
        hooks.watch(task, self.kit.watchers)
        task.again = partial(
            self._restart, task.job.process_id, arguments, replace(context, branch=())
        )
        task.read_only = command.read_only
        return task, hooks

    async def _follow(self, task: Task, arguments: Arguments, context: CallContext) -> ToolResult:
        if task.job.background:
            await task.wait_until(lambda: task.report.pid is not None or not task.running)
            if task.report.pid is not None:
                return _in_background(task, context, "Started in the background")
        await _wait(task, arguments, context)
        if task.job.background and not task.shell_ended:
            return _in_background(task, context, "The user sent this command to the background")
        context.emit(replace(_progress(task, context), phase="filtering", process_id=None))
        if not task.shell_ended:
            return await self._hand_over(task, arguments, context)
        delivered = await self.kit.delivery.deliver([task], context, arguments)
        report = delivered.reports[0]
        report = replace(report, notes=(*report.notes, *delivered.remarks))
        status: ToolStatus = "ok" if (report.status, report.exit_code) == ("exited", 0) else "error"
        result = context.result(
            render_foreground(report), "timeout" if report.status == "timeout" else status
        )
        return replace(result, exit_code=report.exit_code, outputs=delivered.records)

    async def _hand_over(
        self, task: Task, arguments: Arguments, context: CallContext
    ) -> ToolResult:
        """The command runs on as a task, and the model gets what it has printed."""
        stuck = (
            "It seems to wait for input, which it cannot get, and runs on. "
            f"If so, end it with task_terminate. {advice(context.session)}"
        )
        delivered = await self.kit.delivery.deliver(
            [task], context, arguments, with_prompt=True, notes=[] if task.dialogue else [stuck]
        )
        task.send_to_background()
        return replace(result_of(delivered, context), status="background")


def _cwd(given: str, context: CallContext) -> Path | None:
    """None if the script runs in the working folder."""
    path = os.path.join(context.folder, os.path.expanduser(given.replace("\0", "\ufffd")))
    if not os.path.isdir(path) and not os.path.isdir(path := str(locate(path, context.folder))):
        raise MuxdeskError(f"cwd {quote(given)} is not a folder. It starts from {context.folder}.")
    cwd = Path(os.path.normpath(path))
    return None if cwd == context.folder else cwd


async def _wait(task: Task, arguments: Bash.Arguments, context: CallContext) -> None:
    """Shows the task's progress until it ends, is sent to the background, or wants the model."""
    limit = (arguments.timeout_secs or TERMINAL_WAIT_SECS) if arguments.interactive else math.inf
    deadline = time.monotonic() + limit

    def output() -> tuple[int, int]:
        return task.report.size, task.dialogue.events if task.dialogue else 0

    def is_over() -> bool:
        return (
            task.shell_ended or task.job.background or (arguments.interactive and task.waits_anew)
        )

    def has_news() -> bool:
        return output() != shown or is_over()

    shown = None
    while not is_over() and (left := deadline - time.monotonic()) > 0:
        if output() != shown:
            shown = output()
            context.emit(_progress(task, context))
        elif not task.dialogue and stands_at_a_prompt(task) and is_idle(task.report.pid or 0):
            return
        await task.wait_until(has_news, min(left, _STUCK_SECS))


def _progress(task: Task, context: CallContext) -> ToolProgress:
    # Only the user sees these lines.
    size = task.report.size
    tail = last_lines(task.log, size, _TAIL_BYTES, Masker(enabled=False)) if size else []
    if task.dialogue and (unlogged := task.unfinished_lines()):
        tail = [*tail[: -1 if size > task.report.fed_size else None], *unlogged]
    return ToolProgress(
        context.session.id,
        context.call,
        task.job.started_at,
        log_id=task.job.log_id,
        process_id=task.job.process_id,
        lines=task.lines,
        tail="\n".join(tail[-_TAIL_LINES:]),
    )


def _in_background(task: Task, context: CallContext, how: str) -> ToolResult:
    lines = [
        f"{how} as task {task.id}",
        f"process_id: {task.job.process_id}",
        f"log: {task.job.log_id}",
        "Read its output with bash_output, or wait for its end with task_await.",
    ]
    if task.sandboxed and not context.settings.tools.sandbox_network:
        lines.append(
            "Its ports are open to this chat's sandboxed commands, and to the user once they "
            "click a http://localhost:PORT link in your reply."
        )
    return context.result("\n".join(lines), "background")


async def _stop(task: Task, context: CallContext) -> ToolResult:
    """The last lines, with no filter: a stop cannot wait for one."""
    exit_code = task.report.exit_code
    task.end()
    with contextlib.suppress(asyncio.CancelledError):
        await task.wait_until_gone(_STOP_SECS)
    task.exit_delivered = True
    if task.dialogue:
        task.dialogue.log_screen()
    job, size, total = task.job, task.report.size, task.lines
    lines = last_lines(task.log, size, _TAIL_BYTES, masker_for(context.settings))
    first = total - len(lines) + 1
    what = "this command" if exit_code is None else "the turn after this command had ended"
    notes = [f"The user stopped {what}. Full log: {job.log_id}"]
    if first > 1:
        notes.append(f"[lines 1-{first - 1} omitted]")
    output = "\n".join(lines) if lines else None
    report = TaskReport(
        task.id, job.name, job.log_id, "terminated", exit_code, tuple(notes), output
    )
    record = Filtering(
        log_id=job.log_id,
        method="whole" if size <= _TAIL_BYTES else "head_tail",
        reason="Stopped by the user, so only the end was sent",
        first_line=1,
        total_lines=total,
        kept=((first, total),),
        original_bytes=size,
        sent_bytes=len((output or "").encode()),
    )
    result = context.result(render_foreground(report), "stopped")
    return replace(result, exit_code=exit_code, outputs=(record,) if lines else ())
