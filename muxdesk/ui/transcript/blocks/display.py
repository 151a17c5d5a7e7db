"""A formula on lines of its own."""

from dataclasses import replace

from PySide6.QtCore import QRectF

from muxdesk.ui.markdown.styled import Span, Styled
from muxdesk.ui.transcript.blocks.block import Block, Frames
from muxdesk.ui.transcript.paint.formula import typeset
from muxdesk.ui.transcript.paint.sheet import Sheet
from muxdesk.ui.transcript.paint.sideways import Sideways
from muxdesk.ui.transcript.paint.text_box import Lettering

# One that would have to shrink further to fit scrolls instead.
_LEAST_SCALE = 0.8


class DisplayFormula(Block):
    selectable = True
    lead = "\n\n"
    sideways: Sideways

    def __init__(self, frames: Frames, typed: str, lettering: Lettering) -> None:
        super().__init__(frames, 44)
        self._typed, self._lettering = typed, lettering
        self.sideways = Sideways()

    @property
    def text(self) -> str:
        return self._typed

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        lettering, look = self._lettering, sheet.look
        formula = typeset(self._typed, look.colour(lettering.colour).name())
        if formula is None:
            return sheet.text(Styled(self._typed), replace(lettering, face="mono"), area)
        least = _LEAST_SCALE * formula.width * look.fonts[lettering.face].pixelSize()
        styled = Styled(self._typed, (Span(0, len(self._typed), "formula"),))
        place = self.sideways.enter(sheet, area, least)
        height = sheet.text(styled, replace(lettering, align="center"), place)
        return height + self.sideways.draw_bar(sheet, area.translated(0, height))
