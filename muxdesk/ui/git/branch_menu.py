"""What can be done with a branch. The first row is the natural next step."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.repository import Proposal, PullRequest, Standing
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.git.syncing import place_of
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

# By folder and branch, as last read, so that the menu need not wait for the network.
_known: dict[tuple[str | None, str | None], PullRequest | None] = {}


def remember(chats: Chats, chat_id: str, branch: str | None, found: PullRequest | None) -> None:
    if chat := chats.sessions.get(chat_id):
        _known[chat.folder, branch] = found


class BranchMenu(ChoicePopup):
    """Its values are commands' ids."""

    def __init__(self, anchor: QWidget, chats: Chats) -> None:
        super().__init__(anchor, (), name="Branch actions", width=340, nothing="Reading git…")
        self._chats, self._bridge = chats, chats.bridge
        work = self._bridge.service.repository.standing(place_of(chats))
        self._bridge.run(work, self._on_read, self._on_failed)

    def _on_read(self, standing: Standing) -> None:
        self._show(standing)
        may_have_one = standing.is_published and standing.is_on_a_forge and standing.base
        if may_have_one and (chat_id := self._chats.current_id) != NEW_CHAT:
            work = self._bridge.service.pull_requests.proposal(chat_id)
            self._bridge.run(work, self._on_proposal, lambda _: None, owner=self)

    def _on_failed(self, error: MuxdeskError) -> None:
        self.dismiss()
        self._bridge.show_error(error)

    def _on_proposal(self, found: Proposal) -> None:
        remember(self._chats, self._chats.current_id, found.standing.head.branch, found.existing)
        self._show(found.standing)

    def _show(self, standing: Standing) -> None:
        chats = self._chats
        if chats.current_id == NEW_CHAT:
            rows = [*_worktrees(chats, standing), *_pull(standing), *_branches()]
        else:
            known = _known.get((chats.current.folder, standing.head.branch))
            in_worktree = bool(chats.current.project)
            rows = [*_steps(standing, known, in_worktree), *_pull(standing), *_branches()]
            remove = Option("remove_worktree", "Remove worktree…", icon="trash")
            rows += [remove] if in_worktree else _worktrees(chats, standing)
        # A row may be a next step, and also one of the usual ones.
        self.set_options(list({each.value: each for each in rows}.values()))


def _steps(standing: Standing, known: PullRequest | None, in_worktree: bool) -> Iterator[Option]:
    branch, is_over = standing.head.branch, known and known.state in ("merged", "closed")
    if branch is None:
        yield _branches()[1]
    if standing.uncommitted:
        yield Option("commit", "Commit…", format_count(standing.uncommitted, "file"), icon="check")
    upstream = standing.upstream
    if standing.behind and upstream and upstream.name == f"{standing.remote}/{branch}":
        yield from _pull(standing)
    if standing.unpushed or (standing.proposed and not standing.is_published):
        label = f"Push to {standing.remote}" if standing.remote else "Push…"
        count = format_count(standing.unpushed or standing.proposed, "commit")
        yield Option("push", label, count, icon="upload")
    if known and not (is_over and standing.unpushed):
        yield Option("pull_request", f"Pull request #{known.number}", known.summary, icon="globe")
    elif standing.proposed and standing.is_on_a_forge:
        yield Option("pull_request", "Open a pull request…", icon="globe")
    if in_worktree:
        yield Option("bring_work_back", "Bring the work back…", icon="download")


def _pull(standing: Standing) -> Iterator[Option]:
    if standing.upstream:
        count = format_count(standing.behind, "commit") if standing.behind else ""
        yield Option("pull", f"Pull from {standing.upstream.name}", count, icon="arrow-down")


def _branches() -> list[Option]:
    return [
        Option("switch_branch", "Switch branch…", icon="branch"),
        Option("new_branch", "New branch…", icon="plus"),
    ]


def _worktrees(chats: Chats, standing: Standing) -> Iterator[Option]:
    if chats.worktree_start:
        yield Option("use_checkout", "Work in this checkout", icon="folder")
    if chats.worktree_start != "clean" or chats.worktree_base:
        yield Option("use_worktree", "Work in a new worktree", icon="copy")
    if standing.uncommitted and chats.worktree_start != "with_changes":
        yield Option("use_worktree_with_changes", "New worktree with my changes", icon="diff")
    yield Option("use_worktree_from", "New worktree from a branch…", icon="copy")
