"""What a chat's worktree holds, and why its work cannot come back."""

from collections.abc import Sequence

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import listed
from muxdesk.base.records import record
from muxdesk.conversation.sessions import Session

_MOST_NAMED = 8


@record
class WorktreeWork:
    """What exists only in a worktree."""

    files: tuple[str, ...] = ()
    commits: int = 0
    submodules: tuple[str, ...] = ()
    # Files that git ignores, less dependencies and build output.
    ignored: tuple[str, ...] = ()
    # Those that were made or cloned in it.
    repositories: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.names or self.commits)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.repositories, *self.submodules, *self.files, *self.ignored)

    def describe(self) -> str:
        amounts = {
            "uncommitted file": len(self.files),
            "unmerged commit": self.commits,
            "changed submodule": len(self.submodules),
            "ignored file": len(self.ignored),
        }
        parts = [format_count(n, noun) for noun, n in amounts.items() if n]
        if count := len(self.repositories):
            parts.append("a repository of its own" if count == 1 else f"{count:,} repositories")
        return listed(parts, len(parts)) or "no work of its own"

    def describe_by_name(self) -> str:
        return self.describe() + f": {listed(self.names, _MOST_NAMED)}" * bool(self.names)


class WorktreeConflictError(MuxdeskError):
    """`commit` is what the worktree would have to take in to settle it, if that is enough."""

    def __init__(
        self, why: str, paths: Sequence[str], way_out: str, commit: str = "", verb: str = "merge"
    ) -> None:
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        named = " " * bool(paths) + ", ".join(paths[:_MOST_NAMED]) + more
        super().__init__(f"Nothing was changed: {why}{named}. {way_out}")
        self.paths = tuple(paths)
        self.commit = commit
        # "merge" or "rebase".
        self.verb = verb


class UncommittedInSourceError(WorktreeConflictError):
    """Committing these files in the checkout would clear the way."""


@record
class WorktreeStatus:
    path: str
    # The root of the checkout that its work goes back to.
    source: str
    chats: tuple[Session, ...]
    # None if git cannot tell, and then `problem` says why.
    work: WorktreeWork | None
    problem: str = ""
    # The branches that it and its source are on now.
    branch: str = ""
    target: str = ""
    can_undo_merge: bool = False

    @property
    def is_empty(self) -> bool:
        return self.work is not None and not self.work
