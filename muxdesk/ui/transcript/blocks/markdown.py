"""A Markdown text as blocks. When it grows, the blocks that did not change keep their layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, assert_never

from muxdesk.ui.markdown.document import MarkdownDocument
from muxdesk.ui.markdown.inline import linked_pictures, parse_inline
from muxdesk.ui.markdown.nodes import (
    BULLET,
    AlertKind,
    AlertTitle,
    Code,
    Container,
    Maths,
    Nesting,
    Node,
    Prose,
    Rule,
    Table,
)
from muxdesk.ui.markdown.styled import PIECE_CHARS, RIGHT_TO_LEFT, Styled, runs_right_to_left
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, icon_button
from muxdesk.ui.transcript.blocks.block import (
    INDENT,
    PANEL,
    QUOTE,
    Block,
    Cap,
    Frame,
    Frames,
    Gap,
    Hairline,
)
from muxdesk.ui.transcript.blocks.listing import Listing
from muxdesk.ui.transcript.blocks.prose import Paragraph, paragraphs, plain_text
from muxdesk.ui.transcript.paint.look import Face
from muxdesk.ui.transcript.paint.text_box import Lettering

if TYPE_CHECKING:
    from muxdesk.ui.transcript.blocks.picture import Loader
    from muxdesk.ui.transcript.blocks.table import Columns, TableRow

# Whatever a single text holds beyond either limit is shown as typed.
MAX_CHARS = 400_000
MAX_LINES = 10_000
_MOST_PICTURES = 20
_HEADINGS: dict[int, Face] = {1: "h1", 2: "h2"}
# The icon and colour of each.
_ALERTS: dict[AlertKind, tuple[str, str]] = {
    "note": ("info", "accent_text"),
    "tip": ("sparkle", "success"),
    "important": ("pin", "accent_text"),
    "warning": ("warning", "warning"),
    "caution": ("error", "danger"),
}
_FRAMES: dict[Container, Frame] = {
    "item": INDENT,
    "footnote": INDENT,
    "quote": QUOTE,
    **{kind: replace(QUOTE, bar=colour) for kind, (_, colour) in _ALERTS.items()},
}


@dataclass(slots=True)
class _Group:
    """The blocks of one node, and what lets them grow."""

    node: Node
    blocks: list[Block]
    listing: Listing | None = None
    table: "tuple[Columns, list[TableRow]] | None" = None
    # Its indents and markers are on the right.
    mirrored: bool = False


class MarkdownBlocks:
    def __init__(
        self,
        frames: Frames,
        lettering: Lettering,
        copy: Callable[[str], object],
        load_picture: "Loader | None" = None,
        *,
        joins_lines: bool = False,
    ) -> None:
        self.frames, self.lettering, self._copy = frames, lettering, copy
        # A paragraph that is still growing is made again and again.
        self._load_picture = load_picture and cache(load_picture)
        self._inline = partial(parse_inline, joins_lines=joins_lines)
        self._reset()

    def _reset(self) -> None:
        self._text = ""
        self._parsed = self._lines = 0
        self._document = MarkdownDocument()
        self._groups: list[_Group] = []
        self._blocks: list[Block] = []
        self._settled_blocks = 0
        self._targets: dict[str, str] = {}
        self._parse = partial(self._inline, references={})

    def blocks(self, text: str, *, finished: bool = True) -> list[Block]:
        if text != self._text:
            if not text.startswith(self._text):
                self._reset()
            self._extend(text)
        if finished:
            for group in self._groups:
                if group.listing is not None:
                    group.listing.finish()
        return self._blocks

    def _extend(self, text: str) -> None:
        document, first = self._document, self._document.settled
        more = "\n".join(text[self._parsed : MAX_CHARS].split("\n")[: MAX_LINES - self._lines])
        document.extend(more)
        self._text = text
        self._parsed += len(more)
        self._lines += more.count("\n")
        targets = {label: each["href"] for label, each in document.references.items()}
        if targets != self._targets:
            # A definition can turn any earlier text into a link.
            self._targets, self._parse = (
                targets,
                partial(self._inline, references=document.references),
            )
            first, self._groups, self._settled_blocks = 0, [], 0
        earlier, self._groups = self._groups, self._groups[:first]
        del self._blocks[self._settled_blocks :]
        for index in range(first, len(document.nodes)):
            node, old = document.nodes[index], earlier[index] if index < len(earlier) else None
            mirrored = self._is_mirrored(node)
            if old is not None and (old.node.nesting, old.mirrored) != (node.nesting, mirrored):
                old = None
            group = (
                old if old is not None and old.node == node else self._group(node, old, mirrored)
            )
            if index:
                self._blocks.append(self._gap(document.nodes[index - 1], node, mirrored))
            self._groups.append(group)
            self._blocks += group.blocks
            if index < document.settled:
                self._settled_blocks = len(self._blocks)
        if rest := text[self._parsed :]:
            self._blocks += plain_text(self.frames, rest, self.lettering)

    def _is_mirrored(self, node: Node) -> bool:
        """A list or quote keeps to the side of its first words, or else of the text before it."""
        before = self._groups[-1] if self._groups else None
        inherited = before is not None and before.mirrored
        outer = node.nesting.containers[:1]
        if before and outer and outer == before.node.nesting.containers[:1]:
            return inherited
        if not isinstance(node, Prose):
            return inherited
        if not inherited and not RIGHT_TO_LEFT.search(node.source):
            return False
        own = runs_right_to_left(self._parse(node.source[:PIECE_CHARS]))
        return inherited if own is None else own

    def _nested(self, nesting: Nesting, mirrored: bool, depth: int | None = None) -> Frames:
        inner = [_FRAMES[kind] for kind in nesting.containers[:depth]]
        if mirrored:
            inner = [replace(each, left=0, right=each.left) for each in inner]
        return (*self.frames, *inner)

    def _gap(self, before: Node, node: Node, mirrored: bool) -> Gap:
        size = 12
        # A quote or an alert that has just ended is no part of the list after it.
        ended = set(before.nesting.containers[node.nesting.continued :]) - {"item"}
        introduces_list = node.nesting.marker and not ended
        if isinstance(before, AlertTitle) and node.nesting.continued:
            size = 2
        elif "footnote" in node.nesting.containers:
            size = 2 if "footnote" in before.nesting.containers else 16
        elif introduces_list and "item" in before.nesting.containers:
            size = 4 if isinstance(before, Prose) else 10
        elif isinstance(node, Prose) and node.heading:
            size = 20
        elif isinstance(before, Prose) and (before.heading or introduces_list):
            size = 6
        return Gap(size, self._nested(node.nesting, mirrored, node.nesting.continued))

    def _group(self, node: Node, old: _Group | None, mirrored: bool) -> _Group:
        frames = self._nested(node.nesting, mirrored)
        match node:
            case Maths(closed=True) if node.nesting.marker:
                # As a list item's first line it stands beside the marker.
                beside = Prose(node.nesting, node.source)
                return _Group(node, self._prose(beside, frames, mirrored), mirrored=mirrored)
            case Prose():
                same = old and isinstance(old.node, Prose) and old.node.heading == node.heading
                earlier = old.blocks if old and same else ()
                group = _Group(node, self._prose(node, frames, mirrored, earlier))
            case Code():
                group = self._code(node, frames, old)
            case Maths():
                group = _Group(node, self._maths(node.source, frames, closed=node.closed))
            case AlertTitle():
                icon, colour = _ALERTS[node.kind]
                title = Item(node.kind.capitalize(), icon, colour, "strong")
                group = _Group(
                    node, [Bar(frames, [STRETCH, title] if mirrored else [title], size=24)]
                )
            case Table():
                group = self._table(node, frames, old)
            case Rule():
                group = _Group(node, [Hairline(frames, 8)])
            case _:
                assert_never(node)
        if node.nesting.marker and not isinstance(node, Prose):
            group.blocks[:0] = self._prose(Prose(node.nesting, ""), frames, mirrored)
        group.mirrored = mirrored
        return group

    def _prose(
        self, node: Prose, frames: Frames, mirrored: bool, earlier: Sequence[Block] = ()
    ) -> list[Block]:
        lettering, containers = self.lettering, node.nesting.containers
        if containers:
            lettering = replace(lettering, align="right" if mirrored else "left")
        if "quote" in containers:
            lettering = replace(lettering, colour="text_muted")
        if "footnote" in containers:
            lettering = replace(lettering, face="aside", colour="text_muted")
        if node.heading:
            face = _HEADINGS.get(node.heading, "h3") if lettering.face == "prose" else "header"
            lettering = replace(lettering, face=face)
        blocks = paragraphs(frames, node.source, self._parse, lettering)
        pictures: list[Paragraph] = []
        if self._load_picture and "![" in node.source and len(blocks) == 1:
            from muxdesk.ui.transcript.blocks.picture import LinkedPicture

            paths, is_alone = linked_pictures(node.source, self._document.references)
            is_alone = is_alone and not node.nesting.marker
            pictures = [
                LinkedPicture(
                    frames, node.source * is_alone, self._parse, lettering, path, self._load_picture
                )
                for path in paths[:_MOST_PICTURES]
            ]
            if is_alone:
                return [*pictures]
        if marker := node.nesting.marker:
            indent = "  " * (node.nesting.containers.count("item") - 1)
            blocks[0].marker = marker
            blocks[0].lead = f"\n{indent}{'-' if marker == BULLET else marker} "
        # A very long paragraph comes in pieces, and only the last of them grows.
        for index, (old, new) in enumerate(zip(earlier, blocks, strict=False)):
            if type(old) is Paragraph and (old.source, old.lead) == (new.source, new.lead):
                blocks[index] = old
        return [*blocks, *pictures]

    def _maths(self, typed: str, frames: Frames, *, closed: bool) -> list[Block]:
        if closed and len(typed) <= PIECE_CHARS:
            from muxdesk.ui.transcript.blocks.prose import DisplayFormula

            return [DisplayFormula(frames, typed, self.lettering)]
        return [*paragraphs(frames, typed, Styled, replace(self.lettering, face="mono"))]

    def _code(self, node: Code, frames: Frames, old: _Group | None) -> _Group:
        inside, language = (*frames, PANEL), node.language.lower()
        if node.closed and language == "math":
            typed = "\n".join(("$$", *node.lines, "$$"))
            return _Group(node, self._maths(typed, frames, closed=True))
        if node.closed and language == "mermaid":
            from muxdesk.ui.transcript.blocks.diagram import MAX_CHARS, Diagram

            if len(source := "\n".join(node.lines)) <= MAX_CHARS:
                return _Group(node, _in_panel(frames, [Diagram(inside, source, self._copy)]))
        same = old is not None and isinstance(old.node, Code) and old.node.language == node.language
        listing = old.listing if old is not None and same else None
        if listing is None or not listing.continues_as(node.lines):
            listing = Listing(inside, node.language)
        return _Group(node, code_panel(node, frames, listing, self._copy), listing=listing)

    def _table(self, node: Table, frames: Frames, old: _Group | None) -> _Group:
        from muxdesk.ui.transcript.blocks.table import Columns, TableBar, TableRow

        columns, rows = Columns(node.alignments, partial(self._parse, cell=True)), list[TableRow]()
        if old is not None and old.table is not None and isinstance(old.node, Table):
            # Only the last row or two can have changed, by turning out not to be rows.
            kept = min(len(old.node.rows), len(node.rows)) - 1
            if (old.node.alignments, old.node.rows[0]) == (node.alignments, node.rows[0]):
                columns, rows = old.table[0], old.table[1][:kept]
        columns.show(node.rows)
        for index in range(len(rows), len(node.rows)):
            rows.append(TableRow(frames, columns, node.rows[index], header=index == 0))
        return _Group(node, [*rows, TableBar(frames, columns)], table=(columns, rows))


def code_panel(
    code: Code, frames: Frames, listing: Listing, copy: Callable[[str], object]
) -> list[Block]:
    inside = (*frames, PANEL)
    header = [
        Item(code.language, colour="text_faint", face="caption", fit="elastic"),
        STRETCH,
        icon_button("copy", "Copy code", lambda: copy("\n".join(code.lines))),
    ]
    lines = listing.grow(code.lines)
    return _in_panel(frames, [Bar(inside, header, size=20), Gap(2, inside), *lines])


def _in_panel(frames: Frames, blocks: list[Block]) -> list[Block]:
    return [Cap(frames, PANEL, top=True), *blocks, Cap(frames, PANEL, top=False, size=12)]
