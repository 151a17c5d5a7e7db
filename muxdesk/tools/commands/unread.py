"""The stretch of a task's log that the model has not been given yet."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from muxdesk.base.query import Query
from muxdesk.base.records import record
from muxdesk.conversation.outputs import LineRange
from muxdesk.conversation.sessions import Job
from muxdesk.logs import access as log_access
from muxdesk.logs.access import OpenLog, whole_characters
from muxdesk.logs.reader import read_bytes
from muxdesk.shell.keeper.protocol import CommandState
from muxdesk.shell.task import LogPosition, Task
from muxdesk.system1.output import Output
from muxdesk.tools.commands.reports import TaskReport

if TYPE_CHECKING:
    from muxdesk.shell.terminal.dialogue import Dialogue

MAX_RANGES = 20_000
# The output filter goes through every one of them again, with no time limit of its own.
MAX_ROWS = 3_000_000


@record
class LineFilter:
    query: Query
    exclude: bool


@record
class Unread:
    """A snapshot: the task runs on while this is filtered."""

    task: Task
    job: Job
    state: CommandState
    # The shell has ended, and the model does not know yet.
    just_ended: bool
    start: LogPosition
    end: LogPosition
    last_line: int
    only_lines: tuple[LineRange, ...] | None = None
    # A filter's search stopped early.
    has_more: bool = False
    # For a task on a terminal: its state in words, and its two counts.
    terminal_notes: tuple[str, ...] = ()
    counts: tuple[int, int] = (0, 0)

    @classmethod
    def of(
        cls, task: Task, start: LogPosition | None = None, *, with_prompt: bool = False
    ) -> "Unread":
        """`with_prompt` takes in a last line that has no line feed yet."""
        state, start = task.report, start or task.delivered
        just_ended = task.shell_ended and not task.exit_delivered
        if state.gone:
            offset = state.size
        elif just_ended or with_prompt:
            # The shell's last words need no line feed, but what it left running may be mid-write.
            tail = read_bytes(task.log, state.size - 3, state.size)
            offset = state.size - len(tail) + len(whole_characters(tail))
        else:
            offset = state.fed_size
        prompt_bytes = max(offset - state.fed_size, 0) if with_prompt else 0
        end = LogPosition(offset, state.feeds, prompt_bytes) if offset > start.offset else start
        if start.prompt_bytes and offset > start.offset:
            start = _after_prompt(task, start)
        last_line = state.feeds + (end.offset > state.fed_size)
        return cls(task, task.job, state, just_ended, start, end, last_line)

    @classmethod
    def of_terminal(cls, task: Task, dialogue: "Dialogue") -> "Unread":
        """With all that is on the screen, which this adds to the log."""
        dialogue.log_screen()
        return replace(
            cls.of(task, with_prompt=True),
            terminal_notes=tuple(_terminal_notes(task, dialogue)),
            counts=(dialogue.events, dialogue.user_inputs),
        )

    def up_to(self, end: LogPosition) -> "Unread":
        return replace(self, end=end, last_line=end.feeds)

    @property
    def has_output(self) -> bool:
        return self.end.offset > self.start.offset and self.only_lines != ()

    def output(self) -> Output:
        return Output(
            path=self.task.log,
            log_id=self.job.log_id,
            command=self.job.script,
            exit_code=self._exit_code,
            start_byte=self.start.offset,
            end_byte=self.end.offset,
            first_line=self.start.feeds + 1,
            only_lines=self.only_lines,
        )

    def report(self) -> TaskReport:
        """Without the output, which has to be filtered first."""
        job = self.job
        status = "exited" if self.just_ended and job.status == "running" else job.status
        notes = tuple(self._notes())
        return TaskReport(self.task.id, job.name, job.log_id, status, self._exit_code, notes)

    def mark_delivered(self) -> None:
        self.task.delivered = self.end
        self.task.events_delivered, self.task.user_inputs_delivered = self.counts
        self.task.exit_delivered |= self.just_ended

    def narrowed(self, lines: LineFilter, log: OpenLog) -> "Unread":
        """Only the lines that pass. It blocks. What it has no time for stays unread."""
        reader, first, last = log.reader, self.start.feeds + 1, self.last_line
        log.index(until=lambda: reader.extent.size >= self.end.offset)
        rows = range(reader.row_of_line(first), reader.row_of_line(last + 1))
        deadline = time.monotonic() + log_access.SEARCH_SECS
        matches: list[LineRange] = []
        unread = self
        for found, reached in log.search(lines.query, rows):
            for row in found:
                _extend(matches, reader.row(row).line)
            is_enough = (
                len(matches) >= MAX_RANGES
                or reached - rows.start >= MAX_ROWS
                or time.monotonic() > deadline
            )
            if is_enough and reached < rows.stop and reader.row(reached).line > first:
                last = reader.row(reached).line - 1
                end = LogPosition(log.line_start(last + 1), last)
                unread = replace(self, end=end, last_line=last, has_more=True)
                break
        matches = [(low, min(high, last)) for low, high in matches if low <= last]
        passed = _gaps(matches, first, last) if lines.exclude else matches
        return replace(unread, only_lines=tuple(passed))

    def end_of_first_match(self, query: Query, log: OpenLog) -> LogPosition | None:
        """It blocks."""
        reader = log.reader
        log.index(until=lambda: reader.extent.size >= self.end.offset)
        first, after = self.start.feeds + 1, self.last_line + 1
        rows = range(reader.row_of_line(first), reader.row_of_line(after))
        for found, _ in log.search(query, rows):
            if found:
                line = reader.row(found[0]).line
                is_last = line == self.last_line
                return self.end if is_last else LogPosition(log.line_start(line + 1), line)
        return None

    @property
    def _exit_code(self) -> int | None:
        return self.state.exit_code if self.state.gone or self.just_ended else None

    def _notes(self) -> Iterator[str]:
        task, status = self.task, self.job.status
        if self.state.problem:
            yield self.state.problem
        elif status == "timeout":
            yield (
                f"It timed out after {task.timeout_secs:g} s and was stopped. "
                "Raise timeout_secs, or use run_in_background without one."
            )
        elif status == "log_cap":
            yield (
                f"It was stopped when its log reached {task.log_cap >> 20:,} MiB "
                "(the setting tools.log_cap_mib)."
            )
        elif status == "terminated":
            yield "It was terminated on request."
        elif status == "running" and self.just_ended:
            yield f"The shell has ended, but what it started runs on as task {task.id}"
        elif status == "running" and self.state.exit_code is not None:
            yield "The shell ended earlier; what it started is still running."
        yield from self.terminal_notes
        if self.only_lines is not None:
            first, last = self.start.feeds + 1, self.last_line
            dropped = last - first + 1 - sum(high - low + 1 for low, high in self.only_lines)
            if dropped:
                yield (
                    f"The filter dropped {dropped:,} of lines {first}-{last}, whatever they said. "
                    "read_log has them. To wait for a line and drop none, use `until`."
                )
        if self.has_more:
            yield f"The filter got as far as line {self.last_line}. Call again for the rest."
        elif self.state.feeds > self.last_line:
            yield f"Lines {self.last_line + 1}-{self.state.feeds} follow, and are still unread."
        elif self.state.size > self.end.offset:
            yield f"Line {self.state.feeds + 1} is still being written; read_log shows it so far."


def _terminal_notes(task: Task, dialogue: "Dialogue") -> Iterator[str]:
    if dialogue.user_inputs != task.user_inputs_delivered:
        yield "The user typed into this terminal. What they type at a password prompt is hidden."
    if task.shell_ended:
        return
    screen = dialogue.terminal.screen
    if screen.is_alternate:
        column, row = screen.cursor
        yield f"It is a full-screen program. The cursor is at row {row + 1}, column {column + 1}."
    if not dialogue.is_waiting:
        yield "It has not asked for input. bash_input with no text waits until it does, or ends."
    elif dialogue.wants_a_secret:
        yield (
            "It waits for a password. Unless you were given one, ask the user to type it into "
            "this task's terminal; bash_input with no text waits for that."
        )
    elif dialogue.unfinished and dialogue.terminal.pty.modes[0]:
        yield "It waits for the rest of the line: no Enter was typed."
    else:
        yield "It waits for input. Type with bash_input."


def _after_prompt(task: Task, position: LogPosition) -> LogPosition:
    if read_bytes(task.log, position.offset, position.offset + 1) == b"\n":
        return LogPosition(position.offset + 1, position.feeds + 1)
    return LogPosition(position.offset - position.prompt_bytes, position.feeds)


def _extend(ranges: list[LineRange], line: int) -> None:
    if ranges and line <= ranges[-1][1] + 1:
        ranges[-1] = (ranges[-1][0], line)
    else:
        ranges.append((line, line))


def _gaps(ranges: list[LineRange], first: int, last: int) -> list[LineRange]:
    starts = [first, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), last]
    return [(low, high) for low, high in zip(starts, ends, strict=True) if low <= high]
