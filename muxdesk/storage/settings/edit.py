"""Changes one key in the text of a settings file, and leaves the rest as the user wrote it."""

import json
import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, String, StringType, Trivia

from muxdesk.protocol.settings.schema import KeyPath, Shape, entry_name, field_name, root_shape

Table = MutableMapping[str, Any]
# How new values are written. Plain is for data that is only compared.
Style = Literal["headers", "inline", "plain"]
_STYLES: tuple[Style, ...] = ("headers", "inline")


def edited(text: str, path: KeyPath, value: Any) -> str | None:
    """`value` is plain data, or None to remove the key. Returns None if no safe edit was found.

    A new [header] among dotted keys can swallow the lines below it, so each result is read back.
    """
    expected = tomllib.loads(text)
    _change(expected, root_shape(), (), path, value, "plain")
    for style in _STYLES:
        with suppress(ValueError, TOMLKitError):
            document = tomlkit.parse(text)
            _change(document, root_shape(), (), path, value, style)
            result = tomlkit.dumps(document)
            if _comparable(tomllib.loads(result)) == _comparable(expected):
                return result
    return None


def _change(
    table: Table, shape: Shape, at: KeyPath, rest: KeyPath, value: Any, style: Style
) -> None:
    name, below = rest[0], rest[1:]
    inner, here = shape.item or shape.fields[name], (*at, name)
    spellings = [written for written in table if _name(shape, at, written) == name]
    key = spellings[0] if spellings else name
    if isinstance(table, InlineTable):
        style = "inline"
    if not below and value is None:
        for written in spellings:
            del table[written]
    elif not below and not isinstance(value, Mapping):
        table[key] = _item(value, style)
    elif value is not None or isinstance(table.get(key), MutableMapping):
        if not isinstance(table.get(key), MutableMapping):
            table[key] = _new_table(style, only_holds_tables=bool(below) and inner.kind == "map")
        if below:
            _change(table[key], inner, here, below, value, style)
            return
        # Key by key, so that comments and unknown keys within the table stay.
        present = [_name(inner, here, written) for written in table[key]]
        for each in dict.fromkeys([*present, *value]):
            if inner.kind == "map" or each in inner.fields:
                _change(table[key], inner, here, (each,), value.get(each), style)


def _name(shape: Shape, at: KeyPath, written: str) -> str:
    return entry_name(at, written) if shape.kind == "map" else field_name(written)


def _new_table(style: Style, *, only_holds_tables: bool = False) -> Table:
    if style == "headers":
        return tomlkit.table(is_super_table=only_holds_tables or None)
    return tomlkit.inline_table() if style == "inline" else {}


def _item(value: Any, style: Style) -> Any:
    if style == "plain":
        return value
    if isinstance(value, str):
        return _string(value, multiline=style == "headers")
    if isinstance(value, Mapping):
        table = _new_table(style)
        table.update({key: _item(each, style) for key, each in value.items()})
        return table
    if isinstance(value, list):
        items = [_item(each, style) for each in value]
        if style == "headers":
            return items
        array = tomlkit.array()
        array.extend(items)
        return array
    return value


def _string(value: str, *, multiline: bool) -> String:
    """tomlkit's own escapes include TOML 1.1's, which tomllib cannot read. JSON's suit both."""

    def escaped(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)[1:-1].replace("\x7f", r"\u007f")

    if multiline and "\n" in value:
        lines = "\n".join(map(escaped, value.split("\n")))
        return String(StringType.MLB, value, f"\n{lines}", Trivia())
    return String(StringType.SLB, value, escaped(value), Trivia())


def _comparable(value: Any) -> Any:
    """An empty table may go with its last key, and NaN would not equal itself."""
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _comparable(each)) != {}}
    if isinstance(value, list):
        return [_comparable(each) for each in value]
    return repr(value)
