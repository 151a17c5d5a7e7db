"""The state of a git checkout, and of its pull request."""

from typing import Literal

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record

Joining = Literal["merge", "rebase"]
_CONFLICTS = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")


@record
class Head:
    """`branch` is None when detached, and `commit` is None before the first commit."""

    branch: str | None
    commit: str | None

    @property
    def label(self) -> str:
        return self.branch or (self.commit or "")[:8]


@record
class FileStatus:
    """`code` is git's two letters, for the index and the work tree. Paths start at the root."""

    path: str
    code: str
    renamed_from: str | None = None

    @property
    def untracked(self) -> bool:
        return self.code == "??"

    @property
    def conflicted(self) -> bool:
        return self.code in _CONFLICTS


@record
class Committed:
    log_id: str
    # None if git or a hook refused.
    commit: str | None
    # The end of what git and the hooks printed.
    tail: str


@record
class Branch:
    """`name` is as git shortens it: `main`, or `origin/main` with that `remote`."""

    name: str
    remote: str = ""
    # The root of another checkout that is on it.
    used_in: str = ""


@record
class Standing:
    """How a checkout compares with its remotes, as of the last fetch."""

    head: Head
    uncommitted: int = 0
    remotes: tuple[str, ...] = ()
    # Where it is pushed, always under its own name. Empty until the user has chosen among several.
    remote: str = ""
    is_published: bool = False
    unpushed: int = 0
    # The remote branch that a pull takes from, and the commits that it would bring.
    upstream: Branch | None = None
    behind: int = 0
    # What a pull request would go into, and the commits that it would hold.
    base: Branch | None = None
    proposed: int = 0
    is_on_a_forge: bool = False


class RemoteError(MuxdeskError):
    """Git or a hook refused. `log_id` has all that they printed, if there is a chat to keep it."""

    def __init__(self, text: str, log_id: str = "") -> None:
        super().__init__(text)
        self.log_id = log_id


class BehindError(MuxdeskError):
    """The remote branch has commits that a push would drop."""


class DivergedError(MuxdeskError):
    """`ways` would join the two branches, the user's usual one first. Empty if they conflict."""

    def __init__(self, text: str, upstream: str, ways: tuple[Joining, ...]) -> None:
        super().__init__(text)
        self.upstream, self.ways = upstream, ways


@record
class Check:
    name: str
    state: Literal["failed", "running", "passed", "skipped"]
    url: str = ""
    # Of a GitHub Actions job. Other services keep their logs to themselves.
    job_id: int | None = None


@record
class PullRequest:
    number: int
    title: str
    url: str
    state: Literal["open", "draft", "merged", "closed"] = "open"
    # The failed ones first.
    checks: tuple[Check, ...] = ()

    @property
    def summary(self) -> str:
        """The one thing to know about it."""
        if self.state in ("merged", "closed"):
            return self.state
        for state in ("failed", "running", "passed"):
            if count := sum(each.state == state for each in self.checks):
                return f"{format_count(count, 'check')} {state}"
        return "no checks"


@record
class Proposal:
    """A branch's pull request, or what it takes to open one."""

    standing: Standing
    bases: tuple[str, ...]
    existing: PullRequest | None = None
    # Why the browser has to open it. Empty if `gh` can.
    without_gh: str = ""


@record
class ComparePage:
    url: str
    # Whether the address carries the title and the body.
    is_filled: bool
