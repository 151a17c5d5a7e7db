"""Masks a message once, as it is stored, so that every later request repeats it unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, assert_never

from muxdesk.base.secrets.masks import Secret, describe_masks, with_masks
from muxdesk.conversation.messages import Message, Notice, PartSecrets
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from muxdesk.conversation.requests import Request

if TYPE_CHECKING:
    from muxdesk.base.secrets.masker import Masker


def masked(message: Message, masker: "Masker") -> Message:
    """What the user wrote stays whole, with the places of its secrets. A log backs the rest."""
    if message.role == "assistant":
        return message
    if message.role == "user":
        return replace(message, secrets=secrets_in(message, masker))
    compaction = message.compaction
    return replace(
        message,
        parts=tuple(_rewritten(part, masker.mask) for part in message.parts),
        compaction=compaction
        and replace(compaction, references=masker.mask(compaction.references)),
    )


def as_sent(message: Message) -> Message:
    if message.secrets is None:
        return message
    pairs = zip(message.parts, message.secrets, strict=False)
    return replace(message, parts=tuple(_hidden(*pair) for pair in pairs), secrets=None)


def masking_notice(messages: Sequence[Message], masker: "Masker") -> Message | None:
    """From this notice on, the secrets that these messages were sent with are masked."""
    found = tuple((m.depth, secrets) for m in messages if (secrets := secrets_in(m, masker)))
    text = Text("Secrets in earlier messages are masked from here on.")
    notice = Notice("secrets_masked", secrets=found)
    return Message("notice", (text,), notice=notice) if found else None


def after_notice(messages: Sequence[Message], notice: Notice) -> list[Message]:
    by_depth = dict(notice.secrets or ())
    return [
        as_sent(replace(each, secrets=by_depth[each.depth])) if each.depth in by_depth else each
        for each in messages
    ]


def masked_request(request: Request, masker: "Masker") -> Request:
    """For a request that stands alone. A model's own words are no news to it."""
    messages = (
        message
        if message.role == "assistant"
        else replace(message, parts=tuple(_rewritten(part, masker.mask) for part in message.parts))
        for message in request.messages
    )
    return replace(request, system=masker.mask(request.system), messages=tuple(messages))


def masked_in(message: Message) -> tuple[str, ...]:
    """What was masked in a user's message, in words for them."""
    return describe_masks("".join(each.mask for part in message.secrets or () for each in part))


def secrets_in(message: Message, masker: "Masker") -> PartSecrets | None:
    found = tuple(tuple(masker.find(_text_of(part))) for part in message.parts)
    return found if any(found) else None


def _hidden(part: Part, secrets: Sequence[Secret]) -> Part:
    return _rewritten(part, lambda text: with_masks(text, secrets))


def _text_of(part: Part) -> str:
    match part:
        case Text() | Attachment():
            return part.text
        case ToolResult():
            return part.content
        case ToolCall():
            return part.arguments
        case Image() | Reasoning():
            return ""
        case _:
            assert_never(part)


def _rewritten(part: Part, change: Callable[[str], str]) -> Part:
    old = _text_of(part)
    if (new := change(old)) == old:
        return part
    if isinstance(part, ToolCall):
        return replace(part, arguments=new)
    # A PDF cannot be masked, so only its text goes.
    if isinstance(part, ToolResult):
        return replace(part, content=new, document=None)
    if isinstance(part, Attachment):
        return replace(part, text=new, pdf=None)
    return replace(part, text=new) if isinstance(part, Text) else part
