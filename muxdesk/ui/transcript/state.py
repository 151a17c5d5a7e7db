"""Everything that decides what the transcript shows."""

import sys
from dataclasses import dataclass, field
from typing import NamedTuple

from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.usage import Usage
from muxdesk.ui.markdown.needle import Needle
from muxdesk.ui.transcript.approval_bar import ApprovalBar
from muxdesk.ui.transcript.branch import Branch
from muxdesk.ui.transcript.editor import MessageEditor
from muxdesk.ui.transcript.turns import Fold as Fold
from muxdesk.ui.transcript.turns import Turns

# The depth of the row after every message, which holds approvals and what the turn is doing.
END_DEPTH = sys.maxsize


class BlockAddress(NamedTuple):
    """A block's address. It survives whatever happens to other sections and other messages."""

    depth: int
    section: int = 0
    block: int = 0


class Position(NamedTuple):
    place: BlockAddress
    offset: int


@dataclass
class State:
    session_id: str = ""
    branch: Branch = field(default_factory=Branch)
    live: LiveState = field(default_factory=LiveState)
    # What the user has opened or closed.
    folds: dict[Fold, bool] = field(default_factory=dict)
    # While set, the folds of that message that hold a match open themselves.
    seeking: tuple[str, Needle] | None = None
    # By compaction: the summary as last edited, or None once it is undone.
    summaries: dict[str, str | None] = field(default_factory=dict)
    # By the id of the message that is being edited. They wait while another session is shown.
    editors: dict[str, MessageEditor] = field(default_factory=dict)
    approval_bars: dict[str, ApprovalBar] = field(default_factory=dict)
    # By turn: a few words on what it changed in the files.
    changed_files: dict[str, str] = field(default_factory=dict)
    # By chat: what a sub-agent has used.
    child_usage: dict[str, Usage] = field(default_factory=dict)
    # Calls and reasoning that were being read when their run would have folded.
    spared: set[Fold] = field(default_factory=set)
    # A depth that must load for Find, though it may be folded away.
    sought: int | None = None

    def __post_init__(self) -> None:
        self.turns = Turns(self)

    def message(self, depth: int) -> Message | None:
        return self.live.reply if depth == self.branch.total else self.branch.message(depth)

    def is_open(self, fold: Fold, *content: str) -> bool:
        if (
            self.seeking
            and self.seeking[0] == fold[0]
            and not self.folds.get(fold)
            and any(map(self.seeking[1].count, content))
        ):
            self.folds[fold] = True
        return self.folds.get(fold, False)
