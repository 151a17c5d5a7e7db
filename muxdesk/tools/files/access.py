"""How the file tools take and show paths."""

import os
from pathlib import Path

PATH_PARAMETER = {"type": "string", "description": "Absolute, or relative to the working folder."}


def shown_path(path: Path, folder: Path | str | None) -> str:
    root = folder and os.path.realpath(folder)
    return str(path.relative_to(root) if root and path.is_relative_to(root) else path)
