"""The messages between a client and the service, each as one line of JSON.

A value that JSON lacks is an object whose "$" names its type. Only types from `protocol` and
`conversation` can be named, so reading a message runs no other code.
"""

import base64
import dataclasses
import importlib
import json
from collections.abc import Callable, Mapping
from datetime import date
from enum import Enum
from functools import cache
from pathlib import Path, PosixPath
from typing import Any, Literal

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record

Ability = Literal["questions", "browser"]
# The one call that the server answers itself: go on after this client has left.
KEEP_WORKING = "keep_working"
# A message holds the places of its secrets, whose type is below it.
_HOMES = ("muxdesk.protocol.", "muxdesk.conversation.", "muxdesk.base.secrets.masks")
_PLAIN_ERROR = "base.errors.MuxdeskError"


@record
class Hello:
    """The first message each way. It and `Refused` never change, so that any version reads them."""

    version: str
    abilities: tuple[str, ...] = ()


@record
class Refused:
    """In place of the service's `Hello`."""

    reason: str


@record
class InBackground:
    """What a service in the background says to whoever connects. It never changes either."""

    version: str
    process_id: int


@record
class Call:
    id: int
    # Such as "sessions.page".
    name: str
    arguments: tuple[Any, ...]
    named: Mapping[str, Any]


@record
class Reporter:
    """Stands for an argument that is a function. Each use of it comes back as `Progress`."""

    # For a coroutine function: the service waits for a `Reply` to each use, under the call's id.
    is_awaited: bool = False


@record
class Cancel:
    id: int


@record
class Progress:
    id: int
    arguments: tuple[Any, ...]


@record
class Reply:
    id: int
    result: Any = None
    error: MuxdeskError | None = None


@record
class PageRequested:
    """For a client with a browser."""

    url: str


# For each type: how it becomes JSON, and how it comes back.
_BUILT_IN: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    dict: (lambda value: list(map(list, value.items())), dict),
    bytes: (lambda value: base64.b64encode(value).decode(), base64.b64decode),
    PosixPath: (str, Path),
    date: (date.isoformat, date.fromisoformat),
}
_READERS = {kind.__name__: read for kind, (_, read) in _BUILT_IN.items()}
_SCALARS = frozenset((type(None), bool, int, float, str))


def encode(message: object) -> bytes:
    """Raises TypeError for a value that cannot cross."""
    return json.dumps(_plain(message), separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> Any:
    """Raises ValueError for anything that `encode` could not have written."""
    try:
        return json.loads(line, object_hook=_revive)
    except (TypeError, LookupError, AttributeError, ImportError, RecursionError) as error:
        raise ValueError(f"not a message: {error}") from error


def crosses(kind: type) -> bool:
    """Whether values of this class can be sent, provided that what they hold can."""
    if kind in (*_SCALARS, *_BUILT_IN, list, Path, MuxdeskError):
        return True
    is_data = _field_names(kind) is not None or issubclass(kind, MuxdeskError | Enum)
    return is_data and kind.__module__.startswith(_HOMES)


def _plain(value: Any) -> Any:
    kind: type = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return value if _SCALARS.issuperset(map(type, value)) else list(map(_plain, value))
    if (names := _field_names(kind)) is not None:
        return {"$": _tag(kind), **{name: _plain(getattr(value, name)) for name in names}}
    if isinstance(value, Mapping):
        if all(type(key) is str and key != "$" for key in value):
            return {key: _plain(item) for key, item in value.items()}
        kind = dict
    if kind in _BUILT_IN:
        return {"$": kind.__name__, "value": _plain(_BUILT_IN[kind][0](value))}
    if isinstance(value, MuxdeskError):
        tag = _tag(next(filter(crosses, kind.__mro__)))
        details = {} if tag == _PLAIN_ERROR else vars(value)
        return {"$": tag, "text": str(value), "details": _plain(details)}
    # What is left is an enum, or has no tag.
    return {"$": _tag(kind), "value": _plain(value.value)}


def _revive(plain: dict[str, Any]) -> Any:
    if (tag := plain.pop("$", None)) is None:
        return plain
    if tag in _READERS:
        return _READERS[tag](plain["value"])
    kind = _class_for(tag)
    if issubclass(kind, MuxdeskError):
        # Each kind of error has its own arguments, from which it words its text.
        error = kind.__new__(kind, plain["text"])
        vars(error).update(plain["details"])
        return error
    return kind(**plain)


@cache
def _field_names(kind: type) -> tuple[str, ...] | None:
    if dataclasses.is_dataclass(kind):
        return tuple(each.name for each in dataclasses.fields(kind) if each.init)
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None


@cache
def _tag(kind: type) -> str:
    if not crosses(kind):
        raise TypeError(f"{kind.__module__}.{kind.__name__} is not a type of the protocol")
    return f"{kind.__module__}.{kind.__name__}".removeprefix("muxdesk.")


@cache
def _class_for(tag: str) -> type:
    if tag == _PLAIN_ERROR:
        return MuxdeskError
    module, _, name = f"muxdesk.{tag}".rpartition(".")
    kind = getattr(importlib.import_module(module), name) if module.startswith(_HOMES) else None
    if not isinstance(kind, type) or _tag(kind) != tag:
        raise TypeError(f"{tag} is not a type of the protocol")
    return kind
