"""What a tool can ask of the chat that it works for. The service provides it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from muxdesk.base.records import record
from muxdesk.conversation.approvals import ApprovalRequest, Decision, Question
from muxdesk.conversation.sessions import Job, Todo
from muxdesk.conversation.web_search import Findings, SearchService


@record
class Author:
    """The turn and the reply that a change to a file is filed under."""

    session_id: str
    turn_id: str
    prompt: str
    reply_id: str


@record
class Assignment:
    """What a sub-agent is to do, and with what."""

    call_id: str
    # The parent's own, for the sub-agent's approvals and changes.
    ask: Callable[[ApprovalRequest], Awaitable[Decision]]
    author: Author
    prompt: str
    name: str
    read_only: bool = False
    cheap_model: bool = False
    worktree: bool = False


@record
class ChildReport:
    # As in `TurnOutcome`.
    outcome: str
    text: str


class ChildChat(Protocol):
    session_id: str

    async def report(self) -> ChildReport:
        """Waits for its end. Cancelling that stops the chat and all that it runs."""


class Host(Protocol):
    @property
    def can_ask(self) -> bool:
        """Whether anybody is there to answer a question."""

    @property
    def can_delegate(self) -> bool: ...

    @property
    def can_wake(self) -> bool: ...

    async def ask(self, question: Question) -> str | None:
        """None if the user chose not to answer."""

    def show_todos(self, todos: Sequence[Todo]) -> None: ...

    def wake(self, job: Job, line: str | None) -> None:
        """The job has printed this line, or with None has ended, and the model waits for that."""

    async def start_child(self, assignment: Assignment) -> ChildChat: ...

    def search_service(self, model: str) -> SearchService:
        """For a chat with this model. Raises MuxdeskError, with the reason, if there is none."""

    async def search_with_model(self, service: SearchService, query: str) -> Findings:
        """Its cost is the chat's."""
