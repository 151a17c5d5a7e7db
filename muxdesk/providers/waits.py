"""How long a server asks to be left alone, wherever it says so."""

import re
import time
from collections.abc import Mapping

from muxdesk.providers.wire.json_values import dig, objects, text

_NUMBER = r"[0-9]{1,12}(?:\.[0-9]+)?"
_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = re.compile(
    rf"({_NUMBER}) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)(?![a-z])",
    re.IGNORECASE,
)
_ASKED = re.compile(
    r"(?:(?:again|retry\w*|resets?|available) (?:in|after)|wait(?: for)?) (?:about |~)?"
    rf"((?:{_SPAN.pattern} ?)+)",
    re.IGNORECASE,
)


def named_wait(headers: Mapping[str, str], details: object, said: str) -> float | None:
    for wait in (_in_headers(headers), _in_fields(details), _in_words(said)):
        if wait is not None:
            return wait
    return None


def _in_headers(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "").strip()
        if re.fullmatch(_NUMBER, value):
            return float(value) * scale
        if (moment := parsedate_tz(value)) and 1970 < moment[0] < 3000:
            return max(0.0, mktime_tz(moment) - time.time())
    return None


def _in_fields(details: object) -> float | None:
    for detail in objects(dig(details, "details")):
        if delay := text(detail, "retryDelay"):
            return _seconds(delay)
    for holder in (details, dig(details, "metadata")):
        for name in ("retry_after", "retry_after_seconds", "retryAfter"):
            if re.fullmatch(_NUMBER, value := str(dig(holder, name))):
                return float(value)
    return None


def _in_words(said: str) -> float | None:
    asked = _ASKED.search(said)
    return _seconds(asked[1]) if asked else None


def _seconds(span: str) -> float | None:
    """Of "45s", "1m30.5s" or "2 minutes"."""
    parts = [
        float(number) * next(secs for unit, secs in _UNITS.items() if word.startswith(unit))
        for number, word in _SPAN.findall(span.lower())
    ]
    return sum(parts) if parts else None
