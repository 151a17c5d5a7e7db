"""The frozen data as plain JSON values, and back with validation."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeVar, Union, cast, get_args, get_origin

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")


def to_plain(value: object) -> Any:
    """Fields that default to None and hold None are left out."""
    if value is None or isinstance(value, str | int | float):
        return value
    if (fields := _fields_of(cast(type, type(value)))) is not None:
        return {
            field.name: to_plain(item)
            for field in fields
            if (item := getattr(value, field.name)) is not None or field.default is not None
        }
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    return value


def from_plain(kind: type[T], plain: object) -> T:
    """Raises ValueError, naming the field, when `plain` is not a `kind`."""
    return cast(T, _adapter(cast(type, kind)).validate_python(plain))


def trusted_fields(kind: Any, plain: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that make a `kind` again, unchecked. The launch cannot wait for pydantic."""
    known = (each for each in dataclasses.fields(kind) if each.name in plain)
    return {each.name: _typed(each.type, plain[each.name]) for each in known}


def _typed(hint: Any, plain: Any) -> Any:
    """Turns JSON's lists and objects back into the tuples, records and mappings of `hint`."""
    if hint is Any or not isinstance(plain, list | dict):
        return plain
    if get_origin(hint) in (Union, UnionType):
        hint = _member_for(get_args(hint), plain)
    inner = get_args(hint)
    if isinstance(plain, list):
        hints = inner[:1] * len(plain) if Ellipsis in inner else inner
        return tuple(map(_typed, hints, plain))
    if inner:
        return {key: _typed(inner[1], value) for key, value in plain.items()}
    return hint(**trusted_fields(hint, plain))


def _member_for(members: tuple[Any, ...], plain: Any) -> Any:
    """Parts are told apart by their `kind`. Any other union is of one type and None."""
    for member in filter(dataclasses.is_dataclass, members):
        tag = member.__dataclass_fields__.get("kind")
        if tag is not None and tag.default == plain["kind"]:
            return member
    return members[0]


@cache
def _fields_of(kind: type) -> "tuple[dataclasses.Field[Any], ...] | None":
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else None


@cache
def _adapter(kind: type) -> "TypeAdapter[Any]":
    # Importing pydantic takes longer than painting the window, so it waits until first use.
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
