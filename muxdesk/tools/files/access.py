"""What the file tools of one session share."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from muxdesk.tools.permissions import Permissions
from muxdesk.tools.tool import CallContext
from muxdesk.workplace.disk import resolve

PATH_PARAMETER = {"type": "string", "description": "Absolute, or relative to the working folder."}


class FileAccess:
    def __init__(self, permissions: Permissions) -> None:
        self.permissions = permissions
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def holding(self, name: str, context: CallContext) -> AsyncIterator[Path]:
        """The real path. Parallel calls on one file get it one by one, in the order made."""
        path = resolve(name, context.folder)
        async with context.turn_at(self._locks.setdefault(path, asyncio.Lock())):
            yield path


def shown_path(path: Path, folder: Path | str | None) -> str:
    root = folder and os.path.realpath(folder)
    return str(path.relative_to(root) if root and path.is_relative_to(root) else path)
