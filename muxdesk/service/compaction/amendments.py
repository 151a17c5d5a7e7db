"""Carries an edited summary or an Undo over to a branch that starts before it was made."""

from collections.abc import Sequence

from muxdesk.conversation.messages import Message
from muxdesk.service.core import Core


async def amendments_after(core: Core, session_id: str, last_kept_id: str | None) -> list[Message]:
    """The notices after that message, on the branch in view, that amend something up to it."""
    if last_kept_id is None or not core.store.is_on_branch(session_id, last_kept_id):
        return []
    # The latest for each compaction or batch. What they amend comes later in this walk.
    latest: dict[str, Message] = {}
    async for message in core.journal.newest_first(session_id):
        if message.id == last_kept_id:
            break
        latest.pop(message.id, None)
        if message.notice and message.notice.compaction_id:
            latest.setdefault(message.notice.compaction_id, message)
    return list(latest.values())[::-1]


def repeat_amendments(core: Core, session_id: str, amendments: Sequence[Message]) -> None:
    for message in amendments:
        core.journal.append(session_id, Message("notice", message.parts, notice=message.notice))
