"""Tells the model what a mask is, when it meets its first."""

from itertools import takewhile

from muxdesk.base.secrets.masks import MASK
from muxdesk.service.turn.hooks import TurnHook

# Otherwise a model takes the mask for what the file says, and sets out to repair it.
_MEANING = (
    "[masked:…] stands for a secret that you are not shown; the file or variable has the real "
    "value. file_edit and file_write put it back within the same file. Commands cannot use a mask."
)


class ExplainMasks(TurnHook):
    async def before_request(self) -> None:
        unanswered = takewhile(lambda each: each.role != "assistant", reversed(self.turn.history))
        has_masks = any(
            message.secrets or any(MASK.search(result.content) for result in message.results)
            for message in unanswered
        )
        if has_masks and "masks" not in self.turn.told():
            self.turn.tell("masks", _MEANING)
