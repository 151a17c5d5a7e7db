"""Where a path lies, as far as approvals care."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal

from muxdesk.base.home import Home
from muxdesk.base.repositories import repository_root
from muxdesk.shell.guarded import (
    CREDENTIALS,
    PROJECT_HOOKS,
    START_UP_FILES,
    hook_paths,
    in_home,
    resolved,
)

PathKind = Literal["inside", "hook", "logs", "private", "outside"]

_HOOK_NAMES = tuple(f"/{name}/" for name in (".git", *PROJECT_HOOKS))


class Places:
    """Seen from one chat's folder. The paths that it is given have their symlinks resolved.

    It is made for one decision, so that it never judges by a link that has changed since.
    """

    def __init__(self, folder: Path, home: Home, session_id: str) -> None:
        self._home, self._session_id = home, session_id
        self.folder = Path(*resolved([folder.absolute()]))
        self._key = _key(self.folder)
        self._hooks: dict[Path, tuple[str, ...]] = {}

    def of(self, path: Path, *, to_read: bool = False) -> PathKind:
        """A hook is like any other file `to_read`."""
        inside, key = path.is_relative_to(self.folder), _key(path)
        if key.startswith(self._private) and not (inside and self._is_own):
            logs = resolved([self._home.session_logs(self._session_id)])
            return "logs" if path.is_relative_to(*logs) else "private"
        if not inside:
            return "outside"
        return "hook" if not to_read and self._is_hook(path) else "inside"

    def holds_private(self, folder: Path) -> bool:
        key = _key(folder)
        return any(private.startswith(key) for private in self._private)

    def _is_hook(self, path: Path) -> bool:
        key = _key(path)
        below = "/" + key.removeprefix(self._key)
        if any(name in below for name in _HOOK_NAMES):
            return True
        # The path may lie in a repository of its own, inside the folder.
        root = repository_root(path.parent) or self.folder
        if root not in self._hooks:
            # Any of these may be a link to a file with a harmless name.
            own = (e for top in {root, self.folder} for e in (f"{top}/.git", *hook_paths(top)))
            self._hooks[root] = _real_keys((*own, *in_home(START_UP_FILES)))
        return key.startswith(self._hooks[root])

    @cached_property
    def _private(self) -> tuple[str, ...]:
        return _real_keys((self._home.config, *self._home.stores, *in_home(CREDENTIALS)))

    @cached_property
    def _is_own(self) -> bool:
        """Scratch folders and worktrees lie in muxdesk's data, and are the chat's all the same."""
        made_for_chats = (self._home.scratch(self._session_id).parent, *self._home.worktree_folders)
        return _key(self.folder.parent).startswith(_real_keys(made_for_chats))


def _real_keys(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(map(_key, resolved(paths)))


def _key(path: str | Path) -> str:
    """Starts the key of everything below it. Some file systems ignore case."""
    return f"{os.fspath(path).rstrip('/')}/".casefold()
