"""How a worktree's work comes back to the project."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from shiboken6 import isValid

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path, listed
from muxdesk.conversation.parts import Text
from muxdesk.protocol.worktrees import WorktreeConflictError, WorktreeStatus
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import CommandRegistry
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.git.worktree_dialogs import confirm_removal, file_list, summary_of
from muxdesk.ui.sessions.rows import folder_name
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts


class BringBackDialog(Popup):
    def __init__(
        self,
        chats: Chats,
        toasts: Toasts,
        commands: CommandRegistry,
        composer: Composer,
        status: WorktreeStatus,
    ) -> None:
        self._chats, self._toasts, self._commands, self._composer = (
            chats,
            toasts,
            commands,
            composer,
        )
        self._status, self._chat, self._window = status, chats.current, composer.window()
        self._request = ""
        self._problem = Label(status.problem, "danger", wrap=True, selectable=True)
        self._resolve = Button("Ask the model to resolve it", icon_name="sparkle")
        self._commit = Button("Commit…", "ghost")
        self._changes, self._merge = Button("As uncommitted changes"), Button("Merge", "primary")
        undo = Button("Undo the merge", icon_name="undo")
        where = f"{format_path(status.source)}, which is on {status.target}"
        content = column(
            Label("Bring the work back", "heading"),
            Label(f"{summary_of(status)} It goes to {where}.", "muted", wrap=True),
            file_list(status),
            self._problem,
            row(self._resolve, undo, STRETCH),
            row(self._commit, STRETCH, self._changes, self._merge),
            margins=Space.L,
        )
        super().__init__(self._window, content, 480)
        self._resolve.hide()
        self._problem.setVisible(bool(status.problem))
        undo.setVisible(status.can_undo_merge)
        undo.clicked.connect(self._undo_merge)
        self._commit.setVisible(bool(status.work and status.work.files))
        if status.work and status.work.files:
            self._merge.setToolTip("A merge takes only commits, so commit the files first")
        self.setFocusProxy(self._changes)
        self._commit.clicked.connect(commands.runner("commit"))
        self._changes.clicked.connect(lambda: self._bring("changes"))
        self._merge.clicked.connect(lambda: self._bring("merge"))
        self._resolve.clicked.connect(self._ask_the_model)
        self._enable(not status.problem)

    def _enable(self, enabled: bool) -> None:
        work = self._status.work
        self._changes.setEnabled(enabled)
        self._merge.setEnabled(enabled and bool(work and work.commits and not work.files))

    def _bring(self, how: Literal["merge", "changes"]) -> None:
        bridge = self._chats.bridge
        self._enable(False)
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
        self._enable(True)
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
        self._resolve.setVisible(bool(commit))
        self.place()

    def _ask_the_model(self) -> None:
        self.dismiss()
        self._composer.drafts.add(self._chat.id, (Text(self._request),))
        self._composer.setFocus()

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
