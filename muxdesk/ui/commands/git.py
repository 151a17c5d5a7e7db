"""The chat's repository: committing, and working in a worktree."""

from functools import partial

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.sessions import WorktreeStart
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import CommandRegistry, Pending, Slash, command
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane


@command(
    "Commit…",
    "check",
    menu="Chat/git",
    slash=Slash("commit", "Commit chosen files"),
    needs="stored",
)
def commit(chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    from muxdesk.ui.commands.dialogs.commit import open_commit

    open_commit(chats, toasts, pane)


@command(
    "Work in a new worktree",
    "branch",
    menu="Chat/git",
    slash=Slash("worktree", "Give this chat its own branch and files"),
    needs="chat",
)
def use_worktree(chats: Chats, toasts: Toasts) -> Pending | None:
    return _use(chats, toasts, "clean")


@command("Work in a new worktree, with my changes", "branch", needs="chat")
def use_worktree_with_changes(chats: Chats, toasts: Toasts) -> Pending | None:
    return _use(chats, toasts, "with_changes")


@command("Work in this checkout", "folder", needs="chat", in_palette=False)
def use_checkout(chats: Chats) -> None:
    chats.choose_worktree(None)


@command("Bring the worktree's work back…", "download", menu="Chat/git", needs="stored")
def bring_work_back(
    chats: Chats, composer: Composer, toasts: Toasts, commands: CommandRegistry
) -> Pending:
    from muxdesk.ui.commands.dialogs.bring_back import BringBackDialog

    status = chats.bridge.service.worktrees.status(chats.current_id)
    dialog = partial(BringBackDialog, chats, toasts, commands, composer)
    return Pending(status, lambda found: dialog(found).open())


@command("Remove worktree…", "trash", needs="stored")
def remove_worktree(window: QWidget, chats: Chats) -> None:
    from muxdesk.ui.git.worktree_dialogs import confirm_removal

    confirm_removal(window, chats, chats.current_id)


def _use(chats: Chats, toasts: Toasts, start: WorktreeStart) -> Pending | None:
    if chats.head is None:
        raise MuxdeskError("A worktree needs a git repository, and this chat's folder is in none.")
    if chats.current_id == NEW_CHAT:
        chats.choose_worktree(start)
        return None
    if chats.current.project:
        raise MuxdeskError("This chat already has its own worktree.")
    left = " Uncommitted changes stayed in the checkout." * (start == "clean")
    said = f"This chat now works in its own worktree.{left}"
    work = chats.bridge.service.worktrees.carry_on_in_one(chats.current_id, start)
    return Pending(work, lambda _: toasts.show(said))
