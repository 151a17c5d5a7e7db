"""Keeps a turn open until its background sub-agents have reported, and ends them with it."""

import asyncio

from muxdesk.conversation.events import Event, QueueChanged
from muxdesk.service.turn.hooks import TurnHook


class ChildReports(TurnHook):
    async def start(self) -> None:
        self.turn.runtime.children_started = 0

    async def before_request(self) -> None:
        children = self.turn.runtime.toolbox.kit.children
        ended = [child for child in children.unreported() if not child.running]
        for child in ended:
            most = self.turn.setup.settings_for(len(ended)).output.asked_bytes
            self.turn.tell(child.id, f"A sub-agent has ended.\n{child.deliver(most)}")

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
