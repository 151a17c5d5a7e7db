"""Saves a tool's text as a log."""

from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import write_atomically


def write_log(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, f"{text.removesuffix(chr(10))}\n".encode(errors="replace"))
    except OSError as error:
        raise MuxdeskError(
            f"The call finished, but its output could not be saved in {path.parent}: "
            f"{error.strerror}."
        ) from error
