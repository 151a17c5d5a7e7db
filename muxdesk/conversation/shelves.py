"""Shelving as it is stored: stubs that stand in for old results and long arguments."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Part, ToolCall, ToolResult

# How a shortened argument ends. A model that copies it would write a stub into a file.
SHELVED_ARGUMENT = re.compile(r"\[Shelved: [^\n]*search_history\(entry=\d+\)[^\n]*\]\Z")


def shelved(messages: Sequence[Message], batches: Iterable[Message]) -> Sequence[Message]:
    """The messages with the stubs of these batches in place."""
    stubs: dict[str, dict[int, str]] = {}
    for batch in batches:
        for stub in batch.shelving.stubs if batch.shelving else ():
            stubs.setdefault(stub.message_id, {})[stub.part] = stub.text
    if not stubs:
        return messages
    return [_with_stubs(each, stubs[each.id]) if each.id in stubs else each for each in messages]


def _with_stubs(message: Message, stubs: dict[int, str]) -> Message:
    parts = (_stubbed(part, stubs.get(at)) for at, part in enumerate(message.parts))
    return replace(message, parts=tuple(parts))


def _stubbed(part: Part, text: str | None) -> Part:
    if text is not None and isinstance(part, ToolCall):
        return replace(part, arguments=text)
    if text is not None and isinstance(part, ToolResult):
        return replace(part, content=text, images=(), document=None)
    return part
