"""What a client asks about a command's log, and what it gets."""

from pathlib import Path

from muxdesk.base.query import Query
from muxdesk.base.records import record
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Job
from muxdesk.protocol.log_rows import Extent, ShownRow

# The first row, and the one after the last.
RowRange = tuple[int, int]


@record
class StoredLog:
    log_id: str
    # As far as the client has seen it. Answers are about at least that much.
    extent: Extent
    # The id is the path of a file that is too large for the viewer to hold.
    is_file: bool = False


# Bytes are a text that the client holds, such as a result as it was sent.
LogOrText = StoredLog | bytes


@record
class LogPart:
    path: Path
    # More than the extent's size while the log is being indexed.
    file_size: int
    extent: Extent
    # Of the rows and the lines that were asked for, those that exist.
    rows: dict[int, ShownRow]
    first_row_of_line: dict[int, int]


@record
class LogSearch:
    text: str
    is_regex: bool = False
    match_case: bool = False

    def query(self) -> Query:
        return Query(self.text, is_regex=self.is_regex, match_case=self.match_case)


@record
class ErrorSearch:
    """For the lines that the local filter takes for errors."""


@record
class Excerpt:
    """Selected rows, less those that are folded away."""

    stretches: tuple[RowRange, ...]
    # Each is a row and a column.
    start: tuple[int, int]
    end: tuple[int, int]


@record
class LogFacts:
    # The finished call on the branch that made the log.
    call: ToolCall | None = None
    # Only recent commands have one.
    job: Job | None = None
    # Every result on the branch that showed the model some of the log, oldest first.
    results: tuple[ToolResult, ...] = ()

    @property
    def running(self) -> bool:
        return self.job is not None and self.job.status == "running"


@record
class LogMatch:
    log_id: str
    # The call that made the log. None while it runs.
    call: ToolCall | None
    line: int
    text: str


@record
class LogMatches:
    matches: tuple[LogMatch, ...]
    # False if some were left out, or the time ran out.
    is_complete: bool
