"""The chat's repository: committing, and working in a worktree."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.sessions import WorktreeStart
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import CommandRegistry, Pending, Slash, command
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane
from muxdesk.ui.window.setup_bar import SetupBar


@command(
    "Commit…",
    "check",
    menu="Project/git",
    slash=Slash("commit", "Commit chosen files"),
    needs="stored",
)
def commit(chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    from muxdesk.ui.commands.dialogs.commit import open_commit

    open_commit(chats, toasts, pane)


@command(
    "Work in a new worktree",
    "branch",
    menu="Project/git",
    slash=Slash("worktree", "Give this chat its own branch and files", "[task]"),
    needs="chat",
)
def use_worktree(chats: Chats, toasts: Toasts, composer: Composer, task: str) -> Pending | None:
    return move_to_worktree(
        chats, toasts, "clean", partial(composer.send_task, chats.current_id, task)
    )


@command("Worktree or checkout", "branch", shortcut="Ctrl+Shift+W", needs="chat")
def toggle_worktree(chats: Chats, toasts: Toasts, setup: SetupBar) -> None:
    """A chat that has begun is moved only from the branch's menu, since there is no key back."""
    if chats.worktree_start:
        chats.choose_worktree(None)
    elif chats.current_id == NEW_CHAT or chats.head is None:
        move_to_worktree(chats, toasts, "clean")
    else:
        setup.branch.open()


@command("Work in a new worktree, with my changes", "branch", needs="chat")
def use_worktree_with_changes(chats: Chats, toasts: Toasts) -> Pending | None:
    return move_to_worktree(chats, toasts, "with_changes")


@command("Work in this checkout", "folder", needs="chat", in_palette=False)
def use_checkout(chats: Chats) -> None:
    chats.choose_worktree(None)


@command("Bring the worktree's work back…", "download", menu="Project/git", needs="stored")
def bring_work_back(
    chats: Chats, pane: ChatPane, toasts: Toasts, commands: CommandRegistry
) -> Pending:
    from muxdesk.ui.commands.dialogs.bring_back import BringBackDialog

    status = chats.bridge.service.worktrees.status(chats.current_id)
    dialog = partial(BringBackDialog, chats, toasts, commands, pane)
    return Pending(status, lambda found: dialog(found).open())


@command("Remove worktree…", "trash", needs="stored")
def remove_worktree(window: QWidget, chats: Chats) -> None:
    from muxdesk.ui.git.worktree_dialogs import confirm_removal

    confirm_removal(window, chats, chats.current_id)


def move_to_worktree(
    chats: Chats,
    toasts: Toasts,
    start: WorktreeStart,
    then: Callable[[], None] = lambda: None,
    base: str = "",
) -> Pending | None:
    if chats.head is None:
        raise MuxdeskError("A worktree needs a git repository, and this chat's folder is in none.")
    if chats.current_id == NEW_CHAT:
        chats.choose_worktree(start, base)
        then()
        return None
    if chats.current.project:
        raise MuxdeskError("This chat already has its own worktree.")
    left = " Uncommitted changes stayed in the checkout." * (start == "clean")
    said = f"This chat now works in its own worktree.{left}"
    work = chats.bridge.service.worktrees.carry_on_in_one(chats.current_id, start, base)

    def moved(_: object) -> None:
        toasts.show(said)
        then()

    return Pending(work, moved)
