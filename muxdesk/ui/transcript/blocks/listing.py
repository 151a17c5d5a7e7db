"""Code and output: one block a line, so that only visible lines cost anything.

Far down a long listing one block stands for a run of lines, so that making them costs little too.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from PySide6.QtCore import QRectF

from muxdesk.ui.markdown.diff import LineKind, loose_kind
from muxdesk.ui.markdown.highlight import Highlighter
from muxdesk.ui.markdown.styled import PIECE_CHARS, Span, Styled, hides_something, pieces, reveal
from muxdesk.ui.transcript.blocks.block import Block, Frames, bled
from muxdesk.ui.transcript.paint.sheet import Sheet
from muxdesk.ui.transcript.paint.text_box import Lettering

_SINGLE_LINES, _RUN_LINES, _RUN_CHARS = 1024, 32, 4 * PIECE_CHARS
_DIFF_COLOURS: dict[LineKind, tuple[str, str]] = {
    "added": ("diff_added", "diff_added_background"),
    "removed": ("diff_removed", "diff_removed_background"),
    "hunk": ("diff_hunk", ""),
    "meta": ("text_faint", ""),
    "context": ("text", ""),
}


class Line(Block):
    """Long lines wrap: nothing is ever hidden off to one side."""

    selectable = True
    colour = "text"
    wash = ""
    # The highlighter, and this line's index in it.
    syntax: tuple[Highlighter, int] | None = None
    revealing = False

    def __init__(self, frames: Frames, text: str) -> None:
        super().__init__(frames, 19 * (1 + len(text) // 100))
        self._text = text
        self.spans: tuple[Span, ...] = ()

    @property
    def text(self) -> str:
        return reveal(self._text).text if self.revealing else self._text

    def prepare(self, deadline: float) -> bool:
        if self.syntax is None:
            return True
        highlighter, index = self.syntax
        done = highlighter.advance(index, deadline)
        if (spans := highlighter.spans(index)) != self.spans:
            self.spans, self.sheet = spans, None
        return done

    def draw(self, sheet: Sheet, area: QRectF, start: int = 0) -> int:
        styled = reveal(self._text) if self.revealing else Styled(self._text)
        # Spelling characters out has moved the rest, so such a line goes without syntax colours.
        shown = styled if styled.spans else Styled(styled.text, self.spans)
        lettering = Lettering("mono", self.colour)
        height = sheet.text(shown, lettering, area, start)
        if self.wash:
            sheet.fill(bled(sheet, self.frames, area.adjusted(0, 0, 0, height)), self.wash)
        return height


class _Run(Block):
    """Lines whose own blocks are made only when it is drawn."""

    selectable = True

    def __init__(self, frames: Frames, text: str, make: Callable[[], list[Line]]) -> None:
        super().__init__(frames, 19 * (1 + text.count("\n")))
        self._text, self._make = text, make

    @property
    def text(self) -> str:
        return self._text

    @cached_property
    def _lines(self) -> list[Line]:
        return self._make()

    def prepare(self, deadline: float) -> bool:
        before = [line.spans for line in self._lines]
        done = all([line.prepare(deadline) for line in self._lines])  # noqa: C419
        if [line.spans for line in self._lines] != before:
            self.sheet = None
        return done

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        top, start = 0, -1
        for line in self._lines:
            start += len(line.lead)
            top += line.draw(sheet, area.translated(0, top), start)
            start += len(line.text)
        return top


def in_runs(
    frames: Frames,
    lines: Sequence[str],
    first: int,
    make: Callable[[int, Sequence[str]], list[Line]],
    revealing: bool,
) -> Iterator[tuple[int, list[Block]]]:
    """The blocks from line `first` on, a line or a run at a time, each with its first index."""
    for index in range(first, min(len(lines), _SINGLE_LINES)):
        yield index, [*make(index, [lines[index]])]
    for index in range(max(first, _SINGLE_LINES), len(lines), _RUN_LINES):
        run = lines[index : index + _RUN_LINES]
        text = "\n".join(run)
        if revealing and hides_something(text):
            text = "\n".join([reveal(line).text for line in run])
        whole = len(text) <= _RUN_CHARS
        yield (
            index,
            [_Run(frames, text, partial(make, index, run))] if whole else [*make(index, run)],
        )


class Listing:
    """Lines in some language. They may grow, and those that stay keep their layout."""

    def __init__(
        self, frames: Frames, language: str = "", colour: str = "text", *, revealing: bool = False
    ) -> None:
        self.blocks: list[Block] = []
        self.lines: list[str] = []
        self._frames, self._colour, self._revealing = frames, colour, revealing
        self._is_diff = language.lower() in ("diff", "patch", "udiff")
        self._highlighter = Highlighter(language, ()) if language and not self._is_diff else None
        # Where the last line or run starts, in the lines and in the blocks.
        self._last = (0, 0)

    def grow(self, lines: Sequence[str]) -> list[Block]:
        """All but the last of the lines so far must be unchanged."""
        first, first_block = self._last
        self.lines[first:] = lines[first:]
        if self._highlighter is not None:
            self._highlighter.grow(lines)
        del self.blocks[first_block:]
        for index, blocks in in_runs(self._frames, lines, first, self._make, self._revealing):
            self._last = (index, len(self.blocks))
            for block in blocks:
                block.code = self.lines
            self.blocks += blocks
        return self.blocks

    def _make(self, first: int, run: Sequence[str]) -> list[Line]:
        return [each for index, line in enumerate(run, first) for each in self._line(index, line)]

    def _line(self, index: int, line: str) -> list[Line]:
        blocks = _line_blocks(self._frames, line, self._revealing)
        for block in blocks:
            block.colour = self._colour
            if self._is_diff:
                block.colour, block.wash = _DIFF_COLOURS[loose_kind(line)]
            elif self._highlighter is not None and len(blocks) == 1:
                block.syntax = (self._highlighter, index)
        if index == 0:
            blocks[0].lead = "\n\n"
        return blocks

    def continues_as(self, lines: Sequence[str]) -> bool:
        kept = max(0, len(self.lines) - 1)
        return len(lines) >= len(self.lines) and list(lines[:kept]) == self.lines[:kept]

    def finish(self) -> None:
        if self._highlighter is not None:
            self._highlighter.finish()


def split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _line_blocks(frames: Frames, line: str, revealing: bool) -> list[Line]:
    # A character that is spelled out takes up to ten.
    size = PIECE_CHARS // 4 if revealing else PIECE_CHARS
    blocks = [Line(frames, piece) for piece in pieces(line, size)]
    for index, block in enumerate(blocks):
        block.revealing = revealing
        block.lead = "" if index else "\n"
    return blocks


class Tail(Block):
    """The last lines of a running command, cut to one row each so that they hold still."""

    def __init__(self, frames: Frames, lines: Sequence[str]) -> None:
        super().__init__(frames, 19 * len(lines))
        self.lines = lines

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        pitch = sheet.look.line_heights["mono"]
        for row, line in enumerate(self.lines):
            box = QRectF(area.x(), row * pitch, area.width(), pitch)
            sheet.label(line, box, "mono", "text_muted")
        return pitch * len(self.lines)
