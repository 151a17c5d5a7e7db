"""In the Chat menu: answering approvals and plans, and what a chat may do unasked."""

from typing import TYPE_CHECKING

from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import Pending, Slash, command
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.window.chat_pane import ChatPane

if TYPE_CHECKING:
    from muxdesk.ui.window.plan_card import PlanCard


def _is_asked(pane: ChatPane) -> bool:
    return pane.request is not None


@command(
    "Allow or accept",
    "check",
    menu="Chat/answer",
    shortcut="Alt+Y",
    needs="stored",
    applies=_is_asked,
)
def allow(pane: ChatPane) -> None:
    pane.answer(yes=True)


@command(
    "Deny, reject or skip",
    "close",
    menu="Chat/answer",
    shortcut="Alt+N",
    needs="stored",
    applies=_is_asked,
)
def deny(pane: ChatPane) -> None:
    pane.answer(yes=False)


@command(
    "Go to the request",
    "shield",
    menu="Go/panes",
    shortcut="Ctrl+Shift+A",
    needs="stored",
    applies=_is_asked,
)
def go_to_request(pane: ChatPane) -> None:
    if request := pane.request:
        request.focus_request()


@command("Revoke what this chat was allowed", "shield", needs="stored")
def revoke_grants(chats: Chats) -> Pending:
    return Pending(chats.bridge.service.sessions.revoke_grants(chats.current_id))


@command(
    "Plan first",
    "book",
    slash=Slash("plan", "Only read, and propose a plan", "[task]"),
    needs="chat",
)
def plan_first(chats: Chats, composer: Composer, task: str) -> Pending | None:
    chat_id = chats.current_id
    if chat_id != NEW_CHAT:
        work = chats.bridge.service.sessions.update(chat_id, access="plan")
        return Pending(work, lambda _: composer.send_task(chat_id, task))
    chats.change(access="plan")
    composer.send_task(chat_id, task)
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
