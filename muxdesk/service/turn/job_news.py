"""Tells the model that a background job has ended, or printed the line that it waits for."""

import asyncio
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from muxdesk.base.fences import fenced
from muxdesk.conversation.messages import Remark
from muxdesk.conversation.sessions import Job, JobNote
from muxdesk.logs.access import last_lines
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn.hooks import Turn, TurnHook

if TYPE_CHECKING:
    from muxdesk.base.secrets.masker import Masker

# The ranker chooses the excerpt from this much of the log's end.
_TAIL_BYTES = 256 * 1024
_EXCERPT_CHARS = 900
_MOST_EXCERPTS = 4


class JobNews(TurnHook):
    """It only looks: `bash_output` and `task_await` still deliver all of the output."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._telling: dict[Remark, Job] = {}

    async def end(self) -> None:
        self._note_what_was_heard()

    async def before_request(self) -> None:
        self._note_what_was_heard()
        turn = self.turn
        for job in turn.runtime.live.running_jobs:
            if job.replaces and (topic := f"restart {job.process_id}") not in turn.told():
                turn.tell(
                    topic, f"The user restarted bash:{job.replaces} as bash:{job.process_id}."
                )
        for count, note in enumerate(news(turn.runtime)):
            job, text = note.job, f"Background task bash:{note.job.process_id} ({note.job.name})"
            if note.line is not None and not job.has_ended:
                text += f" printed the line that you wait for, and runs on:\n{fenced(note.line)}"
            else:
                ending = "has ended, with all it started" if note.outlived_shell else job.ending
                text += f" {ending}. Its output is in {job.log_id}."
                log = turn.core.home.log_path(turn.session_id, job.log_id)
                if count < _MOST_EXCERPTS and (
                    lines := await asyncio.to_thread(_excerpt, log, turn.core.masker())
                ):
                    text += f" From it:\n{fenced(lines)}"
            turn.tell(topic := f"job {job.process_id}", text)
            self._telling[turn.briefing[topic]] = job

    def _note_what_was_heard(self) -> None:
        """Only once a reply holds it: a pause or a failed compaction can come in between."""
        if self._telling:
            replies = (each for each in reversed(self.turn.history) if each.role == "assistant")
            for reply in islice(replies, 1):
                for remark in self._telling.keys() & set(reply.briefing or ()):
                    _mark_told(self.turn.runtime, self._telling[remark], reply.depth)
            self._telling.clear()


def news(runtime: Runtime) -> list[JobNote]:
    """What the model has not heard, on this branch."""
    found = []
    for note in runtime.job_book.notes():
        told_at = note.end_told_at if note.job.has_ended else note.line_told_at
        is_news = note.job.has_ended or note.line is not None
        if is_news and (told_at is None or told_at > _branch_length(runtime)):
            if runtime.has_tools and runtime.toolbox.has_told_of(note):
                _mark_told(runtime, note.job, -1)
            else:
                found.append(note)
    return found


def _branch_length(runtime: Runtime) -> int:
    history = runtime.core.journal.history(runtime.session_id)
    return history[-1].depth + 1 if history else 0


def _mark_told(runtime: Runtime, job: Job, depth: int) -> None:
    """The reply at this depth has the news. On a branch too short for that, it is news again."""
    field = "end_told_at" if job.has_ended else "line_told_at"
    runtime.job_book.change(job, wakes=False, **{field: depth + 1})


def _excerpt(log: Path, masker: "Masker") -> str:
    from muxdesk.system1.excerpt import shorten

    try:
        size = log.stat().st_size
    except OSError:
        return ""
    return shorten("\n".join(last_lines(log, size, _TAIL_BYTES, masker)), _EXCERPT_CHARS).strip()
