"""The commands that sessions are running."""

import time
from contextlib import suppress

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Job
from muxdesk.logs import access
from muxdesk.logs.words import Words
from muxdesk.protocol.logs import LogFacts, LogMatch, LogMatches
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes

_HITS_PER_LOG, _MOST_HITS = 10, 100
_RECENT_MESSAGES = 40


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

    async def restart(self, session_id: str, process_id: str) -> Job:
        """Ends the job if it runs, and starts it again as it was started. Returns the new one."""
        task = self._runtimes[session_id].toolbox.kit.tasks.find(process_id)
        if task.job.restarting:
            return task.job
        if task.again is None:
            raise MuxdeskError("This job cannot be restarted. Run its command again.")
        settings = self._core.settings_for(self._core.store.session(session_id))
        task.amend(restarting=True)
        try:
            task.end()
            await task.wait_until_gone()
            heir, task.again = await task.again(settings), None
        finally:
            task.amend(restarting=False, can_restart=task.again is not None)
        return heir.job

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

    async def log_facts(self, session_id: str, log_id: str) -> LogFacts:
        results = await self.readings(session_id, log_id)
        call = await self.origin(session_id, log_id)
        job = next((job for job in await self.list(session_id) if job.log_id == log_id), None)
        return LogFacts(call, job, results)

    async def latest_log(self, session_id: str) -> str:
        """The one that began last, so a server in the background does not hold the place."""
        begun = {job.log_id: job.started_at for job in await self.list(session_id)}
        for entry in self._core.store.page(session_id, None, _RECENT_MESSAGES).entries:
            for result in entry.message.results:
                if result.log_id:
                    begun.setdefault(result.log_id, entry.message.created_at - result.seconds)
        return max(begun, key=begun.__getitem__, default="")

    async def search_logs(self, session_id: str, query: str) -> LogMatches:
        """The lines with every word of the query in the branch's full logs, newest log first."""
        words, deadline = Words(query), time.monotonic() + access.SEARCH_SECS
        work, logs = words.in_log(_HITS_PER_LOG + 1, deadline), access.LogAccess()
        matches: tuple[LogMatch, ...] = ()
        is_complete = True
        for log_id, call in (await self._logs_of(session_id)).items():
            if len(matches) >= _MOST_HITS or time.monotonic() > deadline:
                return LogMatches(matches, False)
            # A log may have been deleted.
            with suppress(MuxdeskError):
                hits = await logs.work_on(self._core.home.log_path(session_id, log_id), work)
                is_complete &= len(hits) <= _HITS_PER_LOG
                matches += tuple(
                    LogMatch(log_id, call, hit.line, hit.text) for hit in hits[:_HITS_PER_LOG]
                )
        return LogMatches(matches, is_complete and time.monotonic() <= deadline)

    async def _logs_of(self, session_id: str) -> dict[str, ToolCall | None]:
        running = (job for job in await self.list(session_id) if job.status == "running")
        logs: dict[str, ToolCall | None] = {job.log_id: None for job in running}
        made_by: dict[str, str] = {}
        async for message in self._core.journal.newest_first(session_id):
            made_by |= {each.call_id: each.log_id for each in message.results if each.log_id}
            logs |= {made_by.pop(c.id): c for c in message.calls[::-1] if c.id in made_by}
        # No call made the log of a commit, a set-up script or a restarted job.
        others = (*self._runtimes[session_id].live.jobs, *await self.list(session_id))
        return logs | {job.log_id: None for job in others[::-1] if job.log_id not in logs}
