"""How long a server asks to be left alone, wherever it says so."""

import re
import time
from collections.abc import Iterator, Mapping

_NUMBER = r"[0-9]{1,14}(?:\.[0-9]+)?"
_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = re.compile(
    rf"({_NUMBER}) ?(?:more )?"
    r"(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)(?![a-z])",
    re.IGNORECASE,
)
# Only filler may come between, or "try again; the limit is 9 calls in 1 day" would name a wait.
_ASKED = re.compile(
    r"\b(?:again|retry\w*|resets?|available|back|wait|cool-?down)"
    r"(?:[ :~-]+(?:in|after|for|about|approximately|around|at least|another|of))*[ :~]+"
    rf"((?:{_SPAN.pattern}(?:,| and)? ?)+)",
    re.IGNORECASE,
)
_WAIT_FIELD = re.compile(r"retry_?(?:after|delay|in)_?(?:(ms)|s|secs|seconds)?", re.IGNORECASE)
_RESET_HEADER = re.compile(r"(?:x-)?ratelimit-reset(?:-\w+)?")
_DEEPEST_FIELD = 5


def named_wait(headers: Mapping[str, str], body: object, said: str) -> float | None:
    asked = (_seconds(each[1]) for each in _ASKED.finditer(said))
    waits = (
        _seconds(f"{headers.get('retry-after-ms', '')}ms"),
        _until(headers.get("retry-after", "")),
        *_in_fields(body, _DEEPEST_FIELD),
        *asked,
    )
    return next((wait for wait in waits if wait is not None), None)


def until_reset(headers: Mapping[str, str]) -> float | None:
    """Of the limits that are used up. Many servers send these headers with every answer."""
    waits = (
        _until(value)
        for name, value in headers.items()
        if _RESET_HEADER.fullmatch(name) and headers.get(name.replace("reset", "remaining")) == "0"
    )
    return max(filter(None, waits), default=None)


def _until(value: str) -> float | None:
    """Of seconds, a span, a date, or a Unix time in seconds or milliseconds."""
    from email.utils import mktime_tz, parsedate_tz

    if re.fullmatch(_NUMBER, value.strip()):
        number = float(value)
        moment = number / 1000 if number > 1e12 else number
        return max(0.0, moment - time.time()) if 1e9 < moment < 1e10 else number
    if (date := parsedate_tz(value)) and 1970 < date[0] < 3000:
        return max(0.0, mktime_tz(date) - time.time())
    return _seconds(value)


def _in_fields(value: object, depth: int) -> Iterator[float | None]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if field := _WAIT_FIELD.fullmatch(name):
                # Google's durations are objects where a gateway has not made text of them.
                amount = inner.get("seconds") if isinstance(inner, dict) else inner
                yield _until(f"{amount}{field[1] or ''}")
        value = list(value.values())
    for inner in value if depth and isinstance(value, list) else ():
        yield from _in_fields(inner, depth - 1)


def _seconds(span: str) -> float | None:
    """Of "45s", "1m30.5s" or "2 minutes"."""
    parts = [
        float(number) * next(secs for unit, secs in _UNITS.items() if word.startswith(unit))
        for number, word in _SPAN.findall(span.lower())
    ]
    return sum(parts) if parts and not span.startswith("-") else None
