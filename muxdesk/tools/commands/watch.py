"""Watches a background command for what the model asked to be woken by. It consumes no output."""

from contextlib import suppress
from functools import partial

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.query import Query
from muxdesk.logs.access import LogAccess, OpenLog, last_lines
from muxdesk.shell.task import LogPosition, Task
from muxdesk.storage.known_secrets import masker_for
from muxdesk.tools.commands.unread import LineFilter, Unread
from muxdesk.tools.host import Host
from muxdesk.tools.tool import CallContext

_LINE_BYTES = 500


async def watch(
    task: Task,
    query: Query | None,
    on_exit: bool,
    logs: LogAccess,
    host: Host,
    context: CallContext,
) -> None:
    """A command that ends without the line wakes the model too, or it would wait for ever."""
    number = None
    # A deleted log or a hopeless pattern leaves the end to wait for.
    with suppress(MuxdeskError):
        number = query and await _first_match(task, query, logs)
        if number and number > task.delivered.feeds:
            end = await logs.work_on(task.log, partial(_end_of_line, number))
            lines = last_lines(task.log, end, _LINE_BYTES, masker_for(context.settings))
            host.wake(task.job, "".join(lines[-1:]))
    if on_exit or not number:
        await task.wait_until(lambda: task.shell_ended)
        host.wake(task.job, None)


async def _first_match(task: Task, query: Query, logs: LogAccess) -> int | None:
    """The number of the line. None if the shell ends first."""
    searched = LogPosition()

    def has_news() -> bool:
        return task.shell_ended or Unread.of(task, searched).has_output

    while True:
        await task.wait_until(has_news)
        if task.shell_ended:
            return None
        search = partial(Unread.of(task, searched).narrowed, LineFilter(query, exclude=False))
        found = await logs.work_on(task.log, search)
        if found.only_lines:
            return found.only_lines[0][0]
        searched = found.end


def _end_of_line(number: int, log: OpenLog) -> int:
    log.index()
    return log.line_start(number + 1)
