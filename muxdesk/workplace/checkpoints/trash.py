"""Copies of what an undo deletes or overwrites. In the system's trash they outlive the chat."""

import os
import shutil
import time
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from urllib.parse import quote

from muxdesk.base import platform
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.workplace.checkpoints.contents import LINK, Content


def trash_folders(home: Home) -> list[Path]:
    """The system's, then one for where that cannot be written."""
    data = os.environ.get("XDG_DATA_HOME", "")
    shared = Path(data) if os.path.isabs(data) else Path.home() / ".local/share"
    system = Path.home() / ".Trash" if platform.IS_MAC else shared / "Trash"
    return [system, home.data / "trash"]


def put_in_trash(home: Home, root: Path, contents: Mapping[str, Content], verb: str) -> Path:
    """As one folder, which the file manager restores into `root`, over nothing. Returns it."""
    name = f"{root.name[:60]} before {verb} {time.strftime('%Y-%m-%d %H.%M.%S')}"
    for trash in trash_folders(home):
        made: list[Path] = []
        try:
            folder = _new_item(trash, root, name, made)
            for path, content in contents.items():
                inside = Path(path).is_relative_to(root)
                _write(folder / (Path(path).relative_to(root) if inside else path[1:]), content)
        except OSError as error:
            for each in made:
                shutil.rmtree(each, ignore_errors=True) if each.is_dir() else each.unlink()
            problem = f"{trash}: {error.strerror}"
        else:
            return folder
    raise MuxdeskError(
        f"No file was touched, because the present versions cannot be kept in the trash, "
        f"{problem}. Free some space, and try again."
    )


def _new_item(trash: Path, root: Path, name: str, made: list[Path]) -> Path:
    """By the freedesktop.org Trash specification. A Mac's trash is a plain folder."""
    files, info = (trash, None) if platform.IS_MAC else (trash / "files", trash / "info")
    for each in filter(None, (trash, files, info)):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count(1):
        folder = files / (name if number == 1 else f"{name} ({number})")
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            continue
        break
    made.append(folder)
    if info is not None:
        with (info / f"{folder.name}.trashinfo").open("w") as file:
            made.append(Path(file.name))
            origin, now = quote(os.fsencode(root / folder.name)), time.strftime("%Y-%m-%dT%H:%M:%S")
            file.write(f"[Trash Info]\nPath={origin}\nDeletionDate={now}\n")
    return folder


def _write(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if content.mode == LINK:
        os.symlink(content.data, os.fsencode(path))
    else:
        path.write_bytes(content.data)
        path.chmod((content.mode or 0o600) & 0o777)
