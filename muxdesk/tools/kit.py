"""What the built-in tools of one session share."""

import asyncio
from collections.abc import Callable

from muxdesk.base.home import Home
from muxdesk.conversation.events import Event
from muxdesk.logs.access import LogAccess
from muxdesk.shell.sandbox import Sandbox
from muxdesk.shell.tasks import Tasks
from muxdesk.system1.output_filter import OutputFilter
from muxdesk.tools.commands.delivery import Delivery
from muxdesk.tools.host import Host
from muxdesk.tools.subagents.children import Children


class Kit:
    def __init__(
        self,
        session_id: str,
        home: Home,
        output_filter: OutputFilter,
        emit: Callable[[Event], None],
        host: Host,
    ) -> None:
        self.host = host
        self.children = Children()
        # Those that wait to wake the model.
        self.watchers: set[asyncio.Task[None]] = set()
        self.tasks = Tasks(session_id, home, emit)
        self.sandbox = Sandbox(home, session_id)
        self.logs = LogAccess()
        self.delivery = Delivery(output_filter, self.logs)

    async def close(self) -> None:
        """Ends every command, and returns when they are gone."""
        for watcher in self.watchers:
            watcher.cancel()
        await self.children.stop()
        await self.tasks.close()
        self.logs.close()
        await self.sandbox.close()
