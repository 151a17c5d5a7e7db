"""Derives a tool's schema from its typed arguments, and checks a call's arguments against it.

Small models quote numbers, send null for what they leave out, or forget a list's brackets. Such
slips have one meaning, so they are repaired. Anything else is refused with a message that lets
the model try again.
"""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.requests import ToolSpec
from muxdesk.conversation.shelves import SHELVED_ARGUMENT

# Ignoring another unknown argument, such as `env`, would change what the model asked for.
_REMARKS = {"description", "explanation", "reason"}
_EXPECTED = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
}
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_NOT_NEGATIVE = object()
_LARGEST = 10**15
_QUOTED_CHARS = 60

Count = Annotated[int, _NOT_NEGATIVE]
Seconds = Annotated[float, _NOT_NEGATIVE]


def schema_of(hint: Any) -> dict[str, Any]:
    """A string in `Annotated` is the description. A record's field with a default is optional."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        schema = schema_of(parts[0])
        for note in parts[1:]:
            schema |= {"minimum": 0} if note is _NOT_NEGATIVE else {"description": note}
        return schema
    if origin in (Union, UnionType):
        (only,) = (part for part in parts if part is not NoneType)
        return schema_of(only)
    if origin is Literal:
        return {"type": "string", "enum": list(parts)}
    if origin is Sequence:
        return {"type": "array", "items": schema_of(parts[0])}
    if hint in _TYPES:
        return {"type": _TYPES[hint]}
    if is_dataclass(hint):
        required = [each.name for each in fields(hint) if each.default is MISSING]
    elif is_typeddict(hint):
        required = list(hint.__annotations__)
    else:
        raise TypeError(f"A tool's argument cannot be a {hint}")
    hints = get_type_hints(hint, include_extras=True)
    schema = {"type": "object", "properties": {name: schema_of(hints[name]) for name in hints}}
    return schema | {"required": required} if required else schema


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        value = _load(text) if text.strip() else None
        if isinstance(value, str):
            value = _load(value)
    except (ValueError, RecursionError) as error:
        raise MuxdeskError(
            f"The call was not run: its arguments are cut off or not valid JSON ({error}). "
            "Send it again with one complete JSON object."
        ) from None
    if value is not None and not isinstance(value, dict):
        raise MuxdeskError(
            f"The call was not run: its arguments must be a JSON object, not {quote(value)}."
        )
    return value or {}


def validate_arguments(
    arguments: Mapping[str, Any], spec: ToolSpec, unlisted: Collection[str] = ()
) -> dict[str, Any]:
    properties: Mapping[str, Any] = spec.parameters.get("properties", {})
    required = spec.parameters.get("required", ())
    valid, problems = {}, []
    for name, value in arguments.items():
        schema = properties.get(name)
        if value is None or (value == "" and (schema or {}).get("type") != "string"):
            continue
        if schema is not None:
            try:
                valid[name] = _convert(value, schema, name)
            except ValueError as error:
                problems.append(f"`{name}` must be {error}, not {quote(value)}.")
        elif properties and name not in _REMARKS:
            problems.append(f"There is no argument {quote(name)}.")
    missing = [name for name in required if name not in valid and arguments.get(name) in (None, "")]
    problems = [*(f"`{name}` is required." for name in missing), *problems]
    if problems:
        listed = (name for name in properties if name not in unlisted)
        usage = ", ".join(name if name in required else f"{name}?" for name in listed)
        raise MuxdeskError(
            f"The call was not run. {' '.join(problems[:5])} Usage: {spec.name}({usage})"
        )
    return valid


def quote(value: Any) -> str:
    """A model's value, short enough for an error message."""
    text = json.dumps(value)
    return text if len(text) <= _QUOTED_CHARS else f"{text[:_QUOTED_CHARS]}…"


def _load(text: str) -> Any:
    # Not strict: a raw line break inside a string can only mean a line break.
    return json.loads(text, strict=False)


def _convert(value: Any, schema: Mapping[str, Any], name: str) -> Any:
    kind = schema.get("type")
    if kind not in _EXPECTED:
        return value
    if kind != "string" and isinstance(value, str):
        value = _unquote(value, kind)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        try:
            return [_convert(item, schema.get("items", {}), name) for item in items]
        except ValueError as error:
            raise ValueError(f"a list in which each item is {error}") from None
    if kind == "string" and is_number and name.endswith(("_id", "_ids")):
        return str(value)
    if isinstance(value, str) and SHELVED_ARGUMENT.search(value):
        raise ValueError("written out to its end, without a [Shelved: …] stub")
    if (choices := schema.get("enum")) and value not in choices:
        raise ValueError(" or ".join(map(json.dumps, choices)))
    if (kind, type(value)) in (("string", str), ("boolean", bool)):
        return value
    if kind in ("integer", "number") and is_number and abs(value) < _LARGEST:
        if value < schema.get("minimum", -math.inf):
            raise ValueError(f"at least {schema['minimum']}")
        if kind == "number" or value == int(value):
            return value if kind == "number" else int(value)
    raise ValueError(_EXPECTED[kind])


def _unquote(text: str, kind: str) -> Any:
    if kind == "array" and not text.lstrip().startswith("["):
        return text
    try:
        return _load(text.lower() if kind == "boolean" else text)
    except (ValueError, RecursionError):
        return text
