"""The chat's repository: committing, and working in a worktree."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.sessions import WorktreeStart
from muxdesk.ui.chats import NEW_CHAT
from muxdesk.ui.command_registry import Pending, Slash, command
from muxdesk.ui.window.main_window import MainWindow


@command(
    "Commit…",
    "check",
    menu="Chat/git",
    slash=Slash("commit", "Commit chosen files"),
    needs="stored",
)
def commit(window: MainWindow) -> None:
    from muxdesk.ui.commands.dialogs.commit import open_commit

    open_commit(window)


@command(
    "Work in a new worktree",
    "branch",
    menu="Chat/git",
    slash=Slash("worktree", "Give this chat its own branch and files"),
    needs="chat",
)
def use_worktree(window: MainWindow) -> Pending | None:
    return _use(window, "clean")


@command("Work in a new worktree, with my changes", "branch", needs="chat")
def use_worktree_with_changes(window: MainWindow) -> Pending | None:
    return _use(window, "with_changes")


@command("Work in this checkout", "folder", needs="chat", in_palette=False)
def use_checkout(window: MainWindow) -> None:
    window.chats.choose_worktree(None)


@command("Bring the worktree's work back…", "download", menu="Chat/git", needs="stored")
def bring_work_back(window: MainWindow) -> Pending:
    from muxdesk.ui.commands.dialogs.bring_back import BringBackDialog

    status = window.chats.bridge.service.worktrees.status(window.chats.current_id)
    return Pending(status, lambda found: BringBackDialog(window, found).open())


@command("Remove worktree…", "trash", needs="stored")
def remove_worktree(window: MainWindow) -> None:
    from muxdesk.ui.git.worktree_dialogs import confirm_removal

    confirm_removal(window, window.chats, window.chats.current_id)


def _use(window: MainWindow, start: WorktreeStart) -> Pending | None:
    chats = window.chats
    if window.chat.header.branch.isHidden():
        raise MuxdeskError("A worktree needs a git repository, and this chat's folder is in none.")
    if chats.current_id == NEW_CHAT:
        chats.choose_worktree(start)
        return None
    if chats.current.project:
        raise MuxdeskError("This chat already has its own worktree.")
    left = " Uncommitted changes stayed in the checkout." * (start == "clean")
    said = f"This chat now works in its own worktree.{left}"
    work = chats.bridge.service.worktrees.carry_on_in_one(chats.current_id, start)
    return Pending(work, lambda _: window.toasts.show(said))
