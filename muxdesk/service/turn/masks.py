"""Masks the secrets that were stored before they were known, and says what a mask is."""

import asyncio
from collections.abc import Sequence
from itertools import takewhile

from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.history import in_context
from muxdesk.conversation.masking import as_sent, masking_notice, secrets_in
from muxdesk.conversation.messages import Message
from muxdesk.service.turn.hooks import TurnHook

# Otherwise a model takes the mask for what the file says, and sets out to repair it.
_MEANING = (
    "[masked:…] stands for a secret that you are not shown; the file or variable has the real "
    "value. file_edit and file_write put it back within the same file. Commands cannot use a mask."
)


class MaskSecrets(TurnHook):
    async def start(self) -> None:
        turn, masker = self.turn, self.turn.core.masker()
        if masker.enabled and (
            notice := await asyncio.to_thread(self._notice, turn.history, masker)
        ):
            turn.core.journal.append(turn.session_id, notice)

    def _notice(self, history: Sequence[Message], masker: Masker) -> Message | None:
        """A token that the model made up for a test is not worth the cache, until a switch."""
        last = next((m.model for m in reversed(history) if m.role == "assistant" and m.model), None)
        if last not in (None, self.turn.setup.facts.id):
            return masking_notice(in_context(history).messages, masker)
        if not self._holds_secrets(history, masker):
            return None
        messages = in_context(history).messages
        is_news = any(secrets_in(each, masker) for each in messages if each.role != "assistant")
        return masking_notice(messages, masker) if is_news else None

    def _holds_secrets(self, history: Sequence[Message], masker: Masker) -> bool:
        """Searches a message only once, for as long as the known values stay the same."""
        runtime = self.turn.runtime
        if runtime.without_secrets[0] != masker.known:
            runtime.without_secrets = masker.known, set()
        _, clean = runtime.without_secrets
        for message in history:
            if message.role != "assistant" and message.id not in clean:
                if secrets_in(as_sent(message), masker):
                    return True
                clean.add(message.id)
        return False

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
