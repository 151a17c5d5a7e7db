"""The selected stretch of text, which may run across any number of blocks and messages."""

import re
from collections.abc import Iterable

from muxdesk.base.records import record
from muxdesk.ui.transcript.blocks.block import Block
from muxdesk.ui.transcript.state import BlockAddress, Position

_WORD = re.compile(r"\w+|\s+|.")


@record
class Selection:
    # Where it began, and the end that moves.
    origin: Position
    caret: Position

    @property
    def start(self) -> Position:
        return min(self.origin, self.caret)

    @property
    def end(self) -> Position:
        return max(self.origin, self.caret)

    @property
    def empty(self) -> bool:
        return self.origin == self.caret

    def within(self, place: BlockAddress, length: int) -> tuple[int, int] | None:
        """The offsets that it covers in one block."""
        start, end = self.start, self.end
        if not start.place <= place <= end.place:
            return None
        return (
            start.offset if place == start.place else 0,
            end.offset if place == end.place else length,
        )


def word_at(position: Position, text: str) -> Selection:
    for word in _WORD.finditer(text):
        if word.end() > min(position.offset, len(text) - 1):
            start, end = (Position(position.place, offset) for offset in word.span())
            return Selection(start, end)
    return Selection(position, position)


def selected_text(selection: Selection, blocks: Iterable[tuple[BlockAddress, Block]]) -> str:
    """`blocks` start no later than the selection does."""
    chunks: list[str] = []
    previous: BlockAddress | None = None
    for place, block in blocks:
        if place > selection.end.place:
            break
        if block.selectable and (stretch := selection.within(place, len(block.text))):
            if previous is not None:
                # A new section is a new paragraph, and a list item keeps its marker there too.
                apart = place[:2] != previous[:2]
                chunks.append("\n\n" + block.lead.lstrip("\n") if apart else block.lead)
            elif stretch[0] == 0 and place < selection.end.place:
                chunks.append(block.lead.lstrip("\n"))
            chunks.append(block.text[slice(*stretch)])
            previous = place
    return "".join(chunks)
