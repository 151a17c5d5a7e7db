"""How the file tools take and show paths."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.lookalikes import look_alike, name_unusual
from muxdesk.workplace.disk import resolve

PathArgument = Annotated[str, "Absolute, or relative to the working folder."]
_MAX_SCRIPT_CHARS = 2000


def locate(text: str, folder: Path) -> Path:
    """The real path. A name that is not there stands for one that looks the same."""
    path = resolve(text, folder)
    if os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for name in path.parts[1:]:
        if not os.path.lexists(found / name):
            with suppress(OSError):
                name = look_alike(name, os.listdir(found)) or name
        found /= name
    return Path(os.path.realpath(found))


def shown_path(path: Path, folder: Path | str | None) -> str:
    root = folder and os.path.realpath(folder)
    return str(path.relative_to(root) if root and path.is_relative_to(root) else path)


def misspelled_name(script: str, folder: Path) -> str:
    """For a command that missed a file whose name only looks like the one that it gave."""
    with suppress(ValueError, MuxdeskError):
        for word in filter(str.strip, shlex.split(script[:_MAX_SCRIPT_CHARS])):
            given, found = resolve(word, folder), locate(word, folder)
            if found != given and found.is_relative_to(os.path.realpath(folder)):
                name = shown_path(found, folder)
                unusual = name_unusual(name, word) or "only plain characters"
                return (
                    f"\n[The name on disk has {unusual}: {shlex.quote(name)}. A glob can match it.]"
                )
    return ""
