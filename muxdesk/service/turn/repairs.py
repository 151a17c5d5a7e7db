"""Gets one reply, and mends the request if the provider refuses it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from muxdesk.conversation.events import ReplyDiscarded
from muxdesk.conversation.messages import Message
from muxdesk.conversation.requests import Retrying
from muxdesk.providers.errors import ProviderError
from muxdesk.service.turn.fitting import WindowFitter
from muxdesk.service.turn.hooks import Turn
from muxdesk.service.turn.reply import stream_reply

_GO_ON = "Your last reply was empty. Continue, or say that you are done and what the outcome is."
_LOST_CALL_ATTEMPTS = 3


async def get_reply(turn: Turn, window: WindowFitter) -> Message:
    """These repairs change the chat, and most are made once. The gateway makes all others."""
    request, size = await window.fitted_request()
    repairs = {"overflow", "reasoning_rejected"}
    if any(message.results for message in _in_this_turn(turn)):
        repairs.add("empty")
    attempt = 1
    while True:
        try:
            reply = await stream_reply(turn.runtime, request, turn.empty_reply())
        except ProviderError as error:
            kind = error.failure.kind
            is_lost = error.cause == "lost_call" and attempt < _LOST_CALL_ATTEMPTS
            if kind not in repairs and not is_lost:
                raise
            if not is_lost:
                repairs.remove(kind)
            turn.core.store.drop_checkpoint(turn.session_id)
            turn.core.events.emit(ReplyDiscarded(turn.session_id))
            if is_lost:
                failure = replace(error.failure, message=f"The reply {error.said}.")
                turn.runtime.announce_retry(Retrying(failure, attempt, _LOST_CALL_ATTEMPTS, 0))
                turn.tell("lost_call", _about_a_lost_call(error, turn, is_repeat=attempt > 1))
                attempt += 1
            elif kind == "overflow":
                await window.shrink_after(error, size)
            elif kind == "reasoning_rejected":
                text = "The provider rejected the earlier reasoning, so it is no longer sent."
                turn.core.journal.note(turn.session_id, "reasoning_dropped", text)
            elif any(
                each.role == "assistant" and each.text.strip() for each in _in_this_turn(turn)
            ):
                return _end_in_silence(turn, request.model)
            else:
                turn.tell("empty_reply", _GO_ON)
        else:
            turn.briefing.clear()
            await window.learn_window(reply, size)
            return reply
        request, size = await window.request()


def _about_a_lost_call(error: ProviderError, turn: Turn, *, is_repeat: bool) -> str:
    said = f"Your last reply was discarded{' too' * is_repeat}: it {error.said}."
    if not turn.setup.tools:
        return f"{said} This chat has no tools, so answer in words."
    return (
        f"{said} Make the call again as a real function call, with one JSON object as its "
        "arguments and no markup for it in your text. "
        f"The tools are: {', '.join(tool.name for tool in turn.setup.tools[:40])}."
    )


def _in_this_turn(turn: Turn) -> Iterator[Message]:
    """Newest first."""
    return takewhile(lambda message: not message.starts_turn, reversed(turn.history))


def _end_in_silence(turn: Turn, model: str) -> Message:
    warning = "The model ended its turn without a closing message."
    silent = replace(turn.empty_reply(), model=model, stop="end", warnings=(warning,))
    return turn.core.journal.append(turn.session_id, silent)
