"""How a worktree's work comes back to the project."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from shiboken6 import isValid

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path, listed
from muxdesk.conversation.parts import Text
from muxdesk.protocol.worktrees import (
    UncommittedInSourceError,
    WorktreeConflictError,
    WorktreeStatus,
    WorktreeWork,
)
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import CommandRegistry
from muxdesk.ui.commands.dialogs.commit import open_commit
from muxdesk.ui.git.worktree_dialogs import confirm_removal, file_list, summary_of
from muxdesk.ui.sessions.rows import folder_name
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane


class BringBackDialog(Popup):
    def __init__(
        self,
        chats: Chats,
        toasts: Toasts,
        commands: CommandRegistry,
        pane: ChatPane,
        status: WorktreeStatus,
    ) -> None:
        self._chats, self._toasts, self._commands, self._pane = chats, toasts, commands, pane
        self._status, self._chat, self._window = status, chats.current, pane.window()
        self._request = ""
        # The checkout's own uncommitted files, once they have stopped the work from coming.
        self._in_the_way: Sequence[str] = ()
        self._problem = Label(status.problem, "danger", wrap=True, selectable=True)
        self._resolve = Button("Ask the model to resolve it", "primary")
        self._commit = Button("Commit…", "primary")
        self._changes, self._merge = Button("As uncommitted changes"), Button("Merge", "primary")
        undo = Button("Undo the merge", icon_name="undo")
        where = f"{format_path(status.source)}, which is on {status.target}"
        content = column(
            Label("Bring the work back", "heading"),
            Label(f"{summary_of(status)} It goes to {where}.", "muted", wrap=True),
            file_list(status),
            self._problem,
            row(undo, STRETCH, self._changes, self._merge, self._commit, self._resolve),
            margins=Space.L,
        )
        super().__init__(self._window, content, 520)
        self._problem.setVisible(bool(status.problem))
        undo.setVisible(status.can_undo_merge)
        undo.clicked.connect(self._undo_merge)
        self._commit.clicked.connect(self._commit_first)
        self._changes.clicked.connect(lambda: self._bring("changes"))
        self._merge.clicked.connect(lambda: self._bring("merge"))
        self._resolve.clicked.connect(self._ask_the_model)
        self._offer(can_resolve=False)

    def _offer(self, *, can_resolve: bool) -> None:
        """One step towards a merge shows at a time, as the filled button."""
        work = self._status.work or WorktreeWork()
        must_commit = self._in_the_way or work.files
        step = self._resolve if can_resolve else self._commit if must_commit else self._merge
        for button in (self._merge, self._commit, self._resolve):
            button.setVisible(button is step)
        self._merge.setEnabled(bool(work.commits) and not self._status.problem)
        self._changes.setEnabled(not self._status.problem)

    def _bring(self, how: Literal["merge", "changes"]) -> None:
        bridge = self._chats.bridge
        # A disabled button would hand the focus on, and out of the dialog.
        self.setFocus()
        for button in (self._changes, self._merge):
            button.setEnabled(False)
        work = bridge.service.worktrees.bring_back(self._chat.id, how)
        brought = partial(BringBackDialog._announce, self, how)
        # Unlike a bound method, these are also called once the dialog has been closed.
        bridge.run(work, brought, partial(BringBackDialog._on_refused, self), owner=self._window)

    def _undo_merge(self) -> None:
        toasts, said = self._toasts, f"{self._status.target} is as it was before the merge."
        work = self._chats.bridge.service.worktrees.undo_merge(self._chat.id)
        self._chats.bridge.run(work, lambda _: toasts.show(said), owner=toasts)
        self.dismiss()

    def _on_refused(self, error: MuxdeskError) -> None:
        if not isValid(self):
            self._chats.bridge.show_error(error)
            return
        self._problem.setText(str(error))
        self._problem.show()
        commit = error.commit if isinstance(error, WorktreeConflictError) else ""
        target = f"{self._status.target} ({commit[:12]})"
        rebase = isinstance(error, WorktreeConflictError) and error.verb == "rebase"
        step = f"rebase this branch onto {target}" if rebase else f"merge {target} into this branch"
        self._request = (
            f"Commit your work, {step}, resolve any conflicts so that both sides' changes hold, "
            f"and {'finish the rebase' if rebase else 'commit the merge'}."
        )
        self._in_the_way = error.paths if isinstance(error, UncommittedInSourceError) else ()
        self._offer(can_resolve=bool(commit))
        (self.filled_button or self).setFocus()
        self.place()

    def _commit_first(self) -> None:
        chats, chat_id, commands = self._chats, self._chat.id, self._commands

        def come_back() -> None:
            if chats.current_id == chat_id:
                commands.run("bring_work_back")

        folder = self._status.source if self._in_the_way else ""
        open_commit(chats, self._toasts, self._pane, folder, self._in_the_way, come_back)

    def _ask_the_model(self) -> None:
        self.dismiss()
        self._pane.composer.drafts.add(self._chat.id, (Text(self._request),))
        self._pane.composer.setFocus()

    def _announce(self, how: str, files: Sequence[str]) -> None:
        status, toasts, window = self._status, self._toasts, self._window
        for dialog in window.findChildren(BringBackDialog):
            dialog.dismiss()
        project, count = folder_name(status.source), format_count(len(files), "file")
        loose = (*status.work.repositories, *status.work.ignored) if status.work else ()
        left = [name for name in loose if name not in files]
        if how == "merge":
            remove = partial(confirm_removal, window, self._chats, status.path)
            toasts.show(f"Merged {count} into {status.target}", action=("Clean up", remove))
        elif files:
            undo = ("Undo…", self._commands.runner("undo_changes"))
            toasts.show(f"Changed {count} in {project}. Nothing is committed.", action=undo)
        elif not left:
            toasts.show(f"{project} already has all of this work.")
        if left:
            toasts.show(f"Still only in the worktree: {listed(left)}.", "warning")
