"""Goes to a file by part of its path, or to a chat by its title."""

import os
import re
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.routing import bare
from muxdesk.ui.chats import Chats
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.widgets.buttons import ENTER_KEYS
from muxdesk.ui.widgets.options import Option, match_options
from muxdesk.ui.widgets.popup import ChoicePopup

_PLACE = re.compile(r"(.*?)(?::(\d{0,9})(?::\d*)?)?")


class QuickOpen(ChoicePopup):
    """A file's value is `file:LINE:PATH`, with 0 for no line."""

    def __init__(self, window: QWidget, chats: Chats, options: list[Option], width: int) -> None:
        self._bridge, self._folder = chats.bridge, chats.current.folder
        self._paths: Sequence[str] = ()
        # The query that the paths answer, and whether one is on its way.
        self._answered, self._asking = "", False
        self._enter: QKeyEvent | None = None
        placeholder = "Go to a file or a chat" if self._folder else "Go to a chat"
        super().__init__(window, options, name="Palette", width=width, placeholder=placeholder)
        self.search.textChanged.connect(self._ask)

    def matching(self, query: str) -> list[Option]:
        """Files with the query in their name, then chats, then the other files."""
        (name, line), first, last = _split(query), list[Option](), list[Option]()
        for path in self._paths if name else ():
            folder, _, own = reveal(path).text.rpartition("/")
            value = f"file:{line}:{os.path.join(bare(self._folder or ''), path)}"
            is_near = name.lower() in (path if "/" in name else own).lower()
            (first if is_near else last).append(Option(value, own, folder, icon="file"))
        return [*first, *match_options(self._options, query), *last]

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Enter is meant for what has been typed, and not for a list from before.
        is_key = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress
        if is_key and isinstance(event, QKeyEvent) and event.key() in ENTER_KEYS and self._asking:
            self._enter = QKeyEvent(event.type(), event.key(), Qt.KeyboardModifier.NoModifier)
            return True
        return super().eventFilter(watched, event)

    def _ask(self) -> None:
        name = _split(self.search.text().strip())[0]
        if self._folder and name and name != self._answered and not self._asking:
            self._asking = True
            work = self._bridge.service.files.find(self._folder, name, afresh=not self._answered)
            answered = partial(self._on_found, name)
            self._bridge.run(work, answered, answered, owner=self)

    def _on_found(self, name: str, paths: Sequence[str] | MuxdeskError) -> None:
        moved_to = self.list.highlighted if self.list.currentIndex().row() > 0 else None
        self._answered, self._asking = name, False
        self._paths = () if isinstance(paths, MuxdeskError) else paths
        self._filter()
        self.list.highlight(moved_to)
        self._ask()
        if self._enter and not self._asking and self.isVisible():
            enter, self._enter = self._enter, None
            self.list.navigate(enter)


def _split(query: str) -> tuple[str, int]:
    found = _PLACE.fullmatch(query)
    return (found[1], int(found[2] or 0)) if found else (query, 0)
