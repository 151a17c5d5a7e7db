"""Takes in what is picked, dropped or pasted, and reads it away from the UI thread."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QMimeData, QObject, Signal
from PySide6.QtGui import QImage

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text
from muxdesk.protocol.files import FileContent
from muxdesk.ui.chats import Chats
from muxdesk.ui.composer.attachments import (
    MAX_ATTACHMENTS,
    Attached,
    as_attachment,
    pasted_text,
    read_attachment,
)
from muxdesk.ui.composer.drafts import Drafts

# A longer paste becomes an attachment, which keeps the editor quick and the question in sight.
LONG_PASTE_CHARS = 20_000


class _Mention(NamedTuple):
    """A file of the project, which only the service can read."""

    folder: str
    name: str


_Source = _Mention | Callable[[], Attached]


def local_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


class Intake(QObject):
    refused = Signal()
    finished = Signal()

    def __init__(self, chats: Chats, drafts: Drafts) -> None:
        super().__init__(drafts)
        self._chats, self._drafts = chats, drafts
        # One at a time, so that attachments keep their order and big images do not pile up.
        self._waiting: deque[tuple[str, _Source]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def take_paste(self, data: QMimeData) -> bool:
        """False for text that belongs in the editor."""
        if files := local_files(data):
            self.add_files(files)
        # Spreadsheets offer a picture of the copied cells too; browsers offer an image's address.
        elif data.hasImage() and not any(each in data.text() for each in "\t\n"):
            from muxdesk.ui.composer.pictures import fit_image

            self._add([partial(fit_image, QImage(data.imageData()), "Pasted image")])
        elif len(text := data.text()) > LONG_PASTE_CHARS:
            self._add([partial(pasted_text, text)])
        else:
            return False
        return True

    def add_files(self, paths: Sequence[str | Path]) -> None:
        self._add([partial(read_attachment, Path(path)) for path in paths])

    def add_mentioned(self, relative: str) -> None:
        if folder := self._chats.current.folder:
            self._add([_Mention(folder, relative)])

    def add_part(self, part: Attached) -> None:
        self._add([lambda: part])

    def _add(self, readers: Sequence[_Source]) -> None:
        held = sum(not isinstance(part, Text) for part in self._drafts.parts)
        if held + len(self._waiting) + len(readers) > MAX_ATTACHMENTS:
            refusal = f"A message holds at most {MAX_ATTACHMENTS} attachments. Send these in turns."
            self._chats.bridge.alert(refusal, "warning")
            return
        was_busy = self.busy
        self._waiting.extend((self._chats.current_id, reader) for reader in readers)
        if self.busy and not was_busy:
            self._read_next()

    def _read_next(self) -> None:
        bridge, (_, source) = self._chats.bridge, self._waiting[0]

        def convert(file: FileContent) -> None:
            bridge.run_blocking(partial(as_attachment, file), self._on_read, self._on_read)

        if isinstance(source, _Mention):
            bridge.run(bridge.service.files.read(*source), convert, self._on_read, owner=self)
        else:
            bridge.run_blocking(source, self._on_read, self._on_read)

    def _on_read(self, outcome: Attached | MuxdeskError) -> None:
        chat_id, _ = self._waiting.popleft()
        if isinstance(outcome, MuxdeskError):
            self._chats.bridge.alert(str(outcome), "warning")
            self.refused.emit()
        elif outcome not in self._drafts.parts:
            self._drafts.add(chat_id, (outcome,))
        if self._waiting:
            self._read_next()
        else:
            self.finished.emit()
