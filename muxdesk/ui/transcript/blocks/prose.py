"""Paragraphs, formulas on lines of their own, and the markers of list items."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from PySide6.QtCore import QRectF

from muxdesk.ui.markdown.inline import with_links
from muxdesk.ui.markdown.nodes import BULLET, CHECKED, UNCHECKED
from muxdesk.ui.markdown.styled import Span, Styled, pieces
from muxdesk.ui.transcript.blocks.block import Block, Frames
from muxdesk.ui.transcript.paint.sheet import Sheet
from muxdesk.ui.transcript.paint.sideways import Sideways
from muxdesk.ui.transcript.paint.text_box import Lettering

_CHARS_PER_LINE = 105
# One that would have to shrink further to fit scrolls instead.
_LEAST_SCALE = 0.8


class Paragraph(Block):
    selectable = True

    def __init__(
        self,
        frames: Frames,
        source: str,
        parse: Callable[[str], Styled],
        lettering: Lettering,
        lead: str,
    ) -> None:
        super().__init__(frames, 23 * (1 + source.count("\n") + len(source) // _CHARS_PER_LINE))
        self.lead = lead
        # Either hangs in the indent before the first line.
        self.marker = self.icon = ""
        self.source = source
        self._parse = parse
        self._lettering = lettering

    @cached_property
    def _styled(self) -> Styled:
        return self._parse(self.source)

    @property
    def text(self) -> str:
        return self._styled.text

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        left, pitch = area.x() - sheet.px(22), sheet.look.line_heights[self._lettering.face]
        height = sheet.text(self._styled, self._lettering, area)
        top, mirrored = sheet.boxes[-1].first_line_drop, self._lettering.align == "right"
        if self.marker:
            x = area.right() + sheet.px(6) if mirrored else left
            self._draw_marker(sheet, QRectF(x, top, sheet.px(16), pitch), mirrored)
        if self.icon:
            sheet.icon(self.icon, QRectF(left, 0, sheet.px(14), pitch), self._lettering.colour)
        return height

    def _draw_marker(self, sheet: Sheet, box: QRectF, mirrored: bool) -> None:
        if self.marker == BULLET:
            sheet.rounded(_centred(box, sheet.px(5)), "text_faint")
        elif self.marker == UNCHECKED:
            sheet.rounded(_centred(box, sheet.px(14)), "", "text_faint", radius=3.5)
        elif self.marker == CHECKED:
            square = _centred(box, sheet.px(14))
            sheet.rounded(square, "accent", radius=4)
            sheet.icon("check", square, "on_accent", 12)
        elif mirrored:
            face, number = self._lettering.face, f".{self.marker.removesuffix('.')}"
            box.setWidth(sheet.label_width(number, face))
            sheet.label(number, box, face, "text_muted")
        else:
            face = self._lettering.face
            box.setLeft(box.right() + 1 - sheet.label_width(self.marker, face))
            sheet.label(self.marker, box, face, "text_muted")


def _centred(box: QRectF, side: int) -> QRectF:
    centre = box.center()
    return QRectF(round(centre.x() - side / 2), round(centre.y() - side / 2), side, side)


def paragraphs(
    frames: Frames,
    source: str,
    parse: Callable[[str], Styled],
    lettering: Lettering,
) -> list[Paragraph]:
    """One block, or several if the text is too long to lay out between two frames."""
    blocks: list[Paragraph] = []
    lead = "\n\n"
    *earlier, last = pieces(source)
    for piece in earlier:
        blocks.append(Paragraph(frames, piece.removesuffix("\n"), parse, lettering, lead))
        lead = "\n" if piece.endswith("\n") else ""
    return [*blocks, Paragraph(frames, last, parse, lettering, lead)]


def plain_text(frames: Frames, text: str, lettering: Lettering) -> list[Block]:
    """Text as it was typed."""
    return [*paragraphs(frames, text, with_links, lettering)]


class DisplayFormula(Block):
    """A formula on lines of its own."""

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
        from muxdesk.ui.markdown.typesetter import typeset
        from muxdesk.ui.transcript.paint.formula import formula_of

        lettering, look, formula = self._lettering, sheet.look, None
        # Held, so that it is not forgotten while it is in view.
        svg = self._typesetting = typeset(self._typed)
        if svg.done():
            formula = formula_of(svg.result(), look.colour(lettering.colour).name())
        else:
            sheet.awaited.append(svg)
        if formula is None:
            return sheet.text(Styled(self._typed), replace(lettering, face="mono"), area)
        least = _LEAST_SCALE * formula.width * look.fonts[lettering.face].pixelSize()
        styled = Styled(self._typed, (Span(0, len(self._typed), "formula"),))
        place = self.sideways.enter(sheet, area, least)
        height = sheet.text(styled, replace(lettering, align="center"), place)
        return height + self.sideways.draw_bar(sheet, area.translated(0, height))
