"""What keys exist and what each may hold, as read off the declarations."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any, Literal, Union, get_args, get_origin

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.protocol.settings.declaring import Experiment, Row
from muxdesk.protocol.settings.tables import Settings

KeyPath = tuple[str, ...]
Kind = Literal["switch", "integer", "number", "text", "choice", "list", "map", "table"]
_SCALARS: Mapping[object, Kind] = {bool: "switch", int: "integer", float: "number", str: "text"}
_SEGMENT = re.compile(r'\s*"([^"]*)"\s*|([^.]+)')


@record
class Shape:
    """What one key holds. A table has fixed `fields`; a list or a map has any number of `item`s."""

    kind: Kind
    about: str = ""
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    item: "Shape | None" = None
    fields: Mapping[str, "Shape"] = dataclasses.field(default_factory=dict)
    # The dataclass that a table becomes.
    build: Any = None
    row: Row = dataclasses.field(default_factory=Row)
    experiment: Experiment | None = None
    guarded: bool = False

    @property
    def allowed(self) -> str:
        """Completes "It must be …"."""
        if self.kind == "choice":
            *first, last = (choice or "empty" for choice in self.choices)
            return f"{', '.join(first)} or {last}"
        words = {
            "switch": "true or false",
            "integer": "a whole number",
            "number": "a number",
            "text": "text",
            "list": "a list",
        }.get(self.kind, "a table")
        return words if self.low is None else f"{words} from {self.low} to {self.high}"


@record
class SettingInfo:
    key: str
    default: Any
    shape: Shape
    # The shape's own, with its place filled in from its table or its switch.
    row: Row

    @property
    def help(self) -> str:
        """For readers who do not see the row."""
        stands_for = self.row.empty and (self.shape.kind == "choice" or self.key.endswith("model"))
        empty = f" Empty: {self.row.empty[0].lower()}{self.row.empty[1:]}." if stands_for else ""
        return f"{self.row.title}. {self.shape.about}{empty}"


@cache
def describe_settings() -> Sequence[SettingInfo]:
    """Every plain setting in the order of its declaration. Providers, MCP and rules are not."""
    found = {each.key: each for each in _describe(root_shape(), Settings(), "")}
    return [
        dataclasses.replace(each, row=dataclasses.replace(each.row, page=switch.row.page))
        if (switch := found.get(each.row.under))
        else each
        for each in found.values()
    ]


def value_of(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


def describe(key: str) -> SettingInfo:
    return next(each for each in describe_settings() if each.key == key)


@cache
def root_shape() -> Shape:
    return _shape_of(Settings)


def field_name(written: str) -> str:
    """People vary case, spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", written.strip().lower())


def entry_name(table: KeyPath, written: str) -> str:
    """A name of the user's choosing. Only providers' and agents' names ignore case."""
    return written.strip().lower() if table in (("providers",), ("agents",)) else written.strip()


def resolve(key: str) -> tuple[KeyPath, Shape]:
    """A name with dots in it may be quoted, as in TOML, and need not be where that is clear."""
    segments = [quoted or bare for quoted, bare in _SEGMENT.findall(key.strip())]
    path: KeyPath = ()
    shape = root_shape()
    while segments:
        if shape.kind == "map" and shape.item:
            fields = shape.item.fields
            ends = (at for at in range(1, len(segments)) if field_name(segments[at]) in fields)
            end = next(ends, len(segments))
            path = (*path, entry_name(path, ".".join(segments[:end])))
            shape, segments = shape.item, segments[end:]
        elif (name := field_name(segments.pop(0))) in shape.fields:
            path, shape = (*path, name), shape.fields[name]
        else:
            path = ()
            break
    if not path or not all(path):
        similar = closest(field_name(key), [info.key for info in describe_settings()])
        hint = f"Did you mean {similar}?" if similar else "`muxdesk config` lists them."
        raise MuxdeskError(f"There is no setting {key!r}. {hint}")
    return path, shape


def is_guarded(path: KeyPath) -> bool:
    """Whether this key is guarded, lies within one that is, or holds one."""
    shape = root_shape()
    for name in path:
        if not shape.guarded:
            shape = shape.item or shape.fields[name]
    return shape.guarded or any(each.guarded for each in shape.fields.values())


def show_key(path: KeyPath) -> str:
    return ".".join(name if re.fullmatch(r"[\w-]+", name) else f'"{name}"' for name in path)


def closest(written: str, names: Iterable[str]) -> str | None:
    import difflib

    names = list(names)
    same_ending = [name for name in names if name.endswith(f".{written}")]
    return next(iter(same_ending or difflib.get_close_matches(written, names, 1, 0.8)), None)


def _shape_of(hint: Any) -> Shape:
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = {
            field.name: dataclasses.replace(_shape_of(field.type), **field.metadata)
            for field in dataclasses.fields(hint)
        }
        return Shape("table", fields=fields, build=hint)
    if origin is Literal:
        return Shape("choice", choices=arguments)
    if hint == bool | None:
        return Shape("switch")
    if origin is Union:
        return Shape("choice", choices=tuple(each for part in arguments for each in get_args(part)))
    if origin is tuple:
        return Shape("list", item=_shape_of(arguments[0]))
    if origin is Mapping:
        return Shape("map", item=_shape_of(arguments[1]))
    return Shape(_SCALARS[hint])


def _describe(table: Shape, defaults: object, prefix: str) -> Iterator[SettingInfo]:
    for name, shape in table.fields.items():
        if shape.kind == "table":
            yield from _describe(shape, getattr(defaults, name), f"{prefix}{name}.")
        elif shape.item is None or (shape.kind == "list" and shape.item.kind != "table"):
            inherited = {
                part: getattr(shape.row, part) or getattr(table.row, part)
                for part in ("page", "section", "under")
            }
            row = dataclasses.replace(shape.row, **inherited)
            yield SettingInfo(prefix + name, getattr(defaults, name), shape, row)
