"""A Markdown text as blocks. When it grows, the blocks that did not change keep their layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from muxdesk.ui.markdown.document import MarkdownDocument
from muxdesk.ui.markdown.inline import parse_inline
from muxdesk.ui.markdown.nodes import BULLET, Code, Nesting, Node, Prose, Table
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item, icon_button
from muxdesk.ui.transcript.blocks.block import (
    INDENT,
    PANEL,
    QUOTE,
    Block,
    Cap,
    Frames,
    Gap,
    Hairline,
)
from muxdesk.ui.transcript.blocks.listing import Listing
from muxdesk.ui.transcript.blocks.prose import Paragraph, paragraphs, plain_text
from muxdesk.ui.transcript.blocks.table import MEASURED_ROWS, Columns, TableRow
from muxdesk.ui.transcript.paint.look import Face
from muxdesk.ui.transcript.paint.text_box import Lettering

# Whatever a single text holds beyond either limit is shown as typed.
MAX_CHARS = 400_000
MAX_LINES = 10_000
_HEADINGS: dict[int, Face] = {1: "h1", 2: "h2"}


@dataclass(slots=True)
class _Group:
    """The blocks of one node, and what lets them grow."""

    node: Node
    blocks: list[Block]
    listing: Listing | None = None
    table: tuple[Columns, list[TableRow]] | None = None


class MarkdownBlocks:
    def __init__(self, frames: Frames, lettering: Lettering, copy: Callable[[str], object]) -> None:
        self.frames, self.lettering, self._copy = frames, lettering, copy
        self._reset()

    def _reset(self) -> None:
        self._text = ""
        self._parsed = self._lines = 0
        self._document = MarkdownDocument()
        self._groups: list[_Group] = []
        self._blocks: list[Block] = []
        self._settled_blocks = 0
        self._targets: dict[str, str] = {}
        self._parse = partial(parse_inline, references={})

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
                partial(parse_inline, references=document.references),
            )
            first, self._groups, self._settled_blocks = 0, [], 0
        earlier, self._groups = self._groups, self._groups[:first]
        del self._blocks[self._settled_blocks :]
        for index in range(first, len(document.nodes)):
            node, old = document.nodes[index], earlier[index] if index < len(earlier) else None
            group = old if old is not None and old.node == node else self._group(node, old)
            if index:
                self._blocks.append(self._gap(document.nodes[index - 1], node))
            self._groups.append(group)
            self._blocks += group.blocks
            if index < document.settled:
                self._settled_blocks = len(self._blocks)
        if rest := text[self._parsed :]:
            self._blocks += plain_text(self.frames, rest, self.lettering)

    def _nested(self, nesting: Nesting, depth: int | None = None) -> Frames:
        inner = (QUOTE if kind == "quote" else INDENT for kind in nesting.containers[:depth])
        return (*self.frames, *inner)

    def _gap(self, before: Node, node: Node) -> Gap:
        size = 12
        introduces_list = node.nesting.marker and "quote" not in before.nesting.containers
        if node.nesting.marker and "item" in before.nesting.containers:
            size = 4 if isinstance(before, Prose) else 10
        elif isinstance(node, Prose) and node.heading:
            size = 20
        elif isinstance(before, Prose) and (before.heading or introduces_list):
            size = 6
        return Gap(size, self._nested(node.nesting, node.nesting.continued))

    def _group(self, node: Node, old: _Group | None) -> _Group:
        frames = self._nested(node.nesting)
        if old is not None and old.node.nesting != node.nesting:
            old = None
        if isinstance(node, Prose):
            same = old and isinstance(old.node, Prose) and old.node.heading == node.heading
            return _Group(node, self._prose(node, frames, old.blocks if old and same else ()))
        if isinstance(node, Code):
            group = self._code(node, frames, old)
        elif isinstance(node, Table):
            group = self._table(node, frames, old)
        else:
            group = _Group(node, [Hairline(frames, 8)])
        if node.nesting.marker:
            group.blocks[:0] = self._prose(Prose(node.nesting, ""), frames)
        return group

    def _prose(self, node: Prose, frames: Frames, earlier: Sequence[Block] = ()) -> list[Block]:
        lettering = self.lettering
        if "quote" in node.nesting.containers:
            lettering = replace(lettering, colour="text_muted")
        if node.heading:
            face = _HEADINGS.get(node.heading, "h3") if lettering.face == "prose" else "header"
            lettering = replace(lettering, face=face)
        blocks = paragraphs(frames, node.source, self._parse, lettering)
        if marker := node.nesting.marker:
            indent = "  " * (node.nesting.containers.count("item") - 1)
            blocks[0].marker = marker
            blocks[0].lead = f"\n{indent}{'-' if marker == BULLET else marker} "
        # A very long paragraph comes in pieces, and only the last of them grows.
        for index, (old, new) in enumerate(zip(earlier, blocks, strict=False)):
            if isinstance(old, Paragraph) and (old.source, old.lead) == (new.source, new.lead):
                blocks[index] = old
        return [*blocks]

    def _code(self, node: Code, frames: Frames, old: _Group | None) -> _Group:
        inside = (*frames, PANEL)
        same = old is not None and isinstance(old.node, Code) and old.node.language == node.language
        listing = old.listing if old is not None and same else None
        if listing is None or not listing.continues_as(node.lines):
            listing = Listing(inside, node.language)
        copy = self._copy
        header = [
            Item(node.language, colour="text_faint", face="caption", fit="elastic"),
            STRETCH,
            icon_button("copy", "Copy code", lambda: copy("\n".join(node.lines))),
        ]
        blocks = [
            Cap(frames, PANEL, top=True),
            Bar(inside, header, size=20),
            Gap(2, inside),
            *listing.grow(node.lines),
            Cap(frames, PANEL, top=False, size=12),
        ]
        return _Group(node, blocks, listing=listing)

    def _table(self, node: Table, frames: Frames, old: _Group | None) -> _Group:
        sample = node.rows[:MEASURED_ROWS]
        columns, rows = Columns(node.alignments, sample, self._parse), list[TableRow]()
        if old is not None and old.table is not None:
            known, known_rows = old.table
            if (known.alignments, known.sample) == (columns.alignments, sample):
                # Only the last row or two can have changed, by turning out not to be rows.
                columns, rows = known, known_rows[: min(len(known_rows), len(node.rows)) - 1]
        for index in range(len(rows), len(node.rows)):
            rows.append(TableRow(frames, columns, node.rows[index], header=index == 0))
        return _Group(node, [*rows], table=(columns, rows))
