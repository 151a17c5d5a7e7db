"""Masks a message once, as it is stored, so that every later request repeats it unchanged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar, assert_never

from muxdesk.base.secrets.masks import Secret, describe_masks, with_masks
from muxdesk.conversation.messages import Message, Notice, PartSecrets, Remark, Stub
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

_T = TypeVar("_T", Remark, Stub)


def masked(message: Message, masker: "Masker") -> Message:
    """What the user wrote stays whole, with the places of its secrets. A log backs the rest."""
    if message.role == "assistant":
        return message
    if message.role == "user":
        for file in (part for part in message.parts if isinstance(part, Attachment)):
            masker.recognise(file.name, file.text)
        return replace(message, secrets=secrets_in(message, masker))
    parts = tuple(_rewritten(part, masker.mask) for part in message.parts)
    return with_app_texts(replace(message, parts=parts), masker.mask)


def as_sent(message: Message) -> Message:
    if message.secrets is None:
        return message
    pairs = zip(message.parts, message.secrets, strict=False)
    return replace(message, parts=tuple(_hidden(*pair) for pair in pairs), secrets=None)


def hidden_values(message: Message) -> Iterator[tuple[str, str]]:
    """What `as_sent` hides, each with its mask."""
    for part, secrets in zip(message.parts, message.secrets or (), strict=False):
        yield from ((_text_of(part)[each.start : each.end], each.mask) for each in secrets)


def masking_notice(
    messages: Sequence[Message], masker: "Masker", texts: Iterable[str] = ()
) -> Message | None:
    """From this notice on, the secrets in these messages and in the app's own texts are masked."""
    found = tuple((m.depth, secrets) for m in messages if (secrets := secrets_in(m, masker)))
    in_texts = {_digest(text): tuple(each) for text in texts if (each := masker.find(text))}
    text = Text("Secrets in earlier messages are masked from here on.")
    notice = Notice("secrets_masked", secrets=found, text_secrets=tuple(in_texts.items()) or None)
    return Message("notice", (text,), notice=notice) if found or in_texts else None


def after_notice(messages: Sequence[Message], notice: Notice) -> list[Message]:
    by_depth = dict(notice.secrets or ())
    return [
        as_sent(replace(each, secrets=by_depth[each.depth])) if each.depth in by_depth else each
        for each in messages
    ]


def text_after_notice(text: str, notice: Notice) -> str:
    return with_masks(text, dict(notice.text_secrets or ()).get(_digest(text), ()))


def app_texts(message: Message) -> list[str]:
    """What a message gives a model beside its parts."""
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    with_app_texts(message, note)
    return texts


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


def with_app_texts(message: Message, change: Callable[[str], str]) -> Message:
    def changed(items: tuple[_T, ...]) -> tuple[_T, ...]:
        return tuple(replace(each, text=change(each.text)) for each in items)

    if compaction := message.compaction:
        skills = compaction.skills and changed(compaction.skills)
        compaction = replace(compaction, references=change(compaction.references), skills=skills)
        message = replace(message, compaction=compaction)
    if shelving := message.shelving:
        message = replace(message, shelving=replace(shelving, stubs=changed(shelving.stubs)))
    return replace(message, briefing=changed(message.briefing)) if message.briefing else message


def _digest(text: str) -> str:
    from hashlib import sha256

    return sha256(text.encode(errors="replace")).hexdigest()[:16]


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
