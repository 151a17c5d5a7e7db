"""Ids and words that must survive a compaction exactly, so they are not left to a model."""

from collections.abc import Sequence

from muxdesk.base.labels import short_line
from muxdesk.conversation.history import in_context
from muxdesk.conversation.masking import as_sent
from muxdesk.conversation.messages import Message
from muxdesk.conversation.repair import clip_middle
from muxdesk.service.runtime import Runtime

_RECENT_LOGS = 10
_LOGS_HEADING = "Recent logs, which read_log can show:"
_REQUEST_HEADING = "The user's latest message, word for word:"


def references(
    runtime: Runtime, history: Sequence[Message], older: Sequence[Message], tail: Sequence[Message]
) -> str:
    sections = []
    jobs = runtime.toolbox.jobs()
    if running := [job for job in jobs if job.status == "running"]:
        lines = (f"- bash:{j.process_id}, log {j.log_id}: {_one_line(j.name)}" for j in running)
        sections.append("\n".join(["Tasks running when the summary was written:", *lines]))
    if logs := _recent_logs(history, older):
        sections.append("\n".join([_LOGS_HEADING, *logs]))
    # In a long turn it lies behind an earlier summary.
    request = runtime.core.journal.opening(runtime.session_id)
    if request and request.text and all(message.id != request.id for message in tail):
        sections.append(f"{_REQUEST_HEADING}\n{clip_middle(as_sent(request).text, 1500)}")
    return "\n\n".join(sections)


def _recent_logs(history: Sequence[Message], older: Sequence[Message]) -> list[str]:
    previous = in_context(history).compaction
    references = previous.compaction.references if previous and previous.compaction else ""
    # Those listed by the last summary are still recent if few commands have run since.
    carried = references.partition(_LOGS_HEADING + "\n")[2].partition("\n\n")[0]
    lines = carried.splitlines()
    arguments = {}
    for message in older:
        arguments.update({call.id: call.arguments for call in message.calls})
        lines += [
            f"- {result.log_id}: {result.name} {_one_line(arguments.get(result.call_id, ''))}"
            for result in message.results
            if result.log_id
        ]
    return lines[-_RECENT_LOGS:]


def _one_line(text: str) -> str:
    return short_line(text, 100)
