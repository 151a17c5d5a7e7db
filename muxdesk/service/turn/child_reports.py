"""Keeps a turn open until its background sub-agents have reported, and ends them with it."""

import asyncio
from contextlib import suppress
from itertools import groupby

from muxdesk.conversation.events import Event, QueueChanged
from muxdesk.conversation.messages import Message, Notice
from muxdesk.conversation.parts import Text
from muxdesk.conversation.repair import clip_middle
from muxdesk.protocol.errors import NoSessionError
from muxdesk.service.turn.hooks import TurnHook

_ENDINGS = {"done": "has finished", "stopped": "was stopped"}


class ChildReports(TurnHook):
    adds_messages = True

    async def start(self) -> None:
        turn = self.turn
        turn.runtime.children_started = 0
        # Those that the last turn's end cut off. An edit may have left their calls behind.
        strays = {each.session_id: each for each in turn.runtime.toolbox.kit.children.unreported()}
        if strays:
            async for message in turn.core.journal.newest_first(turn.session_id):
                for result in message.results:
                    strays.pop(str((result.details or {}).get("chat")), None)
        for child in strays.values():
            child.delivered = True
        self._tell_of_those_lost()

    def _tell_of_those_lost(self) -> None:
        """Background sub-agents of the turn before, which ended when muxdesk did."""
        turn = self.turn
        known = {child.session_id for child in turn.runtime.toolbox.kit.children}
        newest_first = (m for m in reversed(turn.history) if m.results or m.turn_id != turn.id)
        _, messages = next(groupby(newest_first, lambda m: m.turn_id), ("", iter(())))
        results = (r for message in messages for r in message.results if r.status == "background")
        for chat in (
            {str((each.details or {}).get("chat") or "") for each in results} - known - {""}
        ):
            with suppress(NoSessionError):
                folder = turn.core.store.session(chat).folder
                last = turn.core.journal.history(chat)[-1:]
                if not any(m.role == "assistant" and m.text and not m.calls for m in last):
                    text = f"Sub-agent task:{chat} did not finish, and is no longer running."
                    left = f" What it had changed is in {folder}." * bool(folder)
                    turn.tell(f"sub-agent {chat}", text + left)

    async def before_request(self) -> None:
        """A report is a message of its own, so that a retry, a summary and an export have it."""
        turn = self.turn
        children = turn.runtime.toolbox.kit.children
        ended = [child for child in children.unreported() if not child.running]
        for child in ended:
            most = turn.setup.settings_for(len(ended)).output.asked_bytes
            ending = _ENDINGS.get(child.report.outcome, "did not finish")
            text = f"Sub-agent “{child.name}” {ending}.\n\n{clip_middle(child.report.text, most)}"
            notice = Message("notice", (Text(text),), notice=Notice("reported"))
            turn.core.journal.append(turn.session_id, notice)
            child.delivered = True

    async def has_more(self) -> bool:
        """Waits for a report, or for the user to say something."""
        runtime = self.turn.runtime
        if not (children := runtime.toolbox.kit.children.unreported()):
            return False
        while not runtime.steering() and all(child.running for child in children):
            typed = asyncio.get_running_loop().create_future()

            def on_event(event: Event, typed: "asyncio.Future[None]" = typed) -> None:
                if isinstance(event, QueueChanged) and not typed.done():
                    typed.set_result(None)

            unsubscribe = self.turn.core.events.subscribe(on_event)
            try:
                waits = [typed, *(child.work for child in children)]
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                unsubscribe()
        return True

    async def end(self) -> None:
        await self.turn.runtime.toolbox.kit.children.stop()
