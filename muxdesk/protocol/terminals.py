"""Terminals: what a client is shown of one, and what it may do to one."""

from typing import Literal

from muxdesk.base.records import record

# A number from 0 to 255 in the palette, "#rrggbb", or None for the theme's own.
Colour = int | str | None
# The bits of `Run.effects`.
BOLD, ITALIC, FAINT, INVERSE, UNDERLINE, STRUCK = 1, 2, 4, 8, 16, 32
# The bits of `modifiers`.
SHIFT, CTRL, ALT, SUPER = 1, 2, 4, 8
# A row of the view, its first column, and the column after its last.
Stretch = tuple[int, int, int]


@record
class TerminalInfo:
    id: str
    session_id: str
    title: str
    # The task that it belongs to, or None for a terminal that the user opened.
    process_id: str | None = None


@record
class Run:
    """Neighbouring cells in one style: ASCII text, or one other character with its marks."""

    column: int
    width: int
    text: str
    foreground: Colour = None
    background: Colour = None
    effects: int = 0


@record
class Row:
    runs: tuple[Run, ...] = ()
    # Whether its line goes on in the next row.
    wraps: bool = False


@record
class Cursor:
    column: int
    row: int
    shape: Literal["bar", "block", "underline"] = "block"


@record
class Frame:
    """The view of a terminal, with only the rows that differ from the frame before."""

    columns: int
    height: int
    changed: tuple[tuple[int, Row], ...] = ()
    # None while it is hidden or scrolled out of view.
    cursor: Cursor | None = None
    # How many rows lie above the view, and how many there are in all.
    top: int = 0
    total: int = 0
    selected: tuple[Stretch, ...] = ()
    # Also true while the selection is out of view.
    has_selection: bool = False
    matches: tuple[Stretch, ...] = ()
    wants_mouse: bool = False


@record
class Found:
    """Which match is selected, counted from 1 at the newest, and how many there are."""

    number: int
    count: int


@record
class Colours:
    """The theme's colours as "#rrggbb", for programs that ask whether it is light or dark."""

    foreground: str
    background: str


@record
class Key:
    # As in the W3C's key codes, in snake case: "a", "digit_1", "arrow_up", "f5". May be empty.
    name: str
    # The character on the key, with Shift applied and Ctrl not.
    text: str = ""
    modifiers: int = 0


@record
class Typed:
    """Text from an input method."""

    text: str


@record
class Pasted:
    text: str


@record
class Mouse:
    action: Literal["press", "release", "motion"]
    button: Literal["left", "middle", "right"] | None
    column: int
    row: int
    modifiers: int = 0


@record
class Wheel:
    """Goes to a program that wants it, and otherwise scrolls. Negative rows are upwards."""

    rows: int
    column: int = 0
    row: int = 0
    modifiers: int = 0


@record
class Focus:
    gained: bool


@record
class Scroll:
    # The row to put at the top of the view.
    top: int


@record
class Select:
    """Begins a selection at a cell of the view, or extends it to there.

    By cells, `column` is the boundary before that cell, so a click alone selects nothing.
    """

    column: int
    row: int
    unit: Literal["cell", "word", "line", "all"] = "cell"
    extends: bool = False


Input = Key | Typed | Pasted | Mouse | Wheel | Focus | Scroll | Select
