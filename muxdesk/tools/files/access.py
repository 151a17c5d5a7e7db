"""How the file tools take and show paths."""

import os
from contextlib import suppress
from pathlib import Path

from muxdesk.base.lookalikes import look_alike
from muxdesk.workplace.disk import resolve

PATH_PARAMETER = {"type": "string", "description": "Absolute, or relative to the working folder."}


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
