"""Remembers a result for as long as the very same frozen value is asked about."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def remember_last(function: Callable[[T], R]) -> Callable[[T], R]:
    """For a value that never changes but cannot be hashed, such as the settings or the tools."""
    last: tuple[T, R] | None = None

    @wraps(function)
    def remembering(value: T) -> R:
        nonlocal last
        # Another thread may replace it at any moment.
        known = last
        if known is None or known[0] is not value:
            known = last = value, function(value)
        return known[1]

    return remembering
