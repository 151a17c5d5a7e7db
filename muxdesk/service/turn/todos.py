"""Keeps the to-do list that of the branch in view, and in the model's sight."""

from collections.abc import Iterable

from muxdesk.conversation.codec import from_plain
from muxdesk.conversation.history import in_context
from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Todo
from muxdesk.service.core import Core
from muxdesk.service.turn.hooks import TurnHook


class TodoReminder(TurnHook):
    async def start(self) -> None:
        await follow_branch(self.turn.core, self.turn.session_id)
        await self.after_compaction()

    async def after_compaction(self) -> None:
        turn = self.turn
        todos = turn.core.store.session(turn.session_id).todos or ()
        if all(todo.status == "completed" for todo in todos):
            return
        if _latest(reversed(in_context(turn.history).messages)) is None:
            text = "\n".join(["Your to-do list:", *(f"- [{t.status}] {t.content}" for t in todos)])
            if turn.told().get("todos") != text:
                turn.tell("todos", text)


async def follow_branch(core: Core, session_id: str) -> None:
    """Call when the head has moved. A chat that never had a list is not searched."""
    if (shown := core.store.session(session_id).todos) is None:
        return
    todos, has_moved_on = None, False
    async for message in core.journal.newest_first(session_id):
        if (todos := _latest([message])) is not None:
            break
        has_moved_on |= message.starts_turn
    if has_moved_on and all(todo.status == "completed" for todo in todos or ()):
        todos = None
    if (todos or ()) != shown:
        core.journal.update(session_id, todos=todos or ())


def _latest(newest_first: Iterable[Message]) -> tuple[Todo, ...] | None:
    for message in newest_first:
        for result in message.results:
            if result.details and "todos" in result.details:
                return from_plain(tuple[Todo, ...], result.details["todos"])
    return None
