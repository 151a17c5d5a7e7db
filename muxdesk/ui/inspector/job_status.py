"""A command's state in a few words and an icon."""

import time
from typing import NamedTuple

from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.sessions import Job
from muxdesk.ui.widgets.formatting import format_duration


class Status(NamedTuple):
    words: str
    icon: str
    colour: str


_STOPPED = Status("Stopped", "stop", "text_faint")
_ENDINGS = {
    "terminated": _STOPPED,
    "stopped": _STOPPED,
    "timeout": Status("Timed out", "clock", "warning"),
    "log_cap": Status("Stopped: log too large", "warning", "warning"),
}
UNKNOWN = Status("", "log", "text_muted")


def job_status(job: Job) -> Status:
    if job.status == "running" or job.restarting:
        return Status("Restarting" if job.restarting else "Running", "activity", "accent_text")
    return _ENDINGS.get(job.status) or _exited(job.exit_code)


def result_status(result: ToolResult) -> Status:
    return _ENDINGS.get(result.status) or _exited(result.exit_code)


def job_duration(job: Job) -> str:
    if job.status != "running":
        return format_duration(job.ended_at - job.started_at) if job.ended_at else ""
    seconds = max(int(time.time() - job.started_at), 0)
    return f"{seconds} s" if seconds < 60 else format_duration(seconds)


def _exited(code: int | None) -> Status:
    if code is None:
        return UNKNOWN
    return Status(f"Exit {code}", *(("error", "danger") if code else ("success", "success")))
