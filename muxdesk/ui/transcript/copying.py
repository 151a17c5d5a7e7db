"""Copies the selection, fetching the pages that it runs through but that are not in memory."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QClipboard, QGuiApplication

from muxdesk.base.amounts import format_count
from muxdesk.conversation.sessions import Page
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.transcript.branch import PAGE, Branch
from muxdesk.ui.transcript.flow import END, Flow
from muxdesk.ui.transcript.selection import Selection, selected_text
from muxdesk.ui.transcript.state import BlockAddress, Position
from muxdesk.ui.transcript.surface import Surface


class Copier(QObject):
    def __init__(self, bridge: Bridge, surface: Surface) -> None:
        super().__init__(surface)
        self._bridge, self._surface, self._state = bridge, surface, surface.state
        # The text so far of the copy that is under way. A newer copy replaces the list.
        self._chunks: list[str] = []

    def select_all(self) -> None:
        self._surface.overlay.selection = Selection(Position(BlockAddress(0), 0), Position(END, 0))
        self._surface.update()

    def copy(self) -> None:
        selection = self._surface.overlay.selection
        if selection is None or selection.empty:
            return
        self._chunks = []
        if (text := self._text_at_hand(selection)) is not None:
            QGuiApplication.clipboard().setText(text)
        else:
            self._fetch(self._state.session_id, selection, selection.start.place.depth)

    def offer_to_middle_click(self) -> None:
        selection, clipboard = self._surface.overlay.selection, QGuiApplication.clipboard()
        if selection and clipboard.supportsSelection() and (text := self._text_at_hand(selection)):
            clipboard.setText(text, QClipboard.Mode.Selection)

    def _text_at_hand(self, selection: Selection) -> str | None:
        branch = self._state.branch
        first, last = selection.start.place.depth, min(selection.end.place.depth, branch.total)
        if last - first > 2 * PAGE or branch.missing_pages(first, last):
            return None
        return selected_text(selection, self._surface.flow.forwards(selection.start.place))

    def _fetch(self, session_id: str, selection: Selection, start: int) -> None:
        # The second page holds the results of the first page's last calls.
        work = self._bridge.service.sessions.page(session_id, start, 2 * PAGE)
        then = partial(self._on_page, self._chunks, session_id, selection, start)
        self._bridge.run(work, then, owner=self)

    def _on_page(
        self, chunks: list[str], session_id: str, selection: Selection, start: int, page: Page
    ) -> None:
        if chunks is not self._chunks:
            return
        state = replace(self._state, branch=Branch(page.total, page.entries))
        done = start + PAGE > min(selection.end.place.depth, page.total)
        first = max(selection.start, Position(BlockAddress(start), 0))
        last = selection.end if done else Position(BlockAddress(start + PAGE, -1), 0)
        flow = Flow(state, self._surface.flow.actions)
        chunks.append(selected_text(Selection(first, last), flow.forwards(first.place)))
        if not done:
            self._fetch(session_id, selection, start + PAGE)
            return
        text, self._chunks = "\n\n".join(filter(None, chunks)), []
        QGuiApplication.clipboard().setText(text)
        self._bridge.alert(f"Copied {format_count(len(text), 'character')}.")
