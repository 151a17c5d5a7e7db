"""Gets one reply, and mends the request if the provider refuses it."""

from muxdesk.conversation.events import ReplyDiscarded
from muxdesk.conversation.messages import Message
from muxdesk.providers.errors import ProviderError
from muxdesk.service.turn.fitting import WindowFitter
from muxdesk.service.turn.hooks import Turn
from muxdesk.service.turn.reply import stream_reply


async def get_reply(turn: Turn, window: WindowFitter) -> Message:
    """Overflow and rejected reasoning are each repaired, once."""
    request, size = await window.fitted_request()
    repairs = {"overflow", "reasoning_rejected"}
    while True:
        try:
            reply = await stream_reply(turn.runtime, request, turn.empty_reply())
        except ProviderError as error:
            if error.failure.kind not in repairs:
                raise
            repairs.remove(error.failure.kind)
            turn.core.store.drop_checkpoint(turn.session_id)
            turn.core.events.emit(ReplyDiscarded(turn.session_id))
            if error.failure.kind == "overflow":
                await window.shrink_after(error, size)
            else:
                text = "The provider rejected the earlier reasoning, so it is no longer sent."
                turn.core.journal.note(turn.session_id, "reasoning_dropped", text)
        else:
            turn.briefing.clear()
            window.learn_window(reply, size)
            return reply
        request, size = await window.request()
