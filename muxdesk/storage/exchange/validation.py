"""Checks that what an import holds is something that muxdesk itself could have written.

Everything here raises ValueError with a sentence for the user.
"""

import base64
import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar, get_args

from muxdesk.base.ids import is_id
from muxdesk.conversation.codec import from_plain
from muxdesk.conversation.messages import Message
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import Image, Part, ToolResult, pdfs_in

T = TypeVar("T")
_MAX_NESTING = 32
_MAX_NUMBER = 2**53
# The start of the year 3000. Dates far beyond it cannot be shown.
_MAX_TIME = 32_503_680_000
_PARTS_BY_KIND = {
    field.default: part
    for part in get_args(Part)
    for field in dataclasses.fields(part)
    if field.name == "kind"
}
_KINDS_BY_ROLE = {
    "user": {"text", "image", "attachment"},
    "assistant": {"text", "reasoning", "tool_call"},
    "tool": {"tool_result"},
    "compaction": {"text"},
    "notice": {"text", "tool_call"},
}


def typed(kind: type[T], plain: Any, what: str) -> T:
    from pydantic import ValidationError

    if not isinstance(plain, dict):
        raise ValueError(f"{what} must be a JSON object.")
    _check_plain(plain, what, _MAX_NESTING)
    try:
        return from_plain(kind, plain)
    except ValidationError as error:
        # pydantic's own text runs to many lines, and quotes the input.
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ValueError(f"{what} has a bad {where or 'value'}: {first['msg']}.") from None


def check_id(text: object, what: str) -> None:
    if not isinstance(text, str) or not is_id(text):
        raise ValueError(
            f"{what} has the id {ascii(text)[:70]}. An id is at most 64 letters, digits, _ and -."
        )


def check_time(seconds: float, what: str) -> None:
    if not 0 <= seconds < _MAX_TIME:
        raise ValueError(f"{what} has the time {seconds:g}, which is not in seconds since 1970.")


def checked_message(plain: Any, what: str) -> Message:
    if isinstance(plain, dict):
        check_id(plain.get("id"), what)
        if isinstance(parts := plain.get("parts"), list):
            # One by one, so that an error names the field and not every kind that the part is not.
            plain = {**plain, "parts": [_checked_part(part, what) for part in parts]}
    message = typed(Message, plain, what)
    check_time(message.created_at, what)
    if strays := {part.kind for part in message.parts} - _KINDS_BY_ROLE[message.role]:
        raise ValueError(f"{what} has the role {message.role}, which cannot hold {min(strays)}.")
    if message.role == "tool" and len(message.parts) != 1:
        raise ValueError(f"{what} must hold exactly one tool result.")
    for role, detail in (("compaction", message.compaction), ("notice", message.notice)):
        if (message.role == role) != (detail is not None):
            raise ValueError(f"{what} must have a {role} member only if that is its role.")
    return message


def parents_first(messages: Sequence[Message]) -> list[Message]:
    """In their own order where that allows it, and with depths that follow from the parents."""
    placed: dict[str, Message] = {}
    waiting: dict[str, list[Message]] = {}
    for arrived in messages:
        if arrived.parent_id is not None and arrived.parent_id not in placed:
            waiting.setdefault(arrived.parent_id, []).append(arrived)
            continue
        ready = [arrived]
        while ready:
            message = ready.pop()
            if message.id in placed:
                raise ValueError(f"Two messages have the id {message.id}.")
            depth = 0 if message.parent_id is None else placed[message.parent_id].depth + 1
            placed[message.id] = dataclasses.replace(message, depth=depth)
            ready += reversed(waiting.pop(message.id, []))
    for orphans in waiting.values():
        raise ValueError(f"The parent of message {orphans[0].id} is missing or descends from it.")
    for message in placed.values():
        kept_id = message.compaction and message.compaction.first_kept_id
        if kept_id and (kept_id not in placed or placed[kept_id].depth >= message.depth):
            raise ValueError(f"Compaction {message.id} keeps a message that is not before it.")
    return list(placed.values())


def _checked_part(plain: Any, what: str) -> Part:
    kind = plain.get("kind") if isinstance(plain, dict) else None
    if not isinstance(kind, str) or kind not in _PARTS_BY_KIND:
        raise ValueError(f"{what} has a part of no known kind: {ascii(kind)[:40]}.")
    part: Part = typed(_PARTS_BY_KIND[kind], plain, f"{what}'s {kind}")
    if isinstance(part, Image):
        _check_base64(part.data, f"{what} has an image")
    for pdf in pdfs_in([part]):
        _check_base64(pdf.data, f"{what} has a PDF")
        for scan in pdf.scans:
            _check_base64(scan.data, f"{what} has an image")
    if isinstance(part, ToolResult):
        if part.log_id is not None:
            check_id(part.log_id, f"{what}'s log")
        for image in part.images:
            _check_base64(image.data, f"{what} has an image")
        for output in part.outputs:
            _check_filtering(output, what)
    return part


def _check_base64(data: str, what: str) -> None:
    try:
        base64.b64decode(data, validate=True)
    except ValueError:
        raise ValueError(f"{what} that is not Base64.") from None


def _check_filtering(output: Filtering, what: str) -> None:
    check_id(output.log_id, f"{what}'s log")
    if not all(1 <= first <= last for first, last in output.kept):
        raise ValueError(f"{what} keeps a range of lines that does not exist.")


def _check_plain(value: object, what: str, levels_left: int) -> None:
    if isinstance(value, dict | list):
        if not levels_left:
            raise ValueError(f"{what} is nested more than {_MAX_NESTING} levels deep.")
        for item in value.values() if isinstance(value, dict) else value:
            _check_plain(item, what, levels_left - 1)
    elif isinstance(value, int | float) and abs(value) > _MAX_NUMBER:
        raise ValueError(f"{what} holds a number that is too large.")
