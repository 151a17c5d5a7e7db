"""The service on a host: windows come and go through its door, and it ends once it is idle."""

import asyncio
import signal
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.remote.door import Door
from muxdesk.service import server
from muxdesk.service.visitor import Visitor
from muxdesk.storage.migrations import MIGRATIONS

_CHECK_SECS = 0.5


class LinkServer(server.Server):
    def __init__(self, home: Home, door: Door, visitor: Visitor, stop_secs: int) -> None:
        super().__init__(home)
        self._door, self._stop_secs = door, stop_secs
        loop = asyncio.get_running_loop()

        def soon(function: Callable[..., object]) -> Callable[..., object]:
            return lambda *arguments: loop.call_soon_threadsafe(function, *arguments)

        door.opened, door.stop = soon(self.add), soon(self.end)
        door.is_at_work = self._is_at_work
        visitor.on_change = soon(self._on_visit)
        self._watching = asyncio.create_task(self._end_once_deserted())

    def end(self) -> None:
        self._door.shut()
        signal.alarm(self._stop_secs)
        super().end()

    def keep_working(self, abilities: tuple[str, ...]) -> None:
        """It always does."""

    def let_go(self, connection: server.Connection) -> None:
        if self.service is not None and connection.hello is not None:
            self.stand_in(connection.hello.abilities)
        connection.ends_the_service = False
        super().let_go(connection)

    def _on_visit(self) -> None:
        if self.service is not None:
            self.service.core.settings_changed()

    def _is_at_work(self) -> bool:
        # The last calls of a client that has left, such as a commit, are work too.
        left = (each for each in list(self._connections) if each.channel.ended.is_set())
        return bool(self._under_way) or any(each.calls for each in left)

    async def _end_once_deserted(self) -> None:
        idle_secs = 0.0
        while idle_secs < server.IDLE_SECS:
            await asyncio.sleep(_CHECK_SECS)
            is_idle = self._door.is_deserted and not self._is_at_work()
            idle_secs = idle_secs + _CHECK_SECS if is_idle else 0
        self.end()


def refuse_to_migrate_for_others(home: Home) -> None:
    """A copy that a link installed must not leave the host's own muxdesk with a newer format."""
    if not home.database.exists():
        home.only_linked.touch()
    if home.only_linked.exists():
        return
    with suppress(sqlite3.Error), closing(sqlite3.connect(home.database)) as database:
        if 0 < database.execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS):
            raise MuxdeskError(
                "An older muxdesk keeps its chats there, and could not open them after this one "
                f"had. Upgrade that one and start it once. If you no longer use it, create the "
                f"file {home.only_linked} there."
            )
