"""What goes into the filter and what comes out."""

from collections.abc import Sequence
from pathlib import Path

from muxdesk.base.records import record
from muxdesk.conversation.outputs import Filtering, LineRange


@record
class Output:
    """A stretch of a log."""

    path: Path
    # Empty if the file will not outlive the call, so that no note may point at it.
    log_id: str
    command: str
    # None while the command runs, and for MCP results.
    exit_code: int | None
    start_byte: int = 0
    end_byte: int | None = None
    first_line: int = 1
    # Choose among these lines only, such as the matches of a regex.
    only_lines: Sequence[LineRange] | None = None
    # From the caller: whether it wants everything, what it hopes to find, and why it called.
    full: bool = False
    looking_for: str = ""
    intent: str = ""
    call_id: str = ""
    # False if `command` is a tool's name and arguments, which say nothing of the kind of output.
    is_script: bool = True


@record
class Filtered:
    """`text` has the gap markers and the note. The tool adds the exit code."""

    text: str
    record: Filtering
    # Whether anything was left out, and so whether there is a note.
    is_cut: bool = False
