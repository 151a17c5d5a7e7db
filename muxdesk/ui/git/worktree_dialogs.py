"""The two questions about a worktree: how its work comes back, and whether it may go."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import FolderShared
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Session
from muxdesk.service.api.worktrees import WorktreeStatus
from muxdesk.ui.chats import Chats
from muxdesk.ui.sessions.rows import folder_name
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.formatting import format_count, format_path
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.workplace.worktrees.bringing import ConflictError

if TYPE_CHECKING:
    from muxdesk.ui.window.main_window import MainWindow

_MOST_LISTED = 5


def summary_of(status: WorktreeStatus) -> str:
    if status.work is None:
        return f"Git cannot tell what it holds. {status.problem}"
    return f"{status.branch} has {status.work.describe()}."


class BringBackDialog(Popup):
    def __init__(self, window: "MainWindow", status: WorktreeStatus) -> None:
        self._window, self._status, self._chat = window, status, window.chats.current
        self._request = ""
        self._problem = Label(status.problem, "danger", wrap=True, selectable=True)
        self._resolve = Button("Ask the model to resolve it", icon_name="sparkle")
        self._commit = Button("Commit…", "ghost")
        self._changes, self._merge = Button("As uncommitted changes"), Button("Merge", "primary")
        where = f"{format_path(status.worktree.source)}, which is on {status.target}"
        content = column(
            Label("Bring the work back", "heading"),
            Label(f"{summary_of(status)} It goes to {where}.", "muted", wrap=True),
            _files(status),
            self._problem,
            row(self._resolve, STRETCH),
            row(self._commit, STRETCH, self._changes, self._merge),
            margins=Space.L,
        )
        super().__init__(window, content, 480)
        self._resolve.hide()
        self._problem.setVisible(bool(status.problem))
        self._commit.setVisible(bool(status.work and status.work.files))
        if status.work and status.work.files:
            self._merge.setToolTip("A merge takes only commits, so commit the files first")
        self.setFocusProxy(self._changes)
        self._commit.clicked.connect(window.commands.runner("commit"))
        self._changes.clicked.connect(lambda: self._bring("changes"))
        self._merge.clicked.connect(lambda: self._bring("merge"))
        self._resolve.clicked.connect(self._ask_the_model)
        self._enable(not status.problem)

    def _enable(self, enabled: bool) -> None:
        work = self._status.work
        self._changes.setEnabled(enabled)
        self._merge.setEnabled(enabled and bool(work and work.commits and not work.files))

    def _bring(self, how: Literal["merge", "changes"]) -> None:
        bridge = self._window.chats.bridge
        self._enable(False)
        work = bridge.service.worktrees.bring_back(self._status.worktree.path, how)
        brought = partial(_announce, self._window, self._status, how)
        # Unlike a bound method, this is also called once the dialog has been closed.
        bridge.run(work, brought, partial(BringBackDialog._on_refused, self), owner=self._window)

    def _on_refused(self, error: MuxdeskError) -> None:
        if not isValid(self):
            self._window.chats.bridge.show_error(error)
            return
        self._enable(True)
        self._problem.setText(str(error))
        self._problem.show()
        commit = error.commit if isinstance(error, ConflictError) else ""
        self._request = (
            f"Commit your work, merge {self._status.target} ({commit[:12]}) into this branch, "
            "resolve the conflicts so that both sides' changes hold, and commit the merge."
        )
        self._resolve.setVisible(bool(commit))
        self.place()

    def _ask_the_model(self) -> None:
        self.dismiss()
        self._window.chat.composer.drafts.add(self._chat.id, (Text(self._request),))
        self._window.chat.composer.setFocus()


def _announce(window: "MainWindow", status: WorktreeStatus, how: str, files: Sequence[str]) -> None:
    for dialog in window.findChildren(BringBackDialog):
        dialog.dismiss()
    project, count = folder_name(status.worktree.source), format_count(len(files), "file")
    if how == "merge":
        remove = partial(confirm_removal, window, window.chats, status.worktree.path)
        window.toasts.show(f"Merged {count} into {status.target}", action=("Clean up", remove))
    elif files:
        window.toasts.show(f"Changed {count} in {project}. Nothing is committed.")
    else:
        window.toasts.show(f"{project} already has all of this work.")


def warn_of_shared_folder(window: "MainWindow", event: FolderShared) -> None:
    def move() -> None:
        window.open_chat(event.session_id)
        window.commands.run("use_worktree")

    chat = window.chats.sessions.get(event.session_id)
    text = f"Another chat is working in {folder_name(event.folder)}, so their changes may clash."
    can_move = event.in_repository and chat is not None and chat.project is None
    window.toasts.show(text, "warning", ("Use a worktree", move) if can_move else None)


def confirm_removal(window: QWidget, chats: Chats, which: str) -> None:
    def ask(status: WorktreeStatus) -> None:
        returning = "Its chats go on in the project's own folder."
        _ask(window, chats, status, "Remove this worktree?", returning)

    chats.bridge.run(chats.bridge.service.worktrees.status(which), ask, owner=window)


def before_putting_away(
    window: QWidget,
    chats: Chats,
    chat: Session,
    verb: Literal["Archive", "Delete"],
    then: Callable[[], object],
) -> None:
    """Asks what becomes of the chat's worktree, unless another chat still works in it."""

    def ask(status: WorktreeStatus) -> None:
        others = (each for each in status.chats if each.id != chat.id and not each.parent_id)
        is_shared = any(not each.archived for each in others)
        # An empty one goes by itself, once the deleted chat can no longer be restored.
        if is_shared or (verb == "Delete" and status.is_empty):
            then()
        else:
            kept = "A worktree that you keep is listed in Settings, under Storage."
            _ask(window, chats, status, f"{verb} this chat, and keep its worktree?", kept, then)

    work = chats.bridge.service.worktrees.status(chat.id)
    chats.bridge.run(work, ask, lambda _: then(), owner=window)


def _ask(
    window: QWidget,
    chats: Chats,
    status: WorktreeStatus,
    question: str,
    remark: str,
    then: Callable[[], object] | None = None,
) -> None:
    """`then` follows either answer, but not Cancel."""
    empty, bridge = status.is_empty, chats.bridge
    cancel, keep = Button("Cancel"), Button("Keep worktree", "primary")
    remove = Button("Remove worktree") if empty else Button("Discard the work", "danger")
    content = column(
        Label(question, "heading", wrap=True),
        Label(f"{summary_of(status)} {remark}", "muted", wrap=True),
        _files(status),
        row(remove, STRETCH, cancel, keep),
        margins=Space.L,
    )
    popup = Popup(window, content, 460)
    keep.setVisible(then is not None)
    popup.setFocusProxy(cancel if then is None else keep)
    go_on = then or (lambda: bridge.alert("Removed the worktree"))

    def start_removing() -> None:
        work = bridge.service.worktrees.remove(status.worktree.path, discard=not empty)
        bridge.run(work, lambda _: go_on(), owner=window)

    for button in (cancel, keep, remove):
        button.clicked.connect(popup.dismiss)
    keep.clicked.connect(lambda: go_on())
    remove.clicked.connect(start_removing)
    popup.open()


def _files(status: WorktreeStatus) -> QWidget:
    files = status.work.files if status.work else ()
    rows = [row(IconLabel("file"), ElidedLabel(name), STRETCH) for name in files[:_MOST_LISTED]]
    if len(files) > _MOST_LISTED:
        rows.append(row(Label(f"and {len(files) - _MOST_LISTED:,} more", "small")))
    listing = QWidget()
    listing.setLayout(column(*rows, margins=(0, Space.XS)))
    return listing
