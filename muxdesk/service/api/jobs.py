"""The commands that sessions are running."""

from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Job
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes


class Jobs:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def list(self, session_id: str) -> tuple[Job, ...]:
        runtime = self._runtimes[session_id]
        return runtime.toolbox.jobs() if runtime.has_tools else ()

    async def running(self) -> tuple[Job, ...]:
        """Of all sessions."""
        return self._runtimes.running_jobs()

    async def to_background(self, session_id: str, process_id: str) -> None:
        self._runtimes[session_id].toolbox.send_to_background(process_id)

    async def terminate(self, session_id: str, process_id: str) -> None:
        await self._runtimes[session_id].toolbox.terminate(process_id)

    async def origin(self, session_id: str, log_id: str) -> ToolCall | None:
        """The finished call on the branch that created this log."""
        call_id = None
        async for message in self._core.journal.newest_first(session_id):
            for result in message.results:
                if result.log_id == log_id:
                    call_id = result.call_id
            for call in message.calls:
                if call.id == call_id:
                    return call
        return None

    async def readings(self, session_id: str, log_id: str) -> tuple[ToolResult, ...]:
        """Every result on the branch that showed the model some of this log, oldest first."""
        found: tuple[ToolResult, ...] = ()
        async for message in self._core.journal.newest_first(session_id):
            for result in message.results:
                if any(output.log_id == log_id for output in result.outputs):
                    found = (result, *found)
                if result.log_id == log_id:
                    return found
        return found
