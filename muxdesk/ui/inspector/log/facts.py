"""What the session knows about one log: its command, and each time that the model read it."""

import json
from typing import TYPE_CHECKING

from muxdesk.base.records import record
from muxdesk.conversation import events
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Job

if TYPE_CHECKING:
    from muxdesk.service.service import Service

_RECENT_MESSAGES = 40


@record
class LogFacts:
    command: str = ""
    # Only recent commands have one.
    job: Job | None = None
    results: tuple[ToolResult, ...] = ()

    @property
    def running(self) -> bool:
        return self.job is not None and self.job.status == "running"


async def load_facts(service: "Service", session_id: str, log_id: str) -> LogFacts:
    results = await service.jobs.readings(session_id, log_id)
    call = await service.jobs.origin(session_id, log_id)
    job = next((job for job in await service.jobs.list(session_id) if job.log_id == log_id), None)
    return LogFacts(job.script if job else _command(call) if call else "", job, results)


async def latest_log(service: "Service", session_id: str) -> str:
    """Empty if no command is running or among the last messages."""
    running = [job for job in await service.jobs.list(session_id) if job.status == "running"]
    if running:
        return max(running, key=lambda job: job.started_at).log_id
    page = await service.sessions.page(session_id, None, _RECENT_MESSAGES)
    logs = [each.log_id for entry in page.entries for each in entry.message.results if each.log_id]
    return logs[-1] if logs else ""


def changes_facts(event: events.Event, log_id: str) -> bool:
    match event:
        case events.JobChanged():
            return event.job.log_id == log_id
        case events.MessageAdded():
            results = event.entry.message.results
            return any(output.log_id == log_id for each in results for output in each.outputs)
    return isinstance(event, events.BranchChanged)


def _command(call: ToolCall) -> str:
    try:
        return str(json.loads(call.arguments)["script"]) if call.name == "bash" else call.name
    except (ValueError, KeyError, TypeError):
        return call.name
