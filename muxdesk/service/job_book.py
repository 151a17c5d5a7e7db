"""A session's background jobs across restarts, and what the model has yet to hear of them."""

import os
from contextlib import suppress
from dataclasses import replace

from muxdesk.conversation.sessions import Job, JobNote
from muxdesk.protocol.errors import StorageError
from muxdesk.storage.store import Store

_REMEMBERED = 200


class JobBook:
    def __init__(self, store: Store, session_id: str) -> None:
        self._store = store
        self._session_id = session_id

    def notes(self) -> tuple[JobNote, ...]:
        """A job whose muxdesk has died went with it."""
        return tuple(
            replace(note, job=replace(note.job, status="terminated"))
            if note.job.status == "running" and not _is_alive(note.owner)
            else note
            for note in self._store.job_notes(self._session_id)
        )

    def record(self, job: Job) -> None:
        changes: dict[str, object] = {}
        for note in self._store.job_notes(self._session_id):
            outlived = note.job.has_ended and note.job.status == "running" != job.status
            if note.job.process_id == job.process_id and outlived:
                changes = {"outlived_shell": True, "end_told_at": None}
        self.change(job, job=_as_stored(job), **changes)

    def change(self, of: Job, /, **changes: object) -> None:
        # On a full disk the job runs on, and the model can still ask about it.
        with suppress(StorageError):
            notes = {note.job.process_id: note for note in self._store.job_notes(self._session_id)}
            note = notes.get(of.process_id) or JobNote(_as_stored(of), os.getpid())
            notes[of.process_id] = replace(note, **changes)  # type: ignore[arg-type]
            self._store.save_job_notes(self._session_id, list(notes.values())[-_REMEMBERED:])


def _as_stored(job: Job) -> Job:
    """The script is in the call, and can be long. The rest holds only in this process."""
    return replace(job, script="", ports=(), can_restart=False, restarting=False)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
