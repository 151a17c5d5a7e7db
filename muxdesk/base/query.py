"""What is typed into a search box, and how it matches a line."""

import re

from muxdesk.base.errors import MuxdeskError

MAX_QUERY_CHARS = 1000
ROW_TIMEOUT_SECS = 1.0
_BLOCK_TIMEOUT_SECS = 0.05
# With these, a pattern may match a line and yet not the text around it, or only slowly.
_SEES_OTHER_LINES = re.compile(r"\\[AZzG]|\(\?(?:<?!|>|-|\()|\[\^|[*+?}]\+")
# The regex library unrolls counted repeats, so a large count would exhaust memory.
_COUNTED_REPEAT = re.compile(r"(?<!\\)\{(\d+)")
_MAX_UNROLLED = 100_000


class Query:
    """Text or a regular expression, as typed into a search box."""

    def __init__(self, text: str, *, is_regex: bool = False, match_case: bool = False) -> None:
        import regex

        if len(text) > MAX_QUERY_CHARS:
            raise MuxdeskError(f"Search for at most {MAX_QUERY_CHARS:,} characters.")
        if is_regex:
            _refuse_huge_repeats(text)
        flags = regex.MULTILINE | (0 if match_case else regex.IGNORECASE)
        try:
            self._pattern = regex.compile(text if is_regex else regex.escape(text), flags)
        except (regex.error, ValueError, KeyError, RecursionError) as error:
            raise MuxdeskError(f"Not a regular expression: {error}.") from error
        self._literal = text.lower() if not is_regex and text.isascii() else None
        self._line_by_line = is_regex and _SEES_OTHER_LINES.search(text) is not None

    def may_match(self, lines: str) -> bool:
        if self._literal is not None:
            return self._literal in lines.lower()
        if self._line_by_line:
            return True
        try:
            found = self._pattern.search(lines, timeout=_BLOCK_TIMEOUT_SECS, concurrent=True)
        except TimeoutError:
            self._line_by_line = True
            return True
        return found is not None

    def matches(self, text: str, before: int) -> bool:
        if self._literal is not None and self._literal not in text.lower():
            return False
        try:
            found = self._pattern.search(text, timeout=ROW_TIMEOUT_SECS, concurrent=True)
        except TimeoutError:
            raise MuxdeskError(
                "This pattern takes too long. Avoid nested repeats such as (a|aa)+."
            ) from None
        return found is not None and found.start() <= before

    def spans(self, text: str, timeout_secs: float) -> list[tuple[int, int]]:
        """Where to highlight. A slow pattern gets none; `matches` is the one to report it."""
        try:
            found = self._pattern.finditer(text, timeout=timeout_secs, concurrent=False)
            return [each.span() for each in found if each.end() > each.start()]
        except TimeoutError:
            return []


def _refuse_huge_repeats(pattern: str) -> None:
    unrolled = 1
    for count in _COUNTED_REPEAT.findall(pattern):
        unrolled = unrolled * max(int(count), 1) if ")" in pattern else int(count)
        if unrolled > _MAX_UNROLLED:
            raise MuxdeskError("This pattern's repeat counts are too large. Use + or * instead.")
