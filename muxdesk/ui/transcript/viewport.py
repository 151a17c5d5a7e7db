"""Which blocks are in the viewport, and where.

The position is one block and its distance from the top, never a distance from the start. So
nothing that happens above or below that block can move it.
"""

import time
from collections import OrderedDict
from typing import NamedTuple

from muxdesk.ui.transcript.blocks.block import Block
from muxdesk.ui.transcript.flow import END, Flow
from muxdesk.ui.transcript.paint.look import current_look
from muxdesk.ui.transcript.paint.sheet import Sheet
from muxdesk.ui.transcript.state import BlockAddress

MAX_SHEETS = 600
_PREPARE_SECS = 0.003


class Anchor(NamedTuple):
    place: BlockAddress
    top: int = 0


class Placed(NamedTuple):
    place: BlockAddress
    block: Block
    sheet: Sheet
    top: int

    @property
    def bottom(self) -> int:
        return self.top + self.sheet.height


class Viewport:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.width = self.height = 0
        self.anchor = Anchor(END)
        # At the bottom, and staying there as more arrives.
        self.following = True
        self.at_top = True
        self.placed: list[Placed] = []
        # False while a block in view has slow work left for the next frame.
        self.prepared = True
        self._budget = 0.0
        self._upwards = True
        self._anchored: Sheet | None = None
        self._laid_out: OrderedDict[Block, None] = OrderedDict()

    def clear(self) -> None:
        self.placed = []
        self._laid_out.clear()

    def move_to(self, anchor: Anchor | None) -> None:
        """None is the bottom."""
        self.anchor, self.following, self._anchored = anchor or Anchor(END), anchor is None, None

    def move_by(self, distance: int) -> None:
        self._upwards = distance < 0
        if distance < 0 or not self.following:
            self.anchor = self.anchor._replace(top=self.anchor.top - distance)
            self.following = False

    def sheet(self, block: Block) -> Sheet:
        self._laid_out[block] = None
        self._laid_out.move_to_end(block)
        if len(self._laid_out) > max(MAX_SHEETS, self.height // 2):
            self._laid_out.popitem(last=False)[0].sheet = None
        started = time.perf_counter()
        self.prepared = block.prepare(started + self._budget) and self.prepared
        self._budget -= time.perf_counter() - started
        sheet = block.lay_out(current_look(), self.width)
        self.prepared = self.prepared and not sheet.awaited
        return sheet

    def arrange(self) -> None:
        self._budget, self.prepared = _PREPARE_SECS, True
        if not self.following:
            self.following = self._fill_from(self._reflowed_anchor())
        if self.following:
            self._fill_from(Anchor(END, self.height))
        # A stand-in's height is a guess, so hold on to a real block whenever one is in view.
        for held in [each for each in self.placed if each.block.loaded][:1] or self.placed[:1]:
            self.anchor, self._anchored = Anchor(held.place, held.top), held.sheet

    def look_ahead(self) -> bool:
        """A slice of the work for the half screen that scrolling shows next. True when done."""
        if self.following or not self.placed:
            return True
        deadline = time.perf_counter() + _PREPARE_SECS
        self._budget, self.prepared = _PREPARE_SECS, True
        first, last = self.placed[0].place, self.placed[-1].place
        ahead = self._flow.backwards(first) if self._upwards else self._flow.forwards(last)
        covered = 0
        for _, block in ahead:
            was_ready = block.sheet is not None
            covered += self.sheet(block).height
            if covered > self.height // 2:
                break
            if not was_ready and time.perf_counter() > deadline:
                return False
        return self.prepared

    def _reflowed_anchor(self) -> Anchor:
        """After a resize or a zoom, the same share of the top block stays hidden."""
        place, top = self.anchor
        old = self._anchored
        if old is None or top >= 0 or (old.width, old.look) == (self.width, current_look()):
            return self.anchor
        found = next(self._flow.forwards(place), None)
        height = self.sheet(found[1]).height if found else old.height
        return Anchor(place, round(top * height / max(1, old.height)))

    def _fill_from(self, anchor: Anchor) -> bool:
        """Returns whether the end came into view."""
        place, top = anchor
        earlier = self._flow.backwards(place)
        self.at_top = False
        while top > 0:
            if (found := next(earlier, None)) is None:
                top, self.at_top = 0, True
            else:
                place, top = found[0], top - self.sheet(found[1]).height
        self.at_top = self.at_top or (top == 0 and next(earlier, None) is None)
        self.placed = []
        for each, block in self._flow.forwards(place):
            if top >= self.height:
                return False
            sheet = self.sheet(block)
            if top + sheet.height > 0:
                self.placed.append(Placed(each, block, sheet, top))
            top += sheet.height
        return top <= self.height
