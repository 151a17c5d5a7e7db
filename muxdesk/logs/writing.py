"""Saves a tool's text as a log."""

import json
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import write_atomically

_LONG_LINE = 4096


def write_log(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(
            path, f"{_in_lines(text).removesuffix(chr(10))}\n".encode(errors="replace")
        )
    except OSError as error:
        raise MuxdeskError(
            f"The call finished, but its output could not be saved in {path.parent}: "
            f"{error.strerror}."
        ) from error


def _in_lines(text: str) -> str:
    """Servers often answer with one long line of JSON, and the filter can only choose lines."""
    if len(text) > _LONG_LINE and "\n" not in text.strip():
        with suppress(ValueError, RecursionError):
            # Only where reading and writing it loses no digit.
            value = json.loads(text, parse_float=_exact_float)
            return json.dumps(value, indent=1, ensure_ascii=False)
    return text


def _exact_float(text: str) -> float:
    if Decimal(text) != Decimal(repr(float(text))):
        raise ValueError(text)
    return float(text)
