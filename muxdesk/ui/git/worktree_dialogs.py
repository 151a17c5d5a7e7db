"""What a worktree holds, and the question whether it may go."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtWidgets import QWidget

from muxdesk.conversation.sessions import Session
from muxdesk.protocol.worktrees import WorktreeStatus
from muxdesk.ui.chats import Chats
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup

_MOST_LISTED = 5


def summary_of(status: WorktreeStatus) -> str:
    if status.work is None:
        return f"Git cannot tell what it holds. {status.problem}"
    return f"{status.branch} has {status.work.describe()}."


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
        file_list(status),
        row(remove, STRETCH, cancel, keep),
        margins=Space.L,
    )
    popup = Popup(window, content, 460)
    keep.setVisible(then is not None)
    popup.setFocusProxy(cancel if then is None else keep)
    go_on = then or (lambda: bridge.alert("Removed the worktree"))

    def start_removing() -> None:
        work = bridge.service.worktrees.remove(status.path, discard=not empty)
        bridge.run(work, lambda _: go_on(), owner=window)

    for button in (cancel, keep, remove):
        button.clicked.connect(popup.dismiss)
    keep.clicked.connect(lambda: go_on())
    remove.clicked.connect(start_removing)
    popup.open()


def file_list(status: WorktreeStatus) -> QWidget:
    files = status.work.names if status.work else ()
    rows = [
        row(IconLabel("folder" if name.endswith("/") else "file"), ElidedLabel(name), STRETCH)
        for name in files[:_MOST_LISTED]
    ]
    if len(files) > _MOST_LISTED:
        rows.append(row(Label(f"and {len(files) - _MOST_LISTED:,} more", "small")))
    listing = QWidget()
    listing.setLayout(column(*rows, margins=(0, Space.XS)))
    return listing
