"""Text to find, in any letter case."""

import re
from collections.abc import Iterator


class Needle:
    def __init__(self, query: str) -> None:
        self._pattern = re.compile(re.escape(query), re.IGNORECASE)
        self._plain = query.lower() if query.isascii() else None

    def count(self, text: str) -> int:
        # Several times faster, and the same wherever lowering moves no offsets.
        if self._plain is not None and text.isascii():
            return text.lower().count(self._plain)
        return self._pattern.subn("", text)[1]

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        return (match.span() for match in self._pattern.finditer(text))
