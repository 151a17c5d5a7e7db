"""Makes single values acceptable to every provider. Each fix is deterministic."""

import hashlib
import json
import re
from typing import Any

from muxdesk.conversation.parts import ToolCall

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def well_formed(text: str) -> str:
    """Joins surrogate pairs that a stream split and replaces lone ones, which UTF-8 lacks."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def portable_call_id(call_id: str, taken: set[str]) -> str:
    """The id if it is valid everywhere and still free, else a hash: cutting it could collide."""
    while call_id in taken or not _PORTABLE_ID.fullmatch(call_id):
        digest = hashlib.sha256(f"{len(taken)}:{call_id}".encode(errors="replace")).hexdigest()
        call_id = f"call_{digest[:24]}"
    taken.add(call_id)
    return call_id


def portable_tool_name(name: str) -> str:
    """Models invent names, and providers check them even in past calls."""
    return _NOT_IN_NAMES.sub("_", name)[:64] or "unknown"


def object_arguments(arguments: str) -> str:
    """The arguments if they are a JSON object, else `{}`: a cut-off call must still replay."""
    try:
        parsed = json.loads(arguments)
        literal = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError):
        return "{}"
    if not isinstance(parsed, dict):
        return "{}"
    repaired = well_formed(literal)
    return well_formed(arguments) if repaired == literal else repaired


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Empty if they are no JSON object."""
    arguments: dict[str, Any] = json.loads(object_arguments(call.arguments))
    return arguments


def clip_middle(text: str, max_chars: int) -> str:
    marker = "\n[… cut …]\n"
    if len(text) <= max_chars:
        return text
    half = (max_chars - len(marker)) // 2
    return text[:half] + marker + text[-half:] if half > 0 else text[:max_chars]
