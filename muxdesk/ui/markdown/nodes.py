"""A document as a flat list of leaves, each of which knows what it is nested in."""

from typing import Literal

from muxdesk.base.records import record

AlertKind = Literal["note", "tip", "important", "warning", "caution"]
Container = Literal["quote", "item", "footnote", AlertKind]
BULLET = "•"
UNCHECKED = "☐"
CHECKED = "☑"


@record
class Nesting:
    containers: tuple[Container, ...] = ()
    # How many of them, from the outermost, also hold the leaf before this one.
    continued: int = 0
    # On the first leaf of a list item: a bullet, a check box or a number such as "3.".
    marker: str = ""


@record
class Prose:
    nesting: Nesting
    source: str
    heading: int = 0


@record
class Code:
    nesting: Nesting
    language: str
    lines: tuple[str, ...]
    # False until its closing fence has arrived.
    closed: bool = True


@record
class Maths:
    nesting: Nesting
    # As typed, with its delimiters.
    source: str
    closed: bool = True


@record
class AlertTitle:
    nesting: Nesting
    kind: AlertKind


@record
class Table:
    nesting: Nesting
    alignments: tuple[str, ...]
    # The header comes first. Cells hold inline Markdown.
    rows: tuple[tuple[str, ...], ...]


@record
class Rule:
    nesting: Nesting


Node = Prose | Code | Maths | AlertTitle | Table | Rule
