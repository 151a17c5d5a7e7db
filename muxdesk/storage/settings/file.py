"""settings.toml: read forgivingly, and changed one key at a time."""

import dataclasses
import tomllib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, write_atomically
from muxdesk.base.home import Home
from muxdesk.storage.aside import set_aside
from muxdesk.storage.errors import StorageError, explained
from muxdesk.storage.locks import one_at_a_time
from muxdesk.storage.settings import Settings
from muxdesk.storage.settings.schema import (
    KeyPath,
    describe_settings,
    resolve,
    root_shape,
    show_key,
)
from muxdesk.storage.settings.values import InvalidSettingError, Reader, from_text

__all__ = ["SettingsFile", "describe_settings", "to_stored"]

_MAX_BYTES = 4 * 1024 * 1024


class SettingsFile:
    """`notices` says what was wrong with the file when it was last read."""

    def __init__(self, home: Home) -> None:
        self.current = Settings()
        self.notices: list[str] = []
        self._home = home
        self._path = home.settings_file
        # The last text that was valid TOML, and the bytes that were last seen.
        self._text = ""
        self._seen = b""
        try:
            if self._load(self._read()):
                with one_at_a_time(home, "settings"):
                    # Another process may have dealt with it meanwhile.
                    if damage := self._load(self._read()):
                        self.notices = [self._set_aside(damage)]
        except StorageError as error:
            self.notices.append(f"{error} The default settings are in use.")

    def reload_if_changed(self) -> bool:
        """A file that turns bad is probably open in an editor, so it stays where it is."""
        try:
            data = self._read()
        except StorageError:
            return False
        if data == self._seen:
            return False
        if damage := self._load(data):
            self.notices = [f"{damage} The settings from before are still in use."]
        return True

    def get(self, key: str) -> Any:
        value: Any = self.current
        for name in resolve(key)[0]:
            if isinstance(value, Mapping) and name not in value:
                raise MuxdeskError(f"{key} is not set.")
            value = value[name] if isinstance(value, Mapping) else getattr(value, name)
        return value

    def items(self) -> list[tuple[str, Any]]:
        """Every setting with its value, and what is set in the tables of providers and servers."""
        plain = [(info.key, self.get(info.key)) for info in describe_settings()]
        named = (
            item
            for name, shape in root_shape().fields.items()
            if shape.item and shape.item.kind == "table"
            if (value := to_stored(getattr(self.current, name)))
            for item in _flattened((name,), value)
        )
        return [*plain, *named]

    def set(self, key: str, value: object) -> Settings:
        """`value` is of the key's type, or text as someone would type it."""
        return self.update(key, lambda _: value)

    def update(self, key: str, change: Callable[[Settings], object]) -> Settings:
        """Like `set`, for a value that builds on the latest one, whichever process wrote that."""
        path, shape = resolve(key)

        def checked() -> Any:
            value = change(self.current)
            plain = from_text(shape, value) if isinstance(value, str) else to_stored(value)
            # Reading it from the root also checks the names on the way to it.
            for name in reversed(path):
                plain = {name: plain}
            reader = Reader()
            typed = reader.read(root_shape(), plain, ())
            if refusals := reader.problems + reader.remarks:
                raise InvalidSettingError(refusals[0])
            for name in path:
                typed = typed[name] if isinstance(typed, Mapping) else getattr(typed, name)
            return to_stored(typed)

        return self._save(path, checked)

    def unset(self, key: str) -> Settings:
        return self._save(resolve(key)[0], lambda: None)

    def _save(self, path: KeyPath, new_value: Callable[[], Any]) -> Settings:
        from muxdesk.storage.settings.edit import edited

        self._home.create()
        with one_at_a_time(self._home, "settings"):
            damage = self._load(self._read())
            value = new_value()
            text = edited(self._text, path, value)
            if text is None:
                raise StorageError(
                    f"Cannot change {show_key(path)} without disturbing the rest of {self._path}. "
                    "Change it there with an editor."
                )
            uses_crlf = b"\r\n" in self._seen.replace(b"\0", b"")
            data = text.replace("\n", "\r\n" if uses_crlf else "\n").encode()
            if len(data) > _MAX_BYTES:
                raise InvalidSettingError(f"Settings cannot exceed {_MAX_BYTES >> 20} MiB.")
            set_aside_notices = [self._set_aside(damage)] if damage else []
            with explained(self._path):
                write_atomically(self._path, data)
        self._load(data)
        self.notices += set_aside_notices
        return self.current

    def _read(self) -> bytes:
        with explained(self._path):
            try:
                with self._path.open("rb") as file:
                    return file.read(_MAX_BYTES + 1)
            except FileNotFoundError:
                return b""

    def _load(self, data: bytes) -> str | None:
        """Takes the settings from these bytes, or says why there are none in them."""
        self._seen = data
        if len(data) > _MAX_BYTES:
            return f"{self._path} is larger than {_MAX_BYTES >> 20} MiB."
        try:
            text, table = _parsed(decode_text(data).lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            return f"{self._path} is not valid TOML: {error}."
        reader = Reader()
        self.current, self._text = reader.read(root_shape(), table, ()), text
        self.notices = [
            *(
                f"{self._path.name}: {each} The default is used instead."
                for each in reader.problems
            ),
            *(f"{self._path.name}: {each}" for each in reader.remarks),
        ]
        return None

    def _set_aside(self, damage: str) -> str:
        with explained(self._path):
            kept = set_aside(self._path)
        self._seen = b""
        return f"{damage} It was set aside as {kept.name}: repair it and rename it back."


def to_stored(value: object) -> Any:
    """As plain TOML data, without the fields of a table that are at their defaults."""
    if dataclasses.is_dataclass(value):
        return {
            field.name: stored
            for field in dataclasses.fields(value)
            if (item := getattr(value, field.name)) != field.default
            and (stored := to_stored(item)) not in ({}, [])
        }
    if isinstance(value, Mapping):
        return {key: to_stored(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_stored(item) for item in value]
    return value


def _parsed(text: str) -> tuple[str, dict[str, Any]]:
    try:
        return text, tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Lines copied from a web page bring no-break spaces, which nobody can see to remove.
        text = text.replace("\xa0", " ")
        return text, tomllib.loads(text)


def _flattened(path: KeyPath, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping) and value:
        for name, item in value.items():
            yield from _flattened((*path, name), item)
    else:
        yield show_key(path), value
