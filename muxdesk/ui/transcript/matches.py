"""Where some text occurs in one row."""

from itertools import islice

from muxdesk.ui.markdown.needle import Needle
from muxdesk.ui.transcript.selection import Selection
from muxdesk.ui.transcript.state import BlockAddress, Position
from muxdesk.ui.transcript.surface import Surface


class RowMatches:
    """The matches in one row, whose folds open if they hide any.

    There may be a million, so they are only counted until one is asked for.
    """

    def __init__(self, surface: Surface, depth: int, needle: Needle) -> None:
        self._needle = needle
        self._blocks: list[tuple[BlockAddress, str, int]] = []
        flow = surface.flow
        if (message := flow.message(depth)) is not None:
            flow.state.seeking = (message.id, needle)
            flow.invalidate()
            for place, block in flow.blocks_of(depth):
                if count := needle.count(text := block.text):
                    self._blocks.append((place, text, count))
            flow.state.seeking = None
            surface.schedule()

    def __len__(self) -> int:
        return sum([count for _, _, count in self._blocks])

    def __getitem__(self, index: int) -> Selection:
        for place, text, count in self._blocks:
            if index < count:
                start, end = next(islice(self._needle.spans(text), index, None))
                return Selection(Position(place, start), Position(place, end))
            index -= count
        raise IndexError(index)
