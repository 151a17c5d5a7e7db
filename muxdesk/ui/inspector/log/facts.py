"""What the session knows about one log: its command, and each time that the model read it."""

from typing import TYPE_CHECKING

from muxdesk.base.records import record
from muxdesk.conversation import events
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Job
from muxdesk.ui.transcript.rows.call_summary import summarise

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
    """The one that began last, so a server in the background does not hold the place. Or empty."""
    begun = {job.log_id: job.started_at for job in await service.jobs.list(session_id)}
    page = await service.sessions.page(session_id, None, _RECENT_MESSAGES)
    for entry in page.entries:
        for result in entry.message.results:
            if result.log_id:
                begun.setdefault(result.log_id, entry.message.created_at - result.seconds)
    return max(begun, key=begun.__getitem__, default="")


def may_start_a_log(event: events.Event) -> bool:
    if isinstance(event, events.MessageAdded):
        return any(result.log_id for result in event.entry.message.results)
    return isinstance(event, events.JobChanged)


def changes_facts(event: events.Event, log_id: str) -> bool:
    match event:
        case events.JobChanged():
            return event.job.log_id == log_id
        case events.MessageAdded():
            results = event.entry.message.results
            return any(output.log_id == log_id for each in results for output in each.outputs)
    return isinstance(event, events.BranchChanged)


def _command(call: ToolCall) -> str:
    summary = summarise(call)
    return summary.request if summary.language == "bash" else call.name
