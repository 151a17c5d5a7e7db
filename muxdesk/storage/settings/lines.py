"""On which line of a settings file a key stands. tomllib keeps no positions."""

import re
from collections import Counter

from muxdesk.protocol.settings.schema import KeyPath, field_name

_HEADER = re.compile(r"\s*\[(\[?)([^\[\],]+)\]\]?\s*(#.*)?$")
_KEY = re.compile(r"""((?:"[^"]*"|'[^']*'|[\w. \t-])+)=""")
_NAME = re.compile(r""""([^"]*)"|'([^']*)'|([\w-]+)""")


class KeyLines:
    """`text` is valid TOML. In a path, an entry of a list of tables is named by its index."""

    def __init__(self, text: str) -> None:
        self._first: dict[KeyPath, int] = {}
        table: KeyPath = ()
        entries: Counter[KeyPath] = Counter()
        in_long_string = False
        for number, line in enumerate(text.split("\n"), 1):
            if not in_long_string and (header := _HEADER.match(line)):
                table = _path(header[2])
                if header[1]:
                    entries[table] += 1
                    table = (*table, str(entries[table] - 1))
                self._note(table, number)
            elif not in_long_string and (key := _KEY.match(line)):
                self._note((*table, *_path(key[1])), number)
            in_long_string ^= (line.count('"""') + line.count("'''")) % 2 == 1

    def line_of(self, path: KeyPath) -> int:
        """For a key within an inline table, that is the table's line."""
        path = tuple(map(field_name, path))
        found = (self._first.get(path[:end]) for end in range(len(path), 0, -1))
        return next(filter(None, found), 1)

    def _note(self, path: KeyPath, number: int) -> None:
        for end in range(len(path)):
            self._first.setdefault(path[: end + 1], number)


def _path(written: str) -> KeyPath:
    return tuple(field_name("".join(name)) for name in _NAME.findall(written))
