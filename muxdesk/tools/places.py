"""Where a path lies, as far as approvals care."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from muxdesk.base.home import Home
from muxdesk.shell.mounts import real_path
from muxdesk.shell.sandbox import CREDENTIALS, START_UP_FILES, in_home

Place = Literal["inside", "hook", "logs", "private", "outside"]

# Git and MCP clients run what these say, outside any sandbox.
_HOOKS = {".git", ".mcp.json"}


class Places:
    """Seen from one chat's folder. The paths that it is given have their symlinks resolved."""

    def __init__(self, folder: Path, home: Home, session_id: str) -> None:
        self.folder = real_path(folder)
        self._logs = real_path(home.session_logs(session_id))
        self._private = _real_keys((home.config, home.data, *in_home(CREDENTIALS)))
        # Scratch folders and worktrees lie in muxdesk's data, and are the chat's all the same.
        made_for_chats = (home.scratch(session_id).parent, home.worktrees)
        self._is_own = any(real_path(each) in self.folder.parents for each in made_for_chats)
        # Any of these may be a link to a file with a harmless name.
        hooks = [self.folder / name for name in (*_HOOKS, ".git/hooks", ".git/config")]
        self._hooks = _real_keys((*hooks, *in_home(START_UP_FILES)))

    def of(self, path: Path) -> Place:
        inside, key = path.is_relative_to(self.folder), _key(path)
        if key.startswith(self._private) and not (inside and self._is_own):
            return "logs" if path.is_relative_to(self._logs) else "private"
        if not inside:
            return "outside"
        names = key.removeprefix(_key(self.folder)).split("/")
        return "hook" if key.startswith(self._hooks) or _HOOKS.intersection(names) else "inside"

    def holds_private(self, folder: Path) -> bool:
        key = _key(folder)
        return any(private.startswith(key) for private in self._private)


def _real_keys(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(_key(real_path(path)) for path in paths)


def _key(path: Path) -> str:
    """Starts the key of everything below it. Some file systems ignore case."""
    return os.path.join(path, "").casefold()
