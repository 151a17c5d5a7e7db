"""The folders and files that a user names to a chat."""

import asyncio
import os
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.protocol.files import FileContent, read_file
from muxdesk.service.visitor import Visitor
from muxdesk.workplace.project_files import ProjectFiles


class Files:
    def __init__(self) -> None:
        self._listed: dict[str, ProjectFiles] = {}

    async def find(self, folder: str, query: str, *, afresh: bool = True) -> list[str]:
        """By part of their name. Unless `afresh`, it uses the last listing of this folder."""
        if afresh or folder not in self._listed:
            self._listed = {folder: ProjectFiles(folder)}
        return await asyncio.to_thread(self._listed[folder].find, query)

    async def read(self, folder: str, name: str) -> FileContent:
        return await asyncio.to_thread(read_file, Path(folder, name), name)

    async def find_folder(self, typed: str, start: str | None = None) -> str:
        """Its real path. A relative one begins at `start`, or else at the user's home."""
        if Visitor.current:
            typed = await asyncio.to_thread(Visitor.current.folder_meant, typed)
        path = os.path.join(start or os.path.expanduser("~"), os.path.expanduser(typed))
        folder = os.path.abspath(path)
        if not await asyncio.to_thread(os.path.isdir, folder):
            raise MuxdeskError(f"There is no folder {format_path(folder)}.")
        return os.path.realpath(folder)

    async def folders(self, folder: str) -> list[str]:
        """The names of those in it, with the hidden ones last."""

        def read() -> list[str]:
            with os.scandir(folder) as entries:
                names = [each.name for each in entries if os.path.isdir(each)]
            return sorted(names, key=lambda name: (name.startswith("."), name.casefold()))

        try:
            return await asyncio.to_thread(read)
        except OSError as error:
            raise MuxdeskError(f"Cannot list {format_path(folder)}: {error.strerror}.") from error
