"""What is recorded about a tool's work beside the text that the model saw."""

from typing import Literal

from muxdesk.base.records import record
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.conversation.usage import Usage

FilterMethod = Literal["whole", "asked", "system1", "ranker", "head_tail"]
OutputKind = Literal["noise", "data", "findings", "mixed", "unknown"]
# First and last line, 1-based and inclusive, counted by line feeds in the full log.
LineRange = tuple[int, int]


@record
class Filtering:
    """Which lines of one stretch of a log the model saw, who chose them and why."""

    log_id: str
    method: FilterMethod
    reason: str
    first_line: int
    total_lines: int
    kept: tuple[LineRange, ...]
    original_bytes: int
    sent_bytes: int
    seconds: float = 0.0
    # Set whenever System 1 was tried, also if it then failed open.
    model: str | None = None
    thinking: ThinkingLevel | None = None
    usage: Usage | None = None
    failure: str | None = None
    # What the output was taken for; `reason` says why. None if it was too short to matter.
    kind: OutputKind | None = None

    @property
    def kept_lines(self) -> int:
        return sum(last - first + 1 for first, last in self.kept)


@record
class FileChange:
    """One write by a file tool. The hashes name snapshots; None means that there was no file."""

    path: str
    diff: str
    before: str | None
    after: str


@record
class Filtered:
    """`text` has the gap markers and the note. The tool adds the exit code."""

    text: str
    record: Filtering
    # Whether anything was left out, and so whether there is a note.
    is_cut: bool = False
