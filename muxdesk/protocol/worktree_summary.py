"""What the chat list says of a worktree."""

from typing import Literal

from muxdesk.base.records import record


@record
class WorktreeSummary:
    branch: str
    state: Literal["empty", "unmerged", "merged", "brought back", "unknown"]
    files: int = 0
    added: int = 0
    removed: int = 0

    @property
    def may_hold_work(self) -> bool:
        return self.state in ("unmerged", "unknown")
