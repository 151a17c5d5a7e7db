"""Sessions, and the views of one that the service hands out."""

import time
from dataclasses import field, fields, replace
from typing import Any, Literal, assert_never

from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.conversation.approvals import AccessMode
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import UserPart
from muxdesk.conversation.thinking import ThinkingLevel

Activity = Literal["idle", "running", "waiting", "compacting"]
# A new worktree starts from the last commit, or also gets the uncommitted changes.
WorktreeStart = Literal["clean", "with_changes"]
JobStatus = Literal["running", "exited", "terminated", "timeout", "log_cap"]
# Of a chat's last turn. Empty if it left nothing to deal with. `planned` has proposed a plan.
Outcome = Literal["", "running", "failed", "paused", "planned"]
TodoStatus = Literal["pending", "in_progress", "completed"]
# In a busy chat, `steering` goes with the next request, and the others wait for the turn's end.
# A `command` is a script that the user runs.
DraftKind = Literal["message", "steering", "command"]

# A field's metadata names the copies of a session in which it is back at its default.
NOT_FORKED = {"fork": False}
# For what grants access or names something on this computer: an export may come from anyone.
NOT_IMPORTED = {"import": False}


@record
class Todo:
    content: str
    status: TodoStatus


@record
class Session:
    """A new field goes at the end, with a default that never changes. Storage needs no more."""

    model: str
    thinking: ThinkingLevel = "medium"
    id: str = field(default_factory=lambda: new_id("ses"))
    # Empty until the first message gives it one.
    title: str = ""
    folder: str | None = None
    access: AccessMode = "ask"
    # The names of the tools on offer; None means all.
    tools: tuple[str, ...] | None = None
    mcp_servers: tuple[str, ...] = field(default=(), metadata=NOT_IMPORTED)
    # The last message of the branch in view.
    head_id: str | None = None
    pinned: bool = field(default=False, metadata=NOT_FORKED)
    archived: bool = field(default=False, metadata=NOT_FORKED)
    unread: bool = field(default=False, metadata=NOT_FORKED)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    # Later than `updated_at` if the clock had been set back when the session was last used.
    listed_at: float = field(default=0.0, metadata=NOT_FORKED | NOT_IMPORTED)
    # That of the branch in view. None if the chat has never had one.
    todos: tuple[Todo, ...] | None = None
    # For a sub-agent: the chat that started it, whose rights it never exceeds.
    parent_id: str | None = field(default=None, metadata=NOT_FORKED | NOT_IMPORTED)
    # For a sub-agent: it may change nothing, whatever the access mode.
    read_only: bool = field(default=False, metadata=NOT_FORKED | NOT_IMPORTED)
    # In a worktree of muxdesk's, the user's own folder that `folder` stands for.
    project: str | None = field(default=None, metadata=NOT_IMPORTED)
    # US dollars. None follows the settings, and 0 is no limit.
    spending_limit: float | None = field(default=None, metadata=NOT_IMPORTED)
    # How far past the limit the user has let it go on.
    spending_allowed: float = field(default=0.0, metadata=NOT_FORKED | NOT_IMPORTED)
    # The experiments that are on or off here whatever the settings say, by name.
    experiments: tuple[tuple[str, bool], ...] = field(default=(), metadata=NOT_IMPORTED)
    outcome: Outcome = field(default="", metadata=NOT_FORKED | NOT_IMPORTED)
    # The title was cut from the first message, so a model may write a better one.
    title_is_draft: bool = field(default=False, metadata=NOT_FORKED | NOT_IMPORTED)
    # The values chosen for agents' own options, each under the agent's name and the option's id.
    agent_options: tuple[tuple[str, str], ...] = field(default=(), metadata=NOT_IMPORTED)

    @property
    def project_folder(self) -> str | None:
        return self.project or self.folder

    @property
    def recency(self) -> float:
        """What lists of sessions are sorted by."""
        return max(self.updated_at, self.listed_at)


def copy_for(copy: Literal["fork", "import"], session: Session) -> Session:
    defaults: dict[str, Any] = {
        each.name: each.default for each in fields(session) if not each.metadata.get(copy, True)
    }
    return replace(session, **defaults)


@record
class Entry:
    """A message with its place among the messages that share its parent, oldest first."""

    message: Message
    sibling_ids: tuple[str, ...]


@record
class Page:
    """A stretch of the branch in view. `total` counts the whole branch."""

    entries: tuple[Entry, ...]
    total: int


@record
class Draft:
    """A message that is not sent yet: in the composer, or queued behind a turn."""

    parts: tuple[UserPart, ...]
    id: str = field(default_factory=lambda: new_id("draft"))
    kind: DraftKind = "message"


@record
class SearchHit:
    session_id: str
    session_title: str
    message_id: str
    depth: int
    # Plain text around the match, and the match's start and end within it.
    snippet: str
    span: tuple[int, int]


@record
class Job:
    """A command that runs or ran for a session. Its task id is `bash:<process_id>`."""

    process_id: str
    name: str
    script: str
    log_id: str
    status: JobStatus
    background: bool
    started_at: float
    ended_at: float | None = None
    exit_code: int | None = None
    # It runs on a terminal, and whether it waits for input there now.
    interactive: bool = False
    waiting: bool = False
    # The user ran it, with `!`.
    by_user: bool = False
    # The TCP ports that it listens on, while it runs in the background.
    ports: tuple[int, ...] = ()
    can_restart: bool = False
    # The user has restarted it, and the job that replaces it has yet to start.
    restarting: bool = False
    # The process id of the job that it was restarted from.
    replaces: str = ""

    @property
    def has_ended(self) -> bool:
        """Its shell has. What that left behind may run on."""
        return self.status != "running" or self.exit_code is not None

    @property
    def ending(self) -> str:
        """Completes a sentence that starts with its name."""
        match self.status:
            case "running" | "exited":
                return f"exited with code {self.exit_code}"
            case "terminated":
                return "was stopped"
            case "timeout":
                return "timed out"
            case "log_cap":
                return "was stopped because its log grew too large"
            case _:
                assert_never(self.status)


@record
class JobNote:
    """What is stored of a background job."""

    job: Job
    # The id of the muxdesk process that runs it.
    owner: int
    # The model asked to be woken, and that has come about: by this line, or by the end.
    wakes: bool = False
    line: str | None = None
    # How long the branch is once it has the reply that was told.
    line_told_at: int | None = None
    end_told_at: int | None = None
    # Its shell had ended before the rest of it did, as with `server &`.
    outlived_shell: bool = False


@record
class ChildRun:
    """A sub-agent at work for one call of its parent."""

    call_id: str
    session_id: str
    # `running`, or how its turn ended.
    status: str
