"""Masks the secrets that were stored before they were known, and says what a mask is."""

import asyncio
from collections.abc import Sequence
from itertools import takewhile

from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.history import in_context
from muxdesk.conversation.masking import app_texts, as_sent, masking_notice, secrets_in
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
        is_switch = last not in (None, self.turn.setup.facts.id)
        if not (is_switch or self._holds_secrets(history, masker)):
            return None
        context = in_context(history)
        holders = filter(None, (context.compaction, *context.shelvings, *context.messages))
        texts = [context.summary, *(text for each in holders for text in app_texts(each))]
        given = [each for each in context.messages if each.role != "assistant"]
        if is_switch or masking_notice(given, masker, texts):
            return masking_notice(context.messages, masker, texts)
        return None

    def _holds_secrets(self, history: Sequence[Message], masker: Masker) -> bool:
        """Searches a message only once, for as long as the masker knows the same values."""
        runtime = self.turn.runtime
        # No value is empty, so that key is free for the count of those that it remembers.
        known = {**masker.known, "": str(len(masker.memory))}
        if runtime.without_secrets[0] != known:
            runtime.without_secrets = known, set()
        _, clean = runtime.without_secrets
        for message in history:
            if message.id not in clean:
                in_parts = message.role != "assistant" and secrets_in(as_sent(message), masker)
                if in_parts or any(map(masker.find, app_texts(message))):
                    return True
                clean.add(message.id)
        return False

    async def before_request(self) -> None:
        unanswered = takewhile(lambda each: each.role != "assistant", reversed(self.turn.history))
        has_masks = any(
            message.secrets
            or (message.notice and message.notice.kind == "secrets_masked")
            or any(MASK.search(result.content) for result in message.results)
            for message in unanswered
        )
        if has_masks and "masks" not in self.turn.told():
            self.turn.tell("masks", _MEANING)
