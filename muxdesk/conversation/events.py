"""The one stream from the service to the window and the CLI."""

from typing import Literal

from muxdesk.base.records import record
from muxdesk.conversation.approvals import ApprovalRequest, Grant, Question
from muxdesk.conversation.failures import Failure
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import ToolCall
from muxdesk.conversation.requests import ReplyPart
from muxdesk.conversation.sessions import Activity, ChildRun, Draft, Entry, Job, Session

TurnOutcome = Literal["done", "stopped", "paused", "failed"]


@record
class Event:
    pass


@record
class Alert(Event):
    """Something to tell the user that belongs to no transcript."""

    level: Literal["info", "warning", "error"]
    text: str


@record
class SettingsChanged(Event):
    """Settings, keys or the list of models changed."""


@record
class ImportAdvanced(Event):
    """How far the import of a client's file is: the chats that are done, and the steps read."""

    name: str
    chats: int
    steps: int


@record
class McpChanged(Event):
    server: str


@record
class RepositoryChanged(Event):
    """muxdesk committed, merged, switched, pulled or pushed in the checkout with this root."""

    root: str


@record
class SessionEvent(Event):
    session_id: str


@record
class SessionChanged(SessionEvent):
    """Also announces a new or restored session."""

    session: Session


@record
class SessionRemoved(SessionEvent):
    pass


@record
class ActivityChanged(SessionEvent):
    activity: Activity


@record
class MessageAdded(SessionEvent):
    """The branch grew by one. If it has the streaming reply's id, it replaces that reply."""

    entry: Entry


@record
class BranchChanged(SessionEvent):
    """The head moved other than by growing, so a view of the branch must be read again."""


@record
class ReplyStarted(SessionEvent):
    """An empty assistant message to stream into. It replaces any reply still streaming."""

    message: Message


@record
class ReplyDelta(SessionEvent):
    """More of the streaming reply. `extend_parts` applies it."""

    index: int
    part: ReplyPart


@record
class ReplyDiscarded(SessionEvent):
    """The streaming reply is void, and will not be stored."""


@record
class RetryScheduled(SessionEvent):
    failure: Failure
    attempt: int
    attempts: int
    # As `time.time()`.
    retry_at: float


@record
class ToolProgress(SessionEvent):
    """A call has started or moved on. It ends with the `MessageAdded` that holds its result."""

    call: ToolCall
    started_at: float
    phase: Literal["running", "filtering"] = "running"
    log_id: str | None = None
    # Set while a foreground command runs, which the user may send to the background.
    process_id: str | None = None
    lines: int = 0
    # The last few lines, as plain text.
    tail: str = ""


@record
class ApprovalRequested(SessionEvent):
    request: ApprovalRequest


@record
class ApprovalClosed(SessionEvent):
    request_id: str


@record
class GrantsChanged(SessionEvent):
    # All that the user has allowed for the rest of the chat.
    grants: tuple[Grant, ...]


@record
class QuestionAsked(SessionEvent):
    question: Question


@record
class QuestionClosed(SessionEvent):
    question_id: str


@record
class ChildChanged(SessionEvent):
    child: ChildRun


@record
class QueueChanged(SessionEvent):
    queue: tuple[Draft, ...]


@record
class JobChanged(SessionEvent):
    job: Job


@record
class FolderShared(SessionEvent):
    """Its turn has started where another chat is at work."""

    folder: str
    # Whether a worktree would be a way out.
    in_repository: bool


@record
class TurnEnded(SessionEvent):
    outcome: TurnOutcome
    failure: Failure | None = None
