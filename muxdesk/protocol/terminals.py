"""Terminals: what a client is shown of one, and what it may do to one."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal, NamedTuple

from muxdesk.base.records import record
from muxdesk.conversation.events import Event

# A number from 0 to 255 in the palette, "#rrggbb", or None for the theme's own.
Colour = int | str | None
# The bits of `Run.effects`.
BOLD, ITALIC, FAINT, INVERSE, UNDERLINE, STRUCK = 1, 2, 4, 8, 16, 32
# The bits of `modifiers`.
SHIFT, CTRL, ALT, SUPER = 1, 2, 4, 8
# A row of the view, its first column, and the column after its last.
Stretch = tuple[int, int, int]


def task_terminal_id(session_id: str, process_id: str) -> str:
    """Names the terminal of an interactive command."""
    return f"{session_id}/{process_id}"


@record
class TerminalInfo:
    """A terminal that the user opened."""

    id: str
    # Empty for a chat that is not stored yet. None for an editor's, which shows in every chat.
    session_id: str | None
    folder: str
    # The shell or the editor.
    name: str
    # What closing it would stop, other than a shell that waits for a command.
    program: str = ""


class Run(NamedTuple):
    """Neighbouring cells in one style."""

    column: int
    width: int
    text: str
    foreground: Colour = None
    background: Colour = None
    effects: int = 0
    # All of the text is one character and its marks. Otherwise each has an equal share of cells.
    is_cluster: bool = False

    def cells(self) -> Iterator[tuple[int, int, str]]:
        """The column, width and text of each character."""
        pieces = [self.text] if self.is_cluster else self.text
        step = self.width // len(pieces)
        return ((self.column + n * step, step, piece) for n, piece in enumerate(pieces))


@record
class Row:
    # The fields of its runs, end to end. Named, they would take five times the bytes and time.
    packed: tuple[int | str | None, ...] = ()
    # Whether its line goes on in the next row.
    wraps: bool = False

    @classmethod
    def of(cls, runs: Iterable[Run], wraps: bool) -> "Row":
        return cls(tuple(chain.from_iterable(runs)), wraps)

    @property
    def runs(self) -> tuple[Run, ...]:
        values: Iterator[Any] = iter(self.packed)
        return tuple(map(Run, *[values] * len(Run._fields)))

    @property
    def run_count(self) -> int:
        return len(self.packed) // len(Run._fields)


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
class TerminalsChanged(Event):
    terminals: tuple[TerminalInfo, ...]
    # Whose list it is. A client of several services fills it in.
    host: str = ""


@record
class EditorWaiting(Event):
    """The user's editor needs a terminal. `terminals.open_editor` starts it."""


@record
class TerminalDrawn(Event):
    """Comes only while the terminal is watched. Each needs an `acknowledge`."""

    terminal_id: str
    frame: Frame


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
