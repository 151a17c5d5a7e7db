"""Compaction on request, and changing one's mind about it."""

import asyncio
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.history import current_summary, in_context
from muxdesk.conversation.messages import Message
from muxdesk.service.api.chat import Chat
from muxdesk.service.compaction.compact import compact
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtime, Runtimes
from muxdesk.service.turn_setup import set_up_turn


class Compactions:
    def __init__(self, core: Core, runtimes: Runtimes, chat: Chat) -> None:
        self._core = core
        self._runtimes = runtimes
        self._chat = chat

    async def compact(
        self, session_id: str, focus: str = "", model: str | None = None
    ) -> Message | None:
        """Returns the compaction message, or None if the user stopped it."""
        runtime = self._runtimes[session_id]

        async def work() -> Message:
            setup = await set_up_turn(runtime)
            if "compaction" in setup.facts.lacks:
                raise MuxdeskError(
                    f"{setup.facts.agent} keeps its own context, so muxdesk cannot compact it. "
                    "If it has a command for that, send it as a message, such as /compact."
                )
            return await compact(runtime, setup, automatic=False, focus=focus, model=model)

        with runtime.driving():
            task = runtime.start(
                "compacting", work(), lambda done: self._on_finished(runtime, done)
            )
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    async def summary(self, session_id: str, compaction_id: str) -> str | None:
        """The summary as last edited, or None once that compaction or shelving is undone."""
        store = self._core.store
        depth = store.message(session_id, compaction_id).depth
        history = self._core.journal.history(session_id)
        earlier = history[0].depth - depth if history else 0
        entries = store.page(session_id, depth, earlier).entries if earlier > 0 else ()
        return current_summary([*(entry.message for entry in entries), *history], compaction_id)

    async def edit_summary(self, session_id: str, compaction_id: str, text: str) -> None:
        if not text.strip():
            raise MuxdeskError("A summary cannot be empty. To get rid of it, undo the compaction.")
        with self._runtimes[session_id].driving():
            self._require_in_force(session_id, compaction_id)
            self._core.journal.note(session_id, "summary_edited", text.strip(), compaction_id)

    async def undo(self, session_id: str, compaction_id: str) -> None:
        with self._runtimes[session_id].driving():
            self._require_in_force(session_id, compaction_id)
            text = "Compaction undone. The model sees the earlier messages again."
            self._core.journal.note(session_id, "compaction_undone", text, compaction_id)

    async def unshelve(self, session_id: str, batch_id: str) -> None:
        """The model gets the results of this batch again, and keeps them."""
        with self._runtimes[session_id].driving():
            context = in_context(self._core.journal.history(session_id))
            if all(batch.id != batch_id for batch in context.shelvings):
                raise MuxdeskError(
                    "These results are back already, or a summary has replaced them since. "
                    "In that case, undo the compaction first."
                )
            text = "Shelving undone. The model sees those results again."
            self._core.journal.note(session_id, "shelving_undone", text, batch_id)

    def _require_in_force(self, session_id: str, compaction_id: str) -> None:
        in_force = in_context(self._core.journal.history(session_id)).compaction
        if in_force is None:
            raise MuxdeskError("This compaction is already undone.")
        if in_force.id != compaction_id:
            raise MuxdeskError(
                "The model sees only the latest summary. Edit or undo that one first."
            )

    def _on_finished(self, runtime: Runtime, task: "asyncio.Task[Any]") -> None:
        if not task.cancelled() and task.exception() is None:
            self._chat.send_next_queued(runtime)
