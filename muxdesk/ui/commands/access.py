"""In the Chat menu: answering approvals and plans, and what a chat may do unasked."""

from typing import TYPE_CHECKING

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import CommandRegistry, Pending, Slash, command

if TYPE_CHECKING:
    from muxdesk.ui.transcript.view import TranscriptView
    from muxdesk.ui.window.plan_card import PlanCard


@command("Allow", "check", menu="Chat/answer", shortcut="Alt+Y", needs="stored")
def allow_once(transcript: "TranscriptView") -> None:
    transcript.answer_approval("once")


@command("Deny", "close", menu="Chat/answer", shortcut="Alt+N", needs="stored")
def deny(transcript: "TranscriptView") -> None:
    transcript.answer_approval("deny")


@command("Revoke what this chat was allowed", "shield", needs="stored")
def revoke_grants(chats: Chats) -> Pending:
    return Pending(chats.bridge.service.sessions.revoke_grants(chats.current_id))


@command(
    "Plan first",
    "book",
    menu="Chat/set-up",
    slash=Slash("plan", "Only read, and propose a plan", "[task]"),
    needs="chat",
)
def plan_first(
    chats: Chats, transcript: "TranscriptView", commands: CommandRegistry, task: str
) -> Pending | None:
    chat_id = chats.current_id

    def give_back(error: MuxdeskError) -> None:
        commands.refused.emit(chat_id, str(error), f"/plan {task}")

    if chat_id != NEW_CHAT:
        work = chats.bridge.service.plans.begin(chat_id, task)
        return Pending(work, lambda _: transcript.jump_to_latest())
    chats.change(access="plan")
    if task:
        chats.send(Draft((Text(task),)), lambda: None, give_back)
    return None


@command("Accept plan…", "book", needs="stored")
def accept_plan(plan: "PlanCard") -> None:
    plan.accept()


@command("Edit plan", "book", needs="stored")
def edit_plan(plan: "PlanCard") -> None:
    plan.edit()


@command("Reject plan", "book", needs="stored")
def reject_plan(plan: "PlanCard") -> None:
    plan.reject()
