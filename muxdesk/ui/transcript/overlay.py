"""Paints the visible blocks, with what comes and goes on top: hover, focus, selection, matches."""

import time
from dataclasses import dataclass
from itertools import islice

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from muxdesk.ui.markdown.needle import Needle
from muxdesk.ui.theme import paint_icon
from muxdesk.ui.transcript.paint.sheet import Sheet, paint_rounded
from muxdesk.ui.transcript.selection import Selection
from muxdesk.ui.transcript.state import BlockAddress
from muxdesk.ui.transcript.viewport import Placed

# A control's block and name. It outlives the control itself, which goes with every new layout.
Target = tuple[BlockAddress, str]
_MAX_MATCHES_PER_BLOCK = 300


@dataclass
class Overlay:
    hovered: Target | None = None
    focused: Target | None = None
    # The control that has just copied something, and shows a tick for it.
    copied: Target | None = None
    hovered_depth: int | None = None
    # The message that the keyboard is on, or that a search led to.
    current_depth: int | None = None
    selection: Selection | None = None
    needle: Needle | None = None
    match: Selection | None = None

    def clear(self) -> None:
        self.hovered = self.focused = self.copied = self.selection = None
        self.hovered_depth = self.current_depth = None

    def paint(self, painter: QPainter, placed: Placed) -> None:
        """The painter's origin is the block's top left corner."""
        sheet, place = placed.sheet, placed.place
        for stroke in sheet.layers["frame"]:
            stroke(painter)
        if place.depth == self.current_depth:
            mark = QRectF(-sheet.px(14), 0, 2, sheet.height)
            painter.fillRect(mark, sheet.look.colour("accent"))
        if sheet.window is None:
            self._paint_content(painter, placed)
            return
        left, right = sheet.window
        painter.save()
        painter.setClipRect(QRectF(left, 0, right - left, sheet.height))
        self._paint_content(painter, placed)
        painter.restore()

    def _paint_content(self, painter: QPainter, placed: Placed) -> None:
        sheet, place = placed.sheet, placed.place
        for stroke in sheet.layers["back"]:
            stroke(painter)
        if sheet.controls:
            self._paint_controls(painter, placed)
        if (sheet.boxes or sheet.stands_for_text) and (self.needle or self.selection):
            self._paint_ranges(painter, placed)
        for stroke in sheet.layers["front"]:
            stroke(painter)
        focused_depth = self.focused[0].depth if self.focused else None
        if place.depth in (self.hovered_depth, self.current_depth, focused_depth):
            for stroke in sheet.layers["quiet"]:
                stroke(painter)
        for rect in sheet.spinners:
            _paint_spinner(painter, sheet, rect)
        if self.copied is not None and self.copied[0] == place:
            self._paint_tick(painter, placed)

    def _paint_controls(self, painter: QPainter, placed: Placed) -> None:
        look = placed.sheet.look
        for control in placed.sheet.controls:
            if (placed.place, control.name) == self.hovered and not control.link:
                paint_rounded(painter, look, control.rect, "hover")
            if (placed.place, control.name) == self.focused:
                paint_rounded(painter, look, control.rect, "", "accent_text")

    def _paint_tick(self, painter: QPainter, placed: Placed) -> None:
        for control in placed.sheet.controls:
            if (placed.place, control.name) == self.copied:
                for fill in ("background", "success_soft"):
                    paint_rounded(painter, placed.sheet.look, control.rect, fill)
                paint_icon(painter, "check", control.rect, "success", 14)

    def _paint_ranges(self, painter: QPainter, placed: Placed) -> None:
        sheet, text = placed.sheet, placed.block.text
        if self.needle is not None:
            current = self.match.within(placed.place, len(text)) if self.match else None
            for span in islice(self.needle.spans(text), _MAX_MATCHES_PER_BLOCK):
                if span != current:
                    _wash(painter, sheet, span, "match")
            if current is not None:
                _wash(painter, sheet, current, "match_current")
        if self.selection is not None and not self.selection.empty:
            stretch = self.selection.within(placed.place, len(text))
            if stretch is not None:
                _wash(painter, sheet, stretch, "selection", least=0 if text else sheet.px(5))


def _wash(
    painter: QPainter, sheet: Sheet, stretch: tuple[int, int], colour: str, least: int = 0
) -> None:
    if sheet.stands_for_text is not None and stretch[0] < stretch[1]:
        painter.fillRect(sheet.stands_for_text, sheet.look.colour(colour))
    for box in sheet.boxes:
        for rect in box.rects(*stretch):
            rect.setWidth(max(rect.width(), least))
            painter.fillRect(rect, sheet.look.colour(colour))


def _paint_spinner(painter: QPainter, sheet: Sheet, rect: QRectF) -> None:
    ring = QRectF(0, 0, sheet.px(11), sheet.px(11))
    ring.moveCenter(rect.center())
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(sheet.look.colour("border_strong"), 1.5))
    painter.drawEllipse(ring)
    pen = QPen(sheet.look.colour("accent_text"), 1.5)
    pen.setCapStyle(Qt.PenCapStyle.RoundCap)
    painter.setPen(pen)
    painter.drawArc(ring, -int(time.monotonic() % 1 * 360 * 16), 100 * 16)
    painter.restore()
