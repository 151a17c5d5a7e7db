"""Files for the user to look at. None of this reaches a model."""

import asyncio
import json
import os
from pathlib import Path

from muxdesk.base.children import draw_in_child
from muxdesk.protocol.viewing import PdfPage, ViewedFile
from muxdesk.service.api.logs import Logs
from muxdesk.service.core import Core
from muxdesk.workplace.viewing.reading import project_picture, view_file
from muxdesk.workplace.workplace import Workplace


class Viewer:
    """Without a chat, the project is the repository that holds the file, or else its folder."""

    def __init__(self, core: Core, logs: Logs) -> None:
        self._core, self._logs = core, logs

    async def read(
        self, session_id: str | None, name: str, known_stamp: str | None = None
    ) -> ViewedFile | None:
        """None while it has that stamp. A relative name is looked for as for the editor."""
        workplace = self._workplace(session_id, name)
        file = await asyncio.to_thread(view_file, workplace, name, known_stamp)
        if file and file.kind == "large" and not file.has_grown:
            self._logs.forget(Path(file.path))
        return file

    async def picture(
        self, session_id: str | None, target: str, beside: str | None = None
    ) -> bytes:
        """One that Markdown names: in a reply, or in the file at `beside`. It fetches nothing."""
        workplace = self._workplace(session_id, beside or "")
        return await asyncio.to_thread(project_picture, workplace, target, beside)

    async def pdf_page(self, path: str, page: int, width: int) -> PdfPage:
        """Pages count from 1, and the width is in pixels."""
        drawn = await asyncio.to_thread(draw_in_child, "pdf", path, page, width)
        sizes, _, pixels = drawn.partition(b"\n")
        return PdfPage(json.loads(sizes), pixels)

    def _workplace(self, session_id: str | None, name: str) -> Workplace:
        if session_id:
            return Workplace.of(self._core.store.session(session_id), self._core.home)
        return Workplace.at(os.path.dirname(name) if os.path.isabs(name) else Path.home())
