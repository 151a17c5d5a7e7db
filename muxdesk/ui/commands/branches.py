"""The chat's branch: switching it, pulling, pushing and proposing it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text
from muxdesk.protocol.repository import Branch
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import Slash, command
from muxdesk.ui.commands.git import move_to_worktree
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane

if TYPE_CHECKING:
    from muxdesk.ui.git.syncing import Syncing


def _in_repository(chats: Chats) -> bool:
    return chats.head is not None


_command = partial(command, menu="Project/branch", needs="chat", applies=_in_repository)


@_command("Branch: next step…", "branch", shortcut="Ctrl+Shift+G")
def branch_menu(chats: Chats, pane: ChatPane) -> None:
    if chats.head is None:
        raise MuxdeskError("This chat's folder is not in a git repository.")
    pane.setup.branch.open()


@_command(
    "Switch branch…", "branch", menu="", slash=Slash("branch", "Switch to a branch", "[name]")
)
def switch_branch(chats: Chats, pane: ChatPane, toasts: Toasts, name: str) -> None:
    """A name that no branch has is offered as a new one."""
    from muxdesk.ui.git.syncing import branch_options

    syncing, current = _syncing(chats, pane, toasts), chats.head.branch if chats.head else None
    known: set[str] = set()

    def options_of(branches: Sequence[Branch]) -> list[Option]:
        known.update(each.name.removeprefix(f"{each.remote}/") for each in branches)
        known.update(each.name for each in branches)
        if name in known:
            popup.dismiss()
            syncing.switch(name)
        return branch_options(branches, current)

    def typed(text: str) -> Option | None:
        return _new_branch(text) if known and text not in known else None

    popup = _pick_branch(chats, pane, "Switch to, or name a new branch", options_of, typed)
    popup.search.setText(name)
    popup.chosen.connect(lambda chosen: syncing.switch(chosen, create=chosen not in known))


@_command("New branch…", "plus", menu="")
def new_branch(chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    syncing = _syncing(chats, pane, toasts)
    popup = ChoicePopup(
        pane.window(),
        (),
        name="New branch",
        width=440,
        placeholder="Name the new branch",
        nothing="It starts here, and keeps your uncommitted changes.",
        typed=_new_branch,
    )
    popup.chosen.connect(lambda name: syncing.switch(name, create=True))
    popup.open()


@_command("Work in a new worktree, from a branch…", "branch", menu="")
def use_worktree_from(chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    def options_of(branches: Sequence[Branch]) -> list[Option]:
        return [Option(e.name, e.name, icon="globe" if e.remote else "branch") for e in branches]

    def start_from(base: str) -> None:
        try:
            if pending := move_to_worktree(chats, toasts, "clean", base=base):
                chats.bridge.run(pending.work, pending.then, owner=pane)
        except MuxdeskError as error:
            chats.bridge.show_error(error)

    _pick_branch(chats, pane, "Start the worktree from", options_of).chosen.connect(start_from)


@_command("Pull", "arrow-down", slash=Slash("pull", "Get the remote branch's new commits"))
def pull(chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    _syncing(chats, pane, toasts).pull()


@_command("Push", "upload", slash=Slash("push", "Send this branch's commits to its remote"))
def push(chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    from muxdesk.ui.git.checks import watch_checks

    watch = partial(watch_checks, chats, toasts, chats.current_id)
    _syncing(chats, pane, toasts).push(None if chats.current_id == NEW_CHAT else watch)


@_command(
    "Pull request and checks…",
    "globe",
    slash=Slash("pr", "Open a pull request, or see its checks"),
    needs="stored",
)
def pull_request(window: QWidget, chats: Chats, pane: ChatPane, toasts: Toasts) -> None:
    from muxdesk.ui.git.pull_request import show_pull_request

    show_pull_request(window, chats, toasts, _syncing(chats, pane, toasts))


def _syncing(chats: Chats, pane: ChatPane, toasts: Toasts) -> "Syncing":
    from muxdesk.ui.commands.dialogs.commit import show_log
    from muxdesk.ui.git.syncing import Syncing

    def suggest(chat_id: str, request: str) -> None:
        pane.composer.drafts.add(chat_id, (Text(request),))
        pane.composer.setFocus()

    return Syncing(pane.window(), chats, toasts, partial(show_log, chats, pane), suggest)


def _new_branch(text: str) -> Option | None:
    name = "-".join(text.split())
    return Option(name, f"Create {name}", icon="plus") if name else None


def _pick_branch(
    chats: Chats,
    pane: ChatPane,
    question: str,
    options_of: Callable[[Sequence[Branch]], list[Option]],
    typed: Callable[[str], Option | None] | None = None,
) -> ChoicePopup:
    """It opens at once, so that it gets what is typed while the branches are read."""
    from muxdesk.ui.git.syncing import place_of

    def failed(error: MuxdeskError) -> None:
        popup.dismiss()
        chats.bridge.show_error(error)

    work = chats.bridge.service.repository.branches(place_of(chats))
    popup = ChoicePopup(
        pane.window(), (), name="Branches", width=440, placeholder=question, typed=typed
    )
    chats.bridge.run(work, lambda found: popup.set_options(options_of(found)), failed, owner=popup)
    popup.open()
    return popup
