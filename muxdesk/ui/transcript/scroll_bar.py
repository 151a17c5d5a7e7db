"""A scroll bar for a transcript whose height nobody knows: measured where seen, else guessed."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractSlider, QScrollBar, QWidget

from muxdesk.conversation.messages import Message
from muxdesk.conversation.sessions import Entry
from muxdesk.ui.transcript.blocks.block import Skeleton
from muxdesk.ui.transcript.flow import START, Flow
from muxdesk.ui.transcript.state import END_DEPTH, BlockAddress
from muxdesk.ui.transcript.viewport import Anchor, Viewport

_Action = QAbstractSlider.SliderAction
_STEPS = (
    _Action.SliderPageStepAdd.value,
    _Action.SliderPageStepSub.value,
    _Action.SliderSingleStepAdd.value,
    _Action.SliderSingleStepSub.value,
)


class TranscriptScrollBar(QScrollBar):
    scrolled = Signal()

    def __init__(self, flow: Flow, viewport: Viewport, parent: QWidget) -> None:
        super().__init__(Qt.Orientation.Vertical, parent)
        self._flow, self._viewport = flow, viewport
        # One for each message, one for the streaming reply and one for the status under it.
        self._heights: list[int] = []
        self.setAccessibleName("Transcript position")
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setSingleStep(48)
        self.actionTriggered.connect(self._on_action)
        self.sliderReleased.connect(self.scrolled)

    def forget(self) -> None:
        self._heights = []

    def estimate(self, entries: Iterable[Entry]) -> None:
        if not self.isSliderDown():
            self._resize()
            for entry in entries:
                self._heights[entry.message.depth] = _guess(entry.message)

    def sync(self) -> None:
        """While the handle is held the scale stays as it is, or the handle would slip away."""
        viewport = self._viewport
        if self.isSliderDown() or not viewport.placed:
            return
        self._resize()
        first, total = viewport.placed[0], self._flow.state.branch.total
        depths = range(first.place.depth, min(viewport.placed[-1].place.depth, total) + 1)
        self._heights[depths.start : depths.stop] = [0] * len(depths)
        for depth in self._flow.state.turns.shown(depths):
            self._heights[depth] = self._flow.row(depth).height
        self._heights[-1] = self._flow.row(END_DEPTH).height
        above = sum(self._heights[: min(first.place.depth, total + 1)]) - first.top
        for section, blocks in self._flow.row(first.place.depth).sections.items():
            if section <= first.place.section:
                earlier = blocks[: first.place.block] if section == first.place.section else blocks
                above += sum([block.height for block in earlier])
        fits = viewport.at_top and viewport.following
        maximum = max(2, sum(self._heights) - viewport.height)
        self.setRange(0, 0 if fits else maximum)
        self.setPageStep(viewport.height)
        between = 0 if viewport.at_top else max(1, min(above, maximum - 1))
        self.setValue(maximum if viewport.following else between)
        self.setVisible(not fits)

    def _resize(self) -> None:
        wanted = self._flow.state.branch.total + 2
        if len(self._heights) != wanted:
            known = self._heights[:-2][: wanted - 2]
            self._heights = [*known, *[Skeleton.HEIGHT] * (wanted - 2 - len(known)), 0, 0]

    def _on_action(self, action: int) -> None:
        position = self.sliderPosition()
        if position >= self.maximum():
            self._viewport.move_to(None)
        elif position <= 0:
            self._viewport.move_to(Anchor(START))
        elif action in _STEPS:
            self._viewport.move_by(position - self.value())
        else:
            self._viewport.move_to(self._anchor_at(position))
        self.scrolled.emit()

    def _anchor_at(self, position: int) -> Anchor:
        ends = list(accumulate(self._heights))
        index = min(bisect_right(ends, position), len(ends) - 1)
        share = 1 - (ends[index] - position) / max(1, self._heights[index])
        depth = index if index <= self._flow.state.branch.total else END_DEPTH
        remaining = int(share * self._flow.row(depth).height)
        for place, block in self._flow.blocks_of(depth):
            if remaining < block.height:
                return Anchor(place, -remaining if block.loaded else 0)
            remaining -= block.height
        return Anchor(BlockAddress(depth))


def _guess(message: Message) -> int:
    if message.role == "tool":
        return 0
    if message.role in ("compaction", "notice"):
        return 40
    if not (text := message.text) and message.calls:
        # Most such replies are folded away.
        return 6
    height = 19 * text.count("\n") + 23 * (len(text) // 130)
    return (
        85 + min(height, 550) if message.role == "user" else 28 * len(message.parts) + 24 + height
    )
