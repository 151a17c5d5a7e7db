"""What the subcommands share about writing to a terminal and ending."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress

from muxdesk.base.labels import short_line

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """Text from a model, a tool or an import must not be able to drive the terminal."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    return inert(short_line(text, width))


def tell(text: str, end: str = "\n") -> None:
    """Progress is not worth failing for, so it may go unheard."""
    with suppress(OSError):
        print(inert(text), end=end, file=sys.stderr, flush=True)


def complain(text: str) -> None:
    tell(f"muxdesk: {text}")


def pass_on(notices: Iterable[str]) -> None:
    for notice in notices:
        complain(notice)


def killed_by(signal_number: int) -> int:
    """The exit code that a shell gives a program which this signal ended."""
    return 128 + signal_number
