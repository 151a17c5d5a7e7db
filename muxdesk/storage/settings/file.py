"""settings.toml: read forgivingly where that is safe, and changed one key at a time."""

import dataclasses
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, write_atomically
from muxdesk.base.home import Home
from muxdesk.protocol.errors import StorageError
from muxdesk.protocol.locks import one_at_a_time
from muxdesk.protocol.settings.schema import (
    KeyPath,
    describe_settings,
    resolve,
    root_shape,
    show_key,
)
from muxdesk.storage.aside import unused_name
from muxdesk.storage.errors import explained
from muxdesk.storage.settings import Settings
from muxdesk.storage.settings.values import InvalidSettingError, Reader, from_text

_MAX_BYTES = 4 * 1024 * 1024
_MOST_FAULTS_NAMED = 3


class SettingsFile:
    """Reading never moves or changes the file.

    `notices` says what was wrong with it when it was last read. `faults` are those that leave it
    unknown where prompts may go or what may run: while there is one, nothing may be sent.
    """

    def __init__(self, home: Home) -> None:
        self.current = Settings()
        self.notices: list[str] = []
        self.faults: list[str] = []
        # If not, `current` is from before the file turned bad, or holds the defaults.
        self.is_readable = True
        self._home = home
        self._path = home.settings_file
        # The last text that was valid TOML, and the bytes or the error that were last seen.
        self._text = ""
        self._seen: bytes | str = b""
        self.reload_if_changed()

    @property
    def refusal(self) -> str:
        """Why nothing may be sent, and the way out. Empty if all is well."""
        if not self.faults:
            return ""
        named = " ".join(self.faults[:_MOST_FAULTS_NAMED])
        return (
            f"{named} Nothing is sent until you mend {self._path}, "
            "or go back to the defaults with `muxdesk config --reset`."
        )

    @property
    def warnings(self) -> list[str]:
        """The notices that hold nothing up."""
        return [each for each in self.notices if each not in self.faults]

    def check(self) -> None:
        if self.faults:
            raise InvalidSettingError(self.refusal)

    def reload_if_changed(self) -> bool:
        seen = self._read()
        if seen == self._seen:
            return False
        self._seen = seen
        damage = self._load(seen) if isinstance(seen, bytes) else seen
        self.is_readable = damage is None
        if damage:
            self.notices, self.faults = [damage], [damage]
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
        return self._change(key, lambda: value)

    def update(self, key: str, change: Callable[[Settings], object]) -> Settings:
        """Like `set`, for a value that builds on the latest one, whichever process wrote that."""

        def changed() -> object:
            # It would build on what is left of a broken value, and save that as the whole.
            self.check()
            return change(self.current)

        return self._change(key, changed)

    def unset(self, key: str) -> Settings:
        return self._save(resolve(key)[0], lambda: None)

    def reset(self) -> Path | None:
        """Goes back to the defaults. Returns the file's new name, if there was a file."""
        self._home.create()
        with one_at_a_time(self._home, "settings"), explained(self._path):
            if not os.path.lexists(self._path):
                return None
            kept = self._path.rename(unused_name(self._path, "before-reset"))
        self.reload_if_changed()
        return kept

    def _change(self, key: str, new_value: Callable[[], object]) -> Settings:
        path, shape = resolve(key)

        def checked() -> Any:
            value = new_value()
            plain = from_text(shape, value) if isinstance(value, str) else to_stored(value)
            # Reading it from the root also checks the names on the way to it.
            for name in reversed(path):
                plain = {name: plain}
            reader = Reader()
            typed = reader.read(root_shape(), plain, ())
            if refusals := reader.problems + reader.remarks:
                raise InvalidSettingError(refusals[0].text)
            for name in path:
                typed = typed[name] if isinstance(typed, Mapping) else getattr(typed, name)
            return to_stored(typed)

        return self._save(path, checked)

    def _save(self, path: KeyPath, new_value: Callable[[], Any]) -> Settings:
        from muxdesk.storage.settings.edit import edited

        self._home.create()
        with one_at_a_time(self._home, "settings"):
            self.reload_if_changed()
            if not self.is_readable:
                self.check()
            value = new_value()
            text = edited(self._text, path, value)
            if text is None:
                raise StorageError(
                    f"Cannot change {show_key(path)} without disturbing the rest of {self._path}. "
                    "Change it there with an editor."
                )
            uses_crlf = isinstance(self._seen, bytes) and b"\r\n" in self._seen.replace(b"\0", b"")
            data = text.replace("\n", "\r\n" if uses_crlf else "\n").encode()
            if len(data) > _MAX_BYTES:
                raise InvalidSettingError(f"Settings cannot exceed {_MAX_BYTES >> 20} MiB.")
            with explained(self._path):
                write_atomically(self._path, data)
        self.reload_if_changed()
        return self.current

    def _read(self) -> bytes | str:
        """The file's bytes, or why they cannot be had."""
        try:
            with self._path.open("rb") as file:
                return file.read(_MAX_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError):
            is_link = self._path.is_symlink()
            return f"{self._path.name} is a link to a file that is gone." if is_link else b""
        except OSError as error:
            return f"{self._path.name} cannot be read: {error.strerror}."

    def _load(self, data: bytes) -> str | None:
        """Takes the settings from these bytes, or says why there are none in them."""
        name = self._path.name
        if len(data) > _MAX_BYTES:
            return f"{name} is larger than {_MAX_BYTES >> 20} MiB."
        text = decode_text(data).lstrip("\ufeff")
        try:
            self._text, table = _parsed(text)
        except (ValueError, RecursionError) as error:
            last_line = text.rstrip().count("\n") + 1
            cause = str(error).replace("end of document", f"line {last_line}, the last")
            return f"{name} is not valid TOML: {cause}."
        reader = Reader()
        self.current = reader.read(root_shape(), table, ())
        self.notices, self.faults = [], []
        if reader.problems or reader.remarks or reader.unknown or self.current.providers:
            self._report(reader)
        return None

    def _report(self, reader: Reader) -> None:
        from muxdesk.storage.settings.lines import KeyLines
        from muxdesk.storage.settings.strays import misplaced, misspelt_vendors

        strays = [*misplaced(reader.unknown, self.current), *misspelt_vendors(self.current)]
        if not (reader.problems or reader.remarks or strays):
            return
        lines = KeyLines(self._text)
        faulty: set[KeyPath] = set()
        fallback = " The default is used instead."
        for problems, outcome in ((reader.problems, fallback), ([*reader.remarks, *strays], "")):
            for each in problems:
                notice = f"{self._path.name}, line {lines.line_of(each.path)}: {each.text}"
                self.notices.append(notice if each.blocks else notice + outcome)
                if each.blocks:
                    self.faults.append(notice)
                    faulty.add(each.path[:2])
        # Without its `args` or `env`, a server might start with more rights than were meant.
        servers = {name: it for name, it in self.current.mcp.items() if ("mcp", name) not in faulty}
        self.current = dataclasses.replace(self.current, mcp=servers)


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
