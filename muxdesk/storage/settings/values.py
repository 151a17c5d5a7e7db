"""Checks values from the settings file or the command line against their shapes."""

import dataclasses
import json
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.models import normalize_model
from muxdesk.protocol.addresses import parse_search_address
from muxdesk.protocol.settings.schema import (
    KeyPath,
    Shape,
    closest,
    entry_name,
    field_name,
    is_guarded,
    show_key,
)

_SWITCH_WORDS = dict.fromkeys(("true", "on", "yes", "1"), True) | dict.fromkeys(
    ("false", "off", "no", "0"), False
)
# Spaces at the ends of these may be meant.
_VERBATIM = ("instructions", "args", "env", "folder")
_NAMED = {"providers": "a provider", "agents": "an agent"}
_KEY_FIELDS = ("api_key", "apikey", "key", "token")


class InvalidSettingError(MuxdeskError):
    pass


@record
class Problem:
    text: str
    path: KeyPath
    # It touches a guarded setting, so no default may stand in.
    blocks: bool = False


@dataclass
class Reader:
    """Turns plain values into typed ones. A bad part is left out and listed in `problems`."""

    problems: list[Problem] = field(default_factory=list)
    # Keys that muxdesk does not know, where they look like a mistake.
    remarks: list[Problem] = field(default_factory=list)
    # The other keys that it does not know, with their values.
    unknown: list[tuple[KeyPath, Any]] = field(default_factory=list)

    def read(self, shape: Shape, value: Any, path: KeyPath) -> Any:
        if shape.kind == "table" and isinstance(value, Mapping):
            return self._table(shape, value, path)
        if shape.kind == "map" and shape.item and isinstance(value, Mapping):
            entries: dict[str, Any] = {}
            for written, item in value.items():
                self._put(entries, shape.item, item, (*path, entry_name(path, written)))
            return entries
        if shape.kind == "list" and shape.item and isinstance(value, list):
            return self._list(shape.item, value, path)
        return _scalar(shape, value, path)

    def _table(self, shape: Shape, table: Mapping[str, Any], path: KeyPath) -> Any:
        if len(path) == 2 and path[0] in _NAMED and not re.fullmatch(r"[\w.-]+", path[1]):
            raise InvalidSettingError(
                f"{path[1]!r} cannot name {_NAMED[path[0]]}. Use letters, digits, dots and hyphens."
            )
        values: dict[str, Any] = {}
        for written, value in table.items():
            name, here = field_name(written), (*path, written)
            if name in shape.fields:
                self._put(values, shape.fields[name], value, (*path, name))
            elif name in _KEY_FIELDS or name.endswith("_api_key"):
                text = (
                    f"{show_key(here)} is ignored, because keys do not belong in a file. "
                    "Enter the key in Settings, or name a variable in api_key_env."
                )
                self.remarks.append(Problem(text, here))
            elif similar := closest(name, shape.fields):
                text = f"{show_key(here)} is not a setting. Did you mean {similar}?"
                if name == "model":
                    text += " The default model goes above the first [header]."
                self.remarks.append(Problem(text, here, is_guarded((*path, similar))))
            else:
                self.unknown.append((here, value))
        for each in dataclasses.fields(shape.build):
            required = each.default is each.default_factory is dataclasses.MISSING
            if required and not values.get(each.name):
                raise InvalidSettingError(f"An entry of {show_key(path[:-1])} has no {each.name}.")
        return shape.build(**values)

    def _list(self, item: Shape, values: list[Any], path: KeyPath) -> tuple[Any, ...]:
        if item.kind != "table":
            # With one argument left out, a command would mean something else.
            return tuple(self.read(item, value, path) for value in values)
        kept: dict[str, Any] = {}
        for index, value in enumerate(values):
            self._put(kept, item, value, (*path, str(index)))
        return tuple(kept.values())

    def _put(self, values: dict[str, Any], shape: Shape, value: Any, path: KeyPath) -> None:
        if path[-1] in values:
            text = f"{show_key(path)} is there in two spellings. Remove one."
            self.remarks.append(Problem(text, path, is_guarded(path)))
            return
        try:
            values[path[-1]] = self.read(shape, value, path)
        except InvalidSettingError as error:
            self.problems.append(Problem(str(error), path, is_guarded(path)))


def from_text(shape: Shape, text: str) -> Any:
    """What typed text stands for. Text that stands for nothing comes back, for `read` to refuse."""
    word = text.strip()
    try:
        if shape.kind == "switch":
            return _SWITCH_WORDS.get(word.lower(), text)
        if shape.kind in ("integer", "number"):
            return int(word) if word.lstrip("+-").isdigit() else float(word)
        if shape.kind == "list" and not word.startswith("["):
            return [item.strip() for item in word.split(",") if item.strip()]
        if shape.kind in ("list", "map", "table"):
            return _structure(word)
    except (ValueError, RecursionError):
        pass
    return text


def _structure(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return tomllib.loads(f"value = {text}")["value"]


def _scalar(shape: Shape, value: Any, path: KeyPath) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    match shape.kind:
        case "switch" if isinstance(value, bool):
            return value
        case "integer" if is_number and _in_range(shape, value) and value == int(value):
            return int(value)
        case "number" if is_number and _in_range(shape, value):
            return float(value)
        case "choice" if isinstance(value, str) and value.strip().lower() in shape.choices:
            return value.strip().lower()
        case "text" if isinstance(value, str):
            return _text(value, path)
        case "text" if is_number and ("args" in path or "env" in path):
            return str(value)
    raise InvalidSettingError(
        f"{show_key(path)} must be {shape.allowed}, not {_show(value, path)}."
    )


def _in_range(shape: Shape, value: float) -> bool:
    if shape.low is None or shape.high is None:
        return 0 < value < 2**53 and math.isfinite(value)
    return shape.low <= value <= shape.high


def _text(value: str, path: KeyPath) -> str:
    if re.search("[\ud800-\udfff]", value):
        raise InvalidSettingError(f"{show_key(path)} holds bytes that are not valid text.")
    if path[0] == "instructions" or any(name in _VERBATIM for name in path[1:]):
        return value
    value = value.strip()
    if path[-1] == "model" and len(path) <= 2 and value:
        try:
            return normalize_model(value)
        except MuxdeskError as error:
            raise InvalidSettingError(f"{show_key(path)}: {error}") from None
    if path == ("search", "searxng_url") and value:
        try:
            parse_search_address(value)
        except ValueError:
            raise InvalidSettingError(
                "search.searxng_url must be a web address, such as http://localhost:8888."
            ) from None
    if path[2:] == ("api_key_env",) and not re.fullmatch(r"(\$?[A-Za-z_]\w*)?", value):
        raise InvalidSettingError(
            f"{show_key(path)} must be the name of an environment variable, not the key itself."
        )
    if path[2:] == ("api_key_env",):
        return value.removeprefix("$")
    return value.lower() if path[2:] == ("preset",) else value


def _show(value: object, path: KeyPath) -> str:
    if isinstance(value, Mapping):
        return "a table"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        # A provider's or a server's table may hold a key, and messages end up in logs.
        return "text" if path[0] in (*_NAMED, "mcp") else f"the text {value[:40]!r}"
    return str(value).lower()[:40]
