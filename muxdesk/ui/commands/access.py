"""In the Chat menu: answering approvals and plans, and what a chat may do unasked."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft
from muxdesk.ui.chats import NEW_CHAT
from muxdesk.ui.command_registry import Pending, Slash, command
from muxdesk.ui.window.main_window import MainWindow


@command("Allow once", "check", menu="Chat/answer", shortcut="Alt+Y", needs="stored")
def allow_once(window: MainWindow) -> None:
    window.chat.transcript.answer_approval("once")


@command("Deny", "close", menu="Chat/answer", shortcut="Alt+N", needs="stored")
def deny(window: MainWindow) -> None:
    window.chat.transcript.answer_approval("deny")


@command("Revoke what this chat was allowed", "shield", needs="stored")
def revoke_grants(window: MainWindow) -> Pending:
    return Pending(window.chats.bridge.service.sessions.revoke_grants(window.chats.current_id))


@command(
    "Plan first",
    "book",
    menu="Chat/set-up",
    slash=Slash("plan", "Only read, and propose a plan", "[task]"),
    needs="chat",
)
def plan(window: MainWindow, task: str) -> Pending | None:
    chats, chat_id = window.chats, window.chats.current_id

    def give_back(error: MuxdeskError) -> None:
        window.commands.refused.emit(chat_id, str(error), f"/plan {task}")

    if chat_id != NEW_CHAT:
        work = chats.bridge.service.plans.begin(chat_id, task)
        return Pending(work, lambda _: window.chat.transcript.jump_to_latest())
    chats.change(access="plan")
    if task:
        chats.send(Draft((Text(task),)), lambda: None, give_back)
    return None


@command("Accept plan…", "book", needs="stored")
def accept_plan(window: MainWindow) -> None:
    window.chat.plan.accept()


@command("Edit plan", "book", needs="stored")
def edit_plan(window: MainWindow) -> None:
    window.chat.plan.edit()


@command("Reject plan", "book", needs="stored")
def reject_plan(window: MainWindow) -> None:
    window.chat.plan.reject()
