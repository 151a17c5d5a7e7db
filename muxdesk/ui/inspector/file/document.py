"""A Markdown file, drawn as a reply is."""

import re
from collections.abc import Callable

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QWidget

from muxdesk.protocol.viewing import ViewedFile
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.blocks.block import Block, Gap
from muxdesk.ui.transcript.blocks.markdown import MarkdownBlocks
from muxdesk.ui.transcript.copying import Copier
from muxdesk.ui.transcript.flow import START, Flow
from muxdesk.ui.transcript.keyboard import Keyboard
from muxdesk.ui.transcript.menu import build_menu
from muxdesk.ui.transcript.paint.text_box import Lettering
from muxdesk.ui.transcript.pointer import Pointer
from muxdesk.ui.transcript.rows.row import Row
from muxdesk.ui.transcript.state import State
from muxdesk.ui.transcript.surface import Surface
from muxdesk.ui.transcript.viewport import Anchor, Placed

_FRONT_MATTER = re.compile(r"\A---\n(\w[^`]*?\n)---\n")
_COMMENT = re.compile(r"^(```|~~~).*?^\1|^<!--.*?-->", re.DOTALL | re.MULTILINE)


class _DocumentFlow(Flow):
    """A chat with no messages, whose one row is the document."""

    blocks: list[Block] | None = None

    def _build(self, depth: int, row: Row) -> None:
        if depth == START.depth and self.blocks:
            row.sections[0] = self.blocks


class DocumentView(Surface):
    flow: _DocumentFlow

    def __init__(self, bridge: Bridge, find: Callable[[], object], parent: QWidget) -> None:
        super().__init__(bridge, State(), parent, _DocumentFlow)
        self.setAccessibleName("Document")
        copier = Copier(bridge, self)
        pointer, keyboard = Pointer(self), Keyboard(self, copier)
        pointer.selected.connect(copier.offer_to_middle_click)

        def open_menu(
            where: QPoint, _: object, under: Placed | None = None, link: str | None = None
        ) -> None:
            build_menu(self, copier, find, None, under, link).popup(where)

        for source in (pointer, keyboard):
            source.menu_requested.connect(open_menu)

    def show_file(self, file: ViewedFile, session_id: str | None) -> None:
        actions = self.flow.actions
        place = self.viewport.anchor if actions.beside == file.path else Anchor(START)
        self.state.session_id, actions.beside = session_id or "", file.path
        markdown = MarkdownBlocks((), Lettering(), actions.copy, actions.picture, joins_lines=True)
        text = _FRONT_MATTER.sub(r"```yaml\n\1```\n", file.text)
        text = _COMMENT.sub(lambda found: found[0] if found[1] else "", text)
        self.flow.blocks = [Gap(Space.L), *markdown.blocks(text), Gap(Space.XL)]
        self.overlay.clear()
        self.viewport.move_to(place)
        self.refresh()
