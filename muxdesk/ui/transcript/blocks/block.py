"""What every block has, and the frames that run down a stretch of blocks."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QWidget

from muxdesk.base.records import record
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.paint.look import Look
from muxdesk.ui.transcript.paint.sheet import Sheet

if TYPE_CHECKING:
    from muxdesk.ui.transcript.paint.sideways import Sideways

_CORNER = 8


@record
class Frame:
    """An indent, perhaps with a fill and a border, or a bar down its indented side."""

    left: int
    right: int = 0
    fill: str = ""
    border: str = ""
    bar: str = ""


Frames = tuple[Frame, ...]
INDENT = Frame(22)
QUOTE = Frame(Space.L, bar="border_strong")
PANEL = Frame(Space.M, Space.M, "code_background", "border")
CARD = Frame(Space.L, Space.L, "surface", "border")


class Block:
    """Subclasses draw into a sheet. Lengths given to a block are at 100% zoom."""

    selectable = False
    # What separates its text from the text before it, when both are copied.
    lead = "\n"
    # False for a stand-in, which scrolling must not hold on to.
    loaded = True
    # All the lines of the code or output that it is part of.
    code: Sequence[str] = ()
    sideways: "Sideways | None" = None
    _laid_out_for: object = None

    def __init__(self, frames: Frames = (), height: int = 28) -> None:
        self.frames = frames
        # An estimate until it is first laid out.
        self.height = height
        self.sheet: Sheet | None = None

    @property
    def text(self) -> str:
        """What can be selected, found and copied. Its sheet's boxes show exactly this."""
        return ""

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        """Fills `area` from its top, and returns the height used."""
        raise NotImplementedError

    def prepare(self, deadline: float) -> bool:
        """Slow work, in slices, while it is visible. False asks for another slice."""
        return True

    def layout_key(self, look: Look) -> object:
        """Whatever its layout depends on, beside the look and the width."""
        return self.sideways and self.sideways.offset

    def lay_out(self, look: Look, width: int) -> Sheet:
        old = self.sheet
        is_same = old is not None and self._laid_out_for == (look, width, self.layout_key(look))
        if old and is_same and not (old.awaited and any(each.done() for each in old.awaited)):
            return old
        sheet = Sheet(look, width)
        edges: list[tuple[Frame, int, int]] = []
        left, right = 0, width
        for frame in self.frames:
            edges.append((frame, left, right))
            # Deep nesting stops indenting before it squeezes the text out.
            left = min(left + look.px(frame.left), width // 2)
            right = max(right - look.px(frame.right), left + width // 4)
        self.height = sheet.height = self.draw(sheet, QRectF(left, 0, right - left, 0))
        for frame, left, right in edges:
            _draw_frame(sheet, frame, QRectF(left, 0, right - left, sheet.height))
        self.sheet, self._laid_out_for = sheet, (look, width, self.layout_key(look))
        return sheet


def _draw_frame(sheet: Sheet, frame: Frame, rect: QRectF) -> None:
    if frame.fill:
        sheet.fill(rect, frame.fill, "frame")
    if frame.border:
        sheet.fill(QRectF(rect.x(), 0, 1, rect.height()), frame.border, "frame")
        sheet.fill(QRectF(rect.right() - 1, 0, 1, rect.height()), frame.border, "frame")
    if frame.bar:
        x = rect.x() if frame.left else rect.right() - 2
        sheet.fill(QRectF(x, 0, 2, rect.height()), frame.bar, "frame")


class Gap(Block):
    def __init__(self, size: int, frames: Frames = ()) -> None:
        super().__init__(frames, size)
        self._size = size

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        return sheet.px(self._size)


class Cap(Block):
    """The rounded top or bottom of a frame."""

    def __init__(self, outer: Frames, frame: Frame, *, top: bool, size: int = _CORNER) -> None:
        super().__init__(outer, size)
        self._frame, self._top, self._size = frame, top, size

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        height, frame = sheet.px(self._size), self._frame
        clip = QRectF(area.x(), 0, area.width(), height)
        beyond = 4 * _CORNER
        whole = clip.adjusted(0, 0, 0, beyond) if self._top else clip.adjusted(0, -beyond, 0, 0)
        sheet.rounded(whole, frame.fill, frame.border, radius=sheet.px(_CORNER), clip=clip)
        return height


def capped(outer: Frames, frame: Frame, inside: list[Block], size: int = _CORNER) -> list[Block]:
    """`inside` must already be framed by `(*outer, frame)`."""
    return [
        Cap(outer, frame, top=True, size=size),
        *inside,
        Cap(outer, frame, top=False, size=size),
    ]


class Hairline(Block):
    """With `bleed`, it runs through the padding of its innermost frame."""

    def __init__(self, frames: Frames, margin: int, *, bleed: bool = False) -> None:
        super().__init__(frames, 2 * margin + 1)
        self._margin, self._bleed = margin, bleed

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        margin = sheet.px(self._margin)
        line = QRectF(area.x(), margin, area.width(), 1)
        sheet.fill(bled(sheet, self.frames, line) if self._bleed else line, "border")
        return 2 * margin + 1


def bled(sheet: Sheet, frames: Frames, rect: QRectF) -> QRectF:
    """`rect`, widened up to the border of the innermost frame."""
    return rect.adjusted(1 - sheet.px(frames[-1].left), 0, sheet.px(frames[-1].right) - 1, 0)


class Skeleton(Block):
    """Stands in for a message whose page is on its way."""

    loaded = False
    HEIGHT = 88

    def __init__(self) -> None:
        super().__init__(height=self.HEIGHT)

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        for row, share in enumerate((0.9, 0.96, 0.55)):
            bar = QRectF(0, sheet.px(20 + 23 * row), area.width() * share, sheet.px(10))
            sheet.rounded(bar, "hover", radius=4)
        return sheet.px(self.HEIGHT)


class Embedded(Block):
    """Room for a real widget. `fit` arranges it for a width and returns its height."""

    def __init__(self, frames: Frames, widget: QWidget, fit: Callable[[int], int]) -> None:
        super().__init__(frames)
        self.widget, self._fit = widget, fit

    def draw(self, sheet: Sheet, area: QRectF) -> int:
        height = self._fit(int(area.width()))
        sheet.widget = (self.widget, QRectF(area.x(), 0, area.width(), height))
        return height
