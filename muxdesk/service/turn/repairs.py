"""Gets one reply, and mends the request if the provider refuses it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from muxdesk.conversation.events import ReplyDiscarded
from muxdesk.conversation.messages import Message
from muxdesk.providers.errors import ProviderError
from muxdesk.service.turn.fitting import WindowFitter
from muxdesk.service.turn.hooks import Turn
from muxdesk.service.turn.reply import stream_reply

_GO_ON = "Your last reply was empty. Continue, or say that you are done and what the outcome is."


async def get_reply(turn: Turn, window: WindowFitter) -> Message:
    """These repairs change the chat, and each is made once. The gateway makes all others."""
    request, size = await window.fitted_request()
    repairs = {"overflow", "reasoning_rejected"}
    if any(message.results for message in _in_this_turn(turn)):
        repairs.add("empty")
    while True:
        try:
            reply = await stream_reply(turn.runtime, request, turn.empty_reply())
        except ProviderError as error:
            kind = error.failure.kind
            if kind not in repairs:
                raise
            repairs.remove(kind)
            turn.core.store.drop_checkpoint(turn.session_id)
            turn.core.events.emit(ReplyDiscarded(turn.session_id))
            if kind == "overflow":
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
            window.learn_window(reply, size)
            return reply
        request, size = await window.request()


def _in_this_turn(turn: Turn) -> Iterator[Message]:
    """Newest first."""
    return takewhile(lambda message: not message.starts_turn, reversed(turn.history))


def _end_in_silence(turn: Turn, model: str) -> Message:
    warning = "The model ended its turn without a closing message."
    silent = replace(turn.empty_reply(), model=model, stop="end", warnings=(warning,))
    return turn.core.journal.append(turn.session_id, silent)
