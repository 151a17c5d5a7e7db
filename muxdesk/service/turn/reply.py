"""Streams one reply into the event stream, a crash checkpoint and at last the store."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace

from muxdesk.base.ids import new_id
from muxdesk.conversation import events
from muxdesk.conversation.caching import caching_of
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Part, Reasoning, ToolCall
from muxdesk.conversation.requests import PartDelta, Reply, Request, Retrying
from muxdesk.protocol.errors import StorageError
from muxdesk.service.recovery import NOT_RUN, close_calls
from muxdesk.service.runtime import Runtime
from muxdesk.tools.translation import real_name, translated_if_clear

_CHECKPOINT_SECS = 0.5


async def stream_reply(runtime: Runtime, request: Request, empty: Message | None = None) -> Message:
    core, session_id = runtime.core, runtime.session_id
    started = replace(empty or Message("assistant"), model=request.model, thinking=request.thinking)
    started = core.journal.next_message(session_id, started)
    core.store.checkpoint(session_id, started)
    core.events.emit(events.ReplyStarted(session_id, started))
    try:
        reply = await _receive(runtime, request)
    except asyncio.CancelledError:
        stopped = replace(runtime.live.reply or started, stop="stopped")
        core.journal.append_or_hold(session_id, stopped)
        close_calls(core, session_id, NOT_RUN)
        raise
    finished = replace(
        started,
        parts=stored_parts(reply, request),
        stop=reply.stop,
        usage=reply.usage,
        thinking=reply.thinking,
        warnings=_untold(reply.warnings, runtime, started.turn_id) or None,
    )
    history, facts = core.journal.history(session_id), core.facts(request.model)
    finished = replace(finished, caching=caching_of(finished, request, history, facts))
    return core.journal.append_or_hold(session_id, finished)


async def _receive(runtime: Runtime, request: Request) -> Reply:
    core, session_id = runtime.core, runtime.session_id
    offered = [tool.name for tool in request.tools]
    timer: asyncio.TimerHandle | None = None

    def checkpoint() -> None:
        nonlocal timer
        timer = None
        # Storing the finished reply reports a full disk; until then it can still be read.
        with suppress(StorageError):
            if runtime.live.reply is not None:
                core.store.checkpoint(session_id, runtime.live.reply)

    try:
        async with aclosing(core.stream(request, session_id, "main")) as stream:
            async for item in stream:
                match item:
                    case PartDelta():
                        part = item.part
                        if isinstance(part, ToolCall):
                            part = replace(part, name=real_name(part.name, offered))
                        core.events.emit(events.ReplyDelta(session_id, item.index, part))
                    case Retrying():
                        runtime.announce_retry(item)
                    case Reply():
                        return item
                timer = timer or asyncio.get_running_loop().call_later(_CHECKPOINT_SECS, checkpoint)
    finally:
        if timer is not None:
            timer.cancel()
    raise AssertionError("A stream ends with a Reply or raises")


def _untold(warnings: tuple[str, ...], runtime: Runtime, turn_id: str | None) -> tuple[str, ...]:
    """A server's quirk comes back at every step, and once in a turn is enough."""
    history = runtime.core.journal.history(runtime.session_id) if warnings else ()
    told = {each for m in history if m.turn_id == turn_id for each in m.warnings or ()}
    return tuple(each for each in warnings if each not in told)


def stored_parts(reply: Reply, request: Request) -> tuple[Part, ...]:
    parts: list[Part] = []
    call_ids = {""}
    for part in reply.parts:
        if isinstance(part, Reasoning):
            part = replace(part, model=request.model, fingerprint=request.fingerprint)
        elif isinstance(part, ToolCall):
            # Some local servers give every call of a reply the same id, or none.
            if part.id in call_ids:
                part = replace(part, id=new_id("call"))
            call_ids.add(part.id)
            part = translated_if_clear(part, [tool.name for tool in request.tools])
        parts.append(part)
    return tuple(parts)
