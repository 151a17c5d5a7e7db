"""Reads a server's JSON, in which any field may be missing, null or of another type."""

import re
from typing import Any

Json = dict[str, Any]
# Stands for the line that closes a Chat Completions stream, which is not JSON.
DONE: Json = {"type": "[DONE]"}
# Far above any real count, and within what SQLite stores.
_MAX_COUNT = 2**40


def dig(value: object, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text(value: object, *path: str) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def count(value: object, *path: str) -> int:
    found = dig(value, *path)
    return found if type(found) is int and 0 < found < _MAX_COUNT else 0


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def follow(value: object, path: str) -> object:
    """What lies at a path such as `messages.0.content[1]`, or None."""
    for step in re.findall(r"\w+", path):
        if isinstance(value, list):
            value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
        else:
            value = dig(value, step)
    return value
