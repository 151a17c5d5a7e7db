"""Keeps from a new model what an earlier one was sent unmasked, and says what a mask is."""

import asyncio
from itertools import takewhile

from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.history import in_context
from muxdesk.conversation.masking import masking_notice
from muxdesk.service.turn.hooks import TurnHook

# Otherwise a model takes the mask for what the file says, and sets out to repair it.
_MEANING = (
    "[masked:…] stands for a secret that you are not shown; the file or variable has the real "
    "value. file_edit and file_write put it back within the same file. Commands cannot use a mask."
)


class MaskSecrets(TurnHook):
    async def start(self) -> None:
        """At a switch no cached prefix is at stake, so what was sent may change."""
        turn = self.turn
        last = next(
            (m.model for m in reversed(turn.history) if m.role == "assistant" and m.model), None
        )
        if last not in (None, turn.setup.facts.id):
            messages, masker = in_context(turn.history).messages, turn.core.masker()
            if notice := await asyncio.to_thread(masking_notice, messages, masker):
                turn.core.journal.append(turn.session_id, notice)

    async def before_request(self) -> None:
        unanswered = takewhile(lambda each: each.role != "assistant", reversed(self.turn.history))
        has_masks = any(
            message.secrets
            or (message.notice and message.notice.secrets)
            or any(MASK.search(result.content) for result in message.results)
            for message in unanswered
        )
        if has_masks and "masks" not in self.turn.told():
            self.turn.tell("masks", _MEANING)
