"""Closes a turn that a crash or a full disk left open."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.history import open_calls
from muxdesk.conversation.messages import Message, StopReason
from muxdesk.conversation.parts import ToolCall, ToolResult
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.locks import SessionLock
from muxdesk.service.core import Core

NOT_RUN = "This call was not run: the reply that made it did not finish."


def interrupted_result(call: ToolCall, log_id: str | None) -> ToolResult:
    """What stands in the checkpoint for a call while it runs."""
    content = "muxdesk quit before this call had a result. It may have run in part."
    if log_id is not None:
        content += f" What it printed is in log {log_id}; read_log can show it."
    return ToolResult(call.id, call.name, content, "stopped", log_id=log_id)


def close_calls(
    core: Core, session_id: str, content: str, known: Iterable[ToolResult] = ()
) -> None:
    """Stores a result for each open call, so that what the model is told is on record."""
    core.journal.save_held(session_id)
    by_call = {result.call_id: result for result in known}
    for call in open_calls(core.journal.history(session_id)):
        result = by_call.get(call.id) or ToolResult(call.id, call.name, content, "stopped")
        core.journal.append(session_id, Message("tool", (result,)))


def mark_interrupted(core: Core, sessions: Iterable[Session]) -> None:
    """A turn that no process is running, and that never ended, has failed."""
    for session in (each for each in sessions if each.outcome == "running"):
        lock = SessionLock(core.home, session.id)
        with suppress(MuxdeskError):
            lock.acquire()
            try:
                if core.store.session(session.id).outcome == "running":
                    core.journal.update(session.id, outcome="failed", unread=not session.parent_id)
            finally:
                lock.release()


def recover(core: Core, session_id: str, stop: StopReason = "interrupted") -> None:
    """Call with the session's lock held: only then is a checkpoint known to be abandoned."""
    checkpoint = core.store.checkpointed(session_id)
    held = core.journal.holds(session_id)
    if checkpoint is None and not held:
        return
    # A reply that is held is the whole of the one in the checkpoint.
    if checkpoint and checkpoint.role == "assistant" and not held:
        core.journal.append(session_id, replace(checkpoint, stop=stop))
    close_calls(core, session_id, NOT_RUN, checkpoint.results if checkpoint else ())
    core.store.drop_checkpoint(session_id)
