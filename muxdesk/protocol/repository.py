"""The state of a git checkout."""

from muxdesk.base.records import record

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
