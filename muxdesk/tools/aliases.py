"""How a tool declares the names that models have learned for it from other programs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import lru_cache
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.tools.arguments import quote

Arguments = Mapping[str, Any]
# From an argument's value, and all of the call's by `name_key`, to the real ones that it means.
Conversion = Callable[[Any, Arguments], Arguments]


@record
class Aliases:
    """No schema shows them. Names match whatever their case, underscores and dashes."""

    names: tuple[str, ...] = ()
    # Each with its real name, or a conversion, which raises MuxdeskError if it is not sure.
    arguments: Mapping[str, str | Conversion] = field(default_factory=dict)
    # Arguments without which the call still does what was asked.
    ignored: tuple[str, ...] = ()
    # Tools that muxdesk lacks, each with how this one does their job.
    instead_of: Mapping[str, str] = field(default_factory=dict)
    # The argument that a call means if it has plain text in place of JSON, and how that starts.
    plain_text: tuple[str, str] | None = None
    # From another tool's real name and arguments to this one's, if that call really means this.
    takes_over: Callable[[str, Arguments], Arguments | None] | None = None


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).lower()


def number(value: Any, name: str) -> float:
    try:
        if not isinstance(value, bool) and 0 <= (found := float(value)) < float("inf"):
            return int(found) if found.is_integer() else found
    except (ValueError, TypeError, OverflowError):
        pass
    raise MuxdeskError(f"`{name}` must be a number from 0 up, not {quote(value)}.")


def milliseconds(value: Any, given: Arguments) -> Arguments:
    return {"timeout_secs": number(value, "timeout_ms") / 1000}


def timeout(value: Any, given: Arguments) -> Arguments:
    """pi counts it in seconds, and Claude Code and opencode in milliseconds."""
    amount = number(value, "timeout")
    if amount < 1000:
        return {"timeout_secs": amount}
    if amount % 1000:
        raise MuxdeskError(f"`timeout` {amount} may be seconds or milliseconds. Use timeout_secs.")
    return {"timeout_secs": amount // 1000}


def label(value: Any, given: Arguments) -> Arguments:
    is_wanted = isinstance(value, str) and not given.get("displayname")
    return {"display_name": value} if is_wanted else {}


TIMEOUTS: Mapping[str, str | Conversion] = {
    "timeout": timeout,
    "timeout_ms": milliseconds,
    "timeout_seconds": "timeout_secs",
    "timeout_sec": "timeout_secs",
}
PATHS: Mapping[str, str | Conversion] = dict.fromkeys(
    ("file_path", "absolute_path", "filename", "file"), "path"
)
