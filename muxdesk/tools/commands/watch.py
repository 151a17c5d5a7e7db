"""Watches a command for the line or the end that the model waits for. It consumes no output."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import Query
from muxdesk.base.records import record
from muxdesk.logs.access import LogAccess, last_lines
from muxdesk.shell.task import LogPosition, Task
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.commands.unread import Unread
from muxdesk.tools.host import Host
from muxdesk.tools.tool import CallContext

_LINE_BYTES = 500
_PROMPT_SECS = 0.3


@record
class Match:
    # The end of the line that matched, or of the last complete line before a `prompt`.
    end: LogPosition
    # The line, if it is not finished.
    prompt: str = ""


async def watch(
    task: Task,
    query: Query | None,
    on_exit: bool,
    logs: LogAccess,
    host: Host,
    context: CallContext,
) -> None:
    """A command that ends without the line wakes the model too, or it would wait for ever."""
    match = None
    # A deleted log or a hopeless pattern leaves the end to wait for.
    with suppress(MuxdeskError):
        match = query and await first_match(task, query, logs, LogPosition())
        if task.shell_ended:
            match = None
        if match and (match.prompt or match.end.offset > task.delivered.offset):
            masker = masker_for(context.settings)
            lines = last_lines(task.log, match.end.offset, _LINE_BYTES, masker)
            host.wake(task.job, masker.mask(match.prompt) or "".join(lines[-1:]))
    if on_exit or not match:
        await task.wait_until(lambda: task.shell_ended)
        if not task.job.restarting:
            host.wake(task.job, None)


async def first_match(
    task: Task, query: Query, logs: LogAccess, searched: LogPosition, seconds: float = math.inf
) -> Match | None:
    """Waits for a line after `searched`. None if the time is up, or the task ends first."""
    deadline = time.monotonic() + seconds
    # What a shell that has ended left running may still print the line.
    outlived_shell = task.exit_delivered

    def has_ended() -> bool:
        return not task.running or (task.shell_ended and not outlived_shell)

    while True:
        changes, is_over = task.changes, has_ended() or time.monotonic() >= deadline
        unread = Unread.of(task, searched)
        search = partial(unread.end_of_first_match, query)
        if unread.has_output and (end := await logs.work_on(task.log, search)):
            return Match(end)
        searched = unread.end
        prompt = await asyncio.to_thread(_first_matching, query, task.unfinished_lines())
        if prompt and not is_over:
            # It may be the start of a line whose rest is on its way.
            await task.wait_until(lambda: Unread.of(task, unread.end).has_output, _PROMPT_SECS)  # noqa: B023
        if prompt and not Unread.of(task, searched).has_output:
            return Match(searched, prompt)
        if is_over:
            return None
        left = None if seconds == math.inf else deadline - time.monotonic()
        await task.wait_until(lambda: task.changes != changes, left)  # noqa: B023


def _first_matching(query: Query, lines: Sequence[str]) -> str:
    return next((line for line in lines if line and query.matches(line, len(line))), "")
