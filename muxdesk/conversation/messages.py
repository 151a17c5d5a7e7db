"""Messages: complete, append-only, and each with a parent, so a session is a tree."""

import time
from dataclasses import field
from typing import Literal

from muxdesk.base.ids import new_id
from muxdesk.base.records import record
from muxdesk.base.secrets.masks import Secret
from muxdesk.conversation.failures import Failure
from muxdesk.conversation.parts import Part, Text, ToolCall, ToolResult
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.conversation.usage import Caching, Usage

# A tool message holds one result. Compaction and notice messages are the app's own.
Role = Literal["user", "assistant", "tool", "compaction", "notice"]
StopReason = Literal["end", "tool_use", "length", "refusal", "stopped", "interrupted", "error"]
# Of all notices, the model reads only `files_reverted`, `command` and `reported`.
# A `command` holds a call that the user made, and reaches the model with its result.
# `reported` says in one line how a background sub-agent ended. Its report follows.
# `git` records a commit, merge, switch, pull or push that the user made.
# `woken` begins a turn that a background job asked for.
NoticeKind = Literal[
    "info",
    "paused",
    "files_reverted",
    "reasoning_dropped",
    "summary_edited",
    "compaction_undone",
    "command",
    "woken",
    "reported",
    "shelved",
    "shelving_undone",
    "secrets_masked",
    "git",
]


@record
class Remark:
    """Something that the app tells the model, such as today's date."""

    # Lets the app see what it has already said.
    topic: str
    text: str


# For each part of a message, the secrets in its text.
PartSecrets = tuple[tuple[Secret, ...], ...]


@record
class Compaction:
    """The message's text is a summary. It stands in for everything before `first_kept_id`."""

    first_kept_id: str | None
    tokens_before: int
    tokens_after: int
    # Running tasks and recent logs, written by the app and sent after the summary.
    references: str = ""
    # The skills that were in use, which are sent after those.
    skills: tuple[Remark, ...] | None = None


@record
class Stub:
    """Stands in for one part of a message: a result's content, or a call's arguments."""

    message_id: str
    part: int
    text: str


@record
class Shelving:
    """One batch of stubs. The sizes are estimates for the messages alone."""

    stubs: tuple[Stub, ...]
    tokens_before: int
    tokens_after: int


@record
class Notice:
    """A fact about the branch. For `summary_edited`, the message's text is the new summary."""

    kind: NoticeKind
    # The compaction, or the batch of shelving, that it amends.
    compaction_id: str | None = None
    # What the user reads, where the message's text is for the model.
    shown: str | None = None
    # For `secrets_masked`: the depths of earlier messages, each with what is now masked in it.
    secrets: tuple[tuple[int, PartSecrets], ...] | None = None
    # The same for the app's own texts, such as summaries and stubs, each named by its digest.
    text_secrets: tuple[tuple[str, tuple[Secret, ...]], ...] | None = None


@record
class Message:
    role: Role
    parts: tuple[Part, ...] = ()
    id: str = field(default_factory=lambda: new_id("msg"))
    parent_id: str | None = None
    # Its index in every branch that holds it.
    depth: int = 0
    created_at: float = field(default_factory=time.time)
    model: str | None = None
    thinking: ThinkingLevel | None = None
    stop: StopReason | None = None
    usage: Usage | None = None
    failure: Failure | None = None
    compaction: Compaction | None = None
    notice: Notice | None = None
    # The id of the user message that began the turn. None in chats from format 1.
    turn_id: str | None = None
    # On a reply: what the app told the model in the request that it answers.
    briefing: tuple[Remark, ...] | None = None
    # On a user's message: what a model gets masked.
    secrets: PartSecrets | None = None
    # On a notice of the kind `shelved`.
    shelving: Shelving | None = None
    caching: Caching | None = None
    # On a reply, for the user alone: a repair that it took, or what in it was not understood.
    warnings: tuple[str, ...] | None = None

    @property
    def starts_turn(self) -> bool:
        return self.role == "user" and self.turn_id in (None, self.id)

    @property
    def starts_step(self) -> bool:
        """The results that follow it answer its calls, and no earlier ones."""
        return self.role in ("user", "assistant") or bool(self.calls)

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))

    @property
    def results(self) -> tuple[ToolResult, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolResult))
