"""A file's unified diff as blocks, drawn as Changes draws it."""

import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, partial

from PySide6.QtCore import QRectF

from muxdesk.base.amounts import format_count
from muxdesk.ui.markdown.diff import DiffIndex
from muxdesk.ui.markdown.highlight import Highlighter
from muxdesk.ui.markdown.styled import PIECE_CHARS, Styled, pieces, reveal
from muxdesk.ui.markdown.words import Stretches, WordMarks
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item
from muxdesk.ui.transcript.blocks.block import Block, Frames, bled
from muxdesk.ui.transcript.blocks.listing import Line, in_runs
from muxdesk.ui.transcript.paint.diff_cell import DiffCell, DiffLine
from muxdesk.ui.transcript.paint.sheet import Sheet

_NO_FILE = "/dev/null"


def diff_lines(frames: Frames, diff: str) -> list[Block]:
    """Nothing for a file whose lines did not change."""
    file = _File(frames, diff)
    return [block for _, run in in_runs(frames, file.texts, 0, file.make, True) for block in run]


def counts(diffs: Sequence[str]) -> list[Item]:
    hunks = [(diff, 0 if diff.startswith("@@") else diff.find("\n@@")) for diff in diffs]
    added, removed = (sum(diff.count(f"\n{mark}", at) for diff, at in hunks) for mark in "+-")
    return [Item(f"+{added:,}", colour="diff_added"), Item(f"−{removed:,}", colour="diff_removed")]


def file_heading(frames: Frames, diff: str, *buttons: Item, alone: bool) -> list[Block]:
    """A file is named where the title does not say it all: among several, deleted or moved."""
    name, fate = _name_and_fate(diff)
    if alone and fate not in ("deleted", "moved"):
        return []
    title = Item(reveal(name).text, face="mono", fit="elastic")
    items = [title, Item(fate, colour="text_faint"), STRETCH, *counts([diff]), *buttons]
    return [Bar(frames, items, size=24)]


def _name_and_fate(diff: str) -> tuple[str, str]:
    if not diff.startswith("--- "):
        return "", ""
    old, new = (line[4:] for line in [*diff.split("\n", 2), ""][:2])
    if _NO_FILE in (old, new):
        return (new[2:], "new") if old == _NO_FILE else (old[2:], "deleted")
    return (new[2:], "") if old[2:] == new[2:] else (f"{old[2:]} → {new[2:]}", "moved")


class _File:
    def __init__(self, frames: Frames, diff: str) -> None:
        name, fate = _name_and_fate(diff)
        self._frames, self._language = frames, os.path.basename(name).rpartition(".")[2]
        self._index = index = DiffIndex(diff)
        # It is said only where it is part of the change.
        is_change = len(index.unended) == 1 and fate not in ("new", "deleted")
        self._unended = index.unended if is_change else []
        # The gutter says where the first hunk starts, so its line is left out.
        self._marks, self.texts = index.marks[1:], index.texts[1:]
        for hunk in re.finditer("@", self._marks):
            at = hunk.start()
            skipped = self._index.numbers_at(at + 2)[0] - self._index.numbers_at(at + 1)[0]
            self.texts[at] = format_count(skipped, "line")
        self._last_number = max(self._index.numbers_at(len(index.marks))) - 1
        self._word_marks = WordMarks(self.texts, self.texts)
        self._lexers: dict[str, Highlighter] = {}

    def make(self, first: int, run: Sequence[str]) -> list[Line]:
        return [block for at in range(first, first + len(run)) for block in self._blocks(at)]

    def _blocks(self, at: int) -> list[Line]:
        mark, text = self._marks[at], self.texts[at]
        if mark in "@\\":
            return [_Skipped(self._frames, text)]
        # A character that is spelled out takes up to ten.
        parts = list(pieces(text, PIECE_CHARS // 4))
        blocks: list[Line] = [
            _Line(self._frames, part, self, at, len(parts) == 1) for part in parts
        ]
        for block in blocks[1:]:
            block.lead = ""
        return blocks

    def shown(self, at: int, text: Styled, *, first: bool, whole: bool) -> DiffLine:
        mark = self._marks[at]
        return DiffLine(
            text,
            "+" if mark == "+" else "−" if mark == "-" else "",
            self._index.numbers_at(at + 1)[mark != "-"] if first else None,
            self._last_number,
            partial(self._words, at) if whole else list,
            whole and mark != " " and at + 1 in self._unended,
        )

    def lexer(self, at: int) -> Highlighter:
        """Each version is read without the other's lines."""
        other = "+" if self._marks[at] == "-" else "-"
        if other not in self._lexers:
            both = zip(self._marks, self.texts, strict=True)
            own = [text if mark not in (other, "@", "\\") else "" for mark, text in both]
            self._lexers[other] = Highlighter(self._language, own)
        return self._lexers[other]

    @cached_property
    def _replacements(self) -> list[tuple[int, int, int, int]]:
        found = re.finditer(r"(-+)(\+*)", self._marks)
        return [(*each.span(1), *each.span(2)) for each in found]

    def _words(self, at: int) -> Stretches:
        before = bisect_right(self._replacements, at, key=lambda each: each[0])
        if not before or at >= (block := self._replacements[before - 1])[3]:
            return []
        return self._word_marks.of(block, at, is_new=at >= block[2])


class _Line(Line):
    revealing = True

    def __init__(self, frames: Frames, text: str, file: _File, at: int, whole: bool) -> None:
        super().__init__(frames, text)
        self._file, self._at, self._whole = file, at, whole

    def prepare(self, deadline: float) -> bool:
        if self._whole and self.syntax is None:
            self.syntax = self._file.lexer(self._at), self._at
        return super().prepare(deadline)

    def draw(self, sheet: Sheet, area: QRectF, start: int = 0) -> int:
        line = self._file.shown(
            self._at, reveal(self._text), first=bool(self.lead), whole=self._whole
        )
        cell = DiffCell(line, self.spans, bled(sheet, self.frames, area).toRect(), start)
        height = int(cell.box.rect.height())
        sheet.boxes.append(cell.box)
        sheet.layers["back"] += [partial(cell.paint_wash, height=height), cell.paint_words]
        sheet.layers["front"].append(cell.paint_text)
        return height


class _Skipped(Line):
    """Stands for lines that are not shown."""

    def draw(self, sheet: Sheet, area: QRectF, start: int = 0) -> int:
        band = QRectF(area.x(), area.y() + sheet.px(2), area.width(), sheet.px(20))
        sheet.fill(bled(sheet, self.frames, band), "hover")
        sheet.icon("more", QRectF(band.x(), band.y(), sheet.px(14), band.height()), "text_faint")
        sheet.label(self._text, band.adjusted(sheet.px(22), 0, 0, 0), "small", "text_faint")
        return sheet.px(24)
