"""Masks a message once, as it is stored, so that every later request repeats it unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, assert_never

from muxdesk.base.secrets.masks import Secret, describe_masks, with_masks
from muxdesk.conversation.messages import Message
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
        found = tuple(tuple(masker.find(_text_of(part))) for part in message.parts)
        return replace(message, secrets=found if any(found) else None)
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


def _hidden(part: Part, secrets: Sequence[Secret]) -> Part:
    return _rewritten(part, lambda text: with_masks(text, secrets))


def _text_of(part: Part) -> str:
    match part:
        case Text() | Attachment():
            return part.text
        case ToolResult():
            return part.content
        case Image() | Reasoning() | ToolCall():
            return ""
        case _:
            assert_never(part)


def _rewritten(part: Part, change: Callable[[str], str]) -> Part:
    old = _text_of(part)
    if (new := change(old)) == old:
        return part
    # A PDF cannot be masked, so only its text goes.
    if isinstance(part, ToolResult):
        return replace(part, content=new, document=None)
    if isinstance(part, Attachment):
        return replace(part, text=new, pdf=None)
    return replace(part, text=new) if isinstance(part, Text) else part
