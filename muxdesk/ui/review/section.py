"""One file of a review as rows. It knows nothing of pixels."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Literal, NamedTuple

from muxdesk.base.query import ROW_TIMEOUT_SECS, Query
from muxdesk.protocol.changes import (
    CONTEXT_LINES,
    ChangedFile,
    ChangedLines,
    FileDiff,
    RunDiff,
    UndoSelection,
)
from muxdesk.protocol.comments import QUOTED_CHARS, Comment
from muxdesk.ui.markdown.highlight import Highlighter
from muxdesk.ui.markdown.styled import Span, Styled, reveal
from muxdesk.ui.markdown.words import Stretches, WordMarks, pieces

if TYPE_CHECKING:
    from muxdesk.ui.pictures.pixels import Pixels

Side = Literal["old", "new"]
# A longer diff, such as a lock file's, waits to be asked for.
_LONG_LINES = 3000
_MORE_CONTEXT = 20
_FOLLOWED_ROWS = 4
_MAX_LINE_CHARS = 3000
# The lexer reads a long file from near the lines in view, and not from its start.
_LEXED_TOGETHER = 1000
_PAUSE = "Someone else edited the file at this point. These changes came after that."


class Header(NamedTuple):
    pass


class Remark(NamedTuple):
    text: str
    colour: str = "text_muted"


class Gap(NamedTuple):
    """Unchanged lines that are not shown, before a hunk or after the last."""

    part: int
    hunk: int
    lines: int
    # The index of the old line that follows.
    end: int


class Line(NamedTuple):
    """Its indexes in the two texts. Side by side, a changed line can have both."""

    part: int
    old: int | None
    new: int | None
    hunk: int | None = None
    block: ChangedLines | None = None

    def on(self, side: Side) -> int | None:
        return self.old if side == "old" else self.new

    @property
    def sides(self) -> list[Side]:
        """An unchanged line is the same on both, and counts once."""
        both: list[Side] = ["old", "new"]
        return [side for side in both if self.on(side) is not None] if self.block else ["new"]

    def nearest(self, side: Side) -> Side:
        """That side, or the other if it has no line."""
        if self.on(side) is not None:
            return side
        return "new" if side == "old" else "old"


class Pictures(NamedTuple):
    """The file before and after."""


class End(NamedTuple):
    pass


Row = Header | Remark | Pictures | Gap | Line | Comment | End


class Section:
    def __init__(self, entry: ChangedFile, diff: FileDiff | None = None) -> None:
        self.entry = entry
        self.diff: FileDiff | None = None
        self.rows: Sequence[Row] = []
        # Grows whenever the rows are made again.
        self.version = 0
        # None until the user has chosen.
        self.folded: bool | None = None
        # In a preview: whether it is ticked, or why it cannot be.
        self.ticked: bool | None = None
        self.conflict = ""
        self.shared = self.is_outcome = False
        # Only for a picture. Each side then gets pixels, or why it has none, or None for no file.
        self.load_pictures: Callable[[], None] | None = None
        self.pictures: Sequence[Pixels | str | None] = ()
        self._opened: dict[tuple[int, int], int] = {}
        self._lexers: dict[tuple[int, Side, int], tuple[int, Highlighter]] = {}
        self._word_marks: list[WordMarks] = []
        self._split = False
        if diff is not None:
            self.set_diff(diff)

    @property
    def is_loaded(self) -> bool:
        return self.diff is not None and self.diff.entry == self.entry

    @property
    def is_folded(self) -> bool:
        if self.folded is not None:
            return self.folded
        long = self.diff is not None and self.diff.added + self.diff.removed > _LONG_LINES
        return long or self.entry.undone

    def set_diff(self, diff: FileDiff) -> None:
        if self.diff is None or [p.hunks for p in self.diff.parts] != [p.hunks for p in diff.parts]:
            self._opened.clear()
        self.diff = diff
        self._lexers.clear()
        self._word_marks = [WordMarks(part.old, part.new) for part in diff.parts]

    @property
    def selection(self) -> UndoSelection:
        """What undoes the whole file, or redoes it."""
        return UndoSelection(self.entry.file.edits, redo=self.entry.undone)

    def lay_out(self, comments: Sequence[Comment], *, split: bool) -> Callable[[int], int]:
        """Returns what turns the index of a row from before into one of the new rows."""
        self._split, self.version = split, self.version + 1
        rows: list[Row] = [Header()]
        if self.conflict:
            rows.append(Remark(self.conflict, "danger"))
        if self.diff is not None and not self.is_folded:
            rows += [Pictures()] if self.load_pictures else []
            rows += map(Remark, self.diff.remarks)
            for index, part in enumerate(self.diff.parts):
                rows += [Remark(_PAUSE, "text_faint")] if index else []
                rows += self._part_rows(index, part)
            rows.append(End())
            self._place(comments, rows)
        before, self.rows = self.rows, rows
        return partial(self._moved, before)

    def open_gap(self, gap: Gap) -> None:
        key = gap.part, gap.hunk
        step = gap.lines if gap.lines <= 3 * _MORE_CONTEXT else _MORE_CONTEXT
        self._opened[key] = self._opened.get(key, 0) + step

    def part(self, index: int) -> RunDiff:
        assert self.diff is not None
        return self.diff.parts[index]

    def is_split(self, line: Line) -> bool:
        """A new or deleted file has only one side to show."""
        return self._split and bool(self.part(line.part).old and self.part(line.part).new)

    def text(self, line: Line, side: Side) -> str:
        part, index = self.part(line.part), line.on(side)
        assert index is not None
        return (
            (part.old if side == "old" else part.new)[index].removesuffix("\n").removesuffix("\r")
        )

    def lacks_newline(self, line: Line, side: Side) -> bool:
        """Only where that is part of the change."""
        part, index = self.part(line.part), line.on(side)
        own, other = (part.old, part.new) if side == "old" else (part.new, part.old)
        is_last = line.block is not None and index == len(own) - 1
        return is_last and own[-1][-1] != "\n" and bool(other) and other[-1][-1] == "\n"

    def marked(self, line: Line, side: Side) -> str:
        return ("-+"[side == "new"] if line.block else " ") + self.text(line, side)

    def colours(self, line: Line, side: Side, deadline: float) -> tuple[Span, ...] | None:
        """None if the lexer has not reached it by the deadline."""
        part, index = self.part(line.part), line.on(side)
        assert index is not None
        key = line.part, side, index // _LEXED_TOGETHER
        if key not in self._lexers:
            lines, first = part.old if side == "old" else part.new, key[2] * _LEXED_TOGETHER
            start = next((at for at in _upwards(first) if _starts_a_definition(lines, at)), first)
            own = [each.rstrip("\r\n") for each in lines[start : first + _LEXED_TOGETHER]]
            language = os.path.basename(self.entry.name).rpartition(".")[2]
            self._lexers[key] = start, Highlighter(language, own)
        start, lexer = self._lexers[key]
        return lexer.spans(index - start) if lexer.advance(index - start, deadline) else None

    def words(self, line: Line, side: Side) -> Stretches:
        if line.block is None or (index := line.on(side)) is None:
            return []
        return self._word_marks[line.part].of(line.block[:4], index, is_new=side == "new")

    def heading(self, gap: Gap) -> str:
        return _heading(self.part(gap.part).old, gap.end)

    def matches(self, row: int, query: Query) -> list[tuple[Side, int, int]]:
        if not isinstance(line := self.rows[row], Line):
            return []
        return [
            (side, *span)
            for side in line.sides
            for span in self.spans(self.text(line, side), query)
        ]

    @staticmethod
    def spans(text: str, query: Query) -> list[tuple[int, int]]:
        """A match in the part of a long line that is cut marks the words that say so."""
        if not query.matches(text, len(text)):
            return []
        shown = shown_text(text).text
        spans = query.spans(shown, ROW_TIMEOUT_SECS)
        return spans or [(shown.rfind("…"), len(shown))] * (len(text) > _MAX_LINE_CHARS)

    def line_on_disk(self, row: Row | None) -> int:
        """From 1. A removed line stands for where it was, and no line for the first change."""
        if not isinstance(row, Line):
            row = next((each for each in self.rows if isinstance(each, Line) and each.block), None)
        if row is None:
            return 1
        return 1 + (row.block.new_start if row.new is None and row.block else row.new or 0)

    def is_undone(self, line: Line) -> bool:
        undone = self.part(line.part).run.undone_hunks
        return self.entry.undone or (line.block is not None and line.block.id in undone)

    def hunk_selection(self, index: int, hunk: int | None) -> UndoSelection | None:
        """What undoes that hunk of a part, or redoes it. None if it goes only with its file."""
        part = self.part(index)
        whole_file = self.entry.undone or not (part.run.before and part.run.after)
        if whole_file or hunk is None or hunk == len(part.hunks):
            return None
        ids = tuple(block.id for block in part.hunks[hunk])
        return UndoSelection(part.run.edits, ids, redo=part.run.undone_hunks.issuperset(ids))

    def _part_rows(self, index: int, part: RunDiff) -> Iterator[Row]:
        old = new = 0

        def unchanged(start: int, end: int, hunk: int | None) -> Iterator[Line]:
            return (Line(index, old + at, new + at, hunk) for at in range(start, end))

        for number, hunk in enumerate((*part.hunks, ())):
            between = (hunk[0].start if hunk else len(part.old)) - old
            context = CONTEXT_LINES + self._opened.get((index, number), 0)
            after, before = min(context, between) if number else 0, context if hunk else 0
            yield from unchanged(0, after, number - 1)
            # A row that hides one line saves nothing.
            if (hidden := between - after - before) > 1:
                after += hidden
                yield Gap(index, number, hidden, old + after)
            yield from unchanged(after, between, number)
            old, new = old + between, new + between
            for block in hunk:
                yield from unchanged(0, block.start - old, number)
                yield from (
                    Line(index, *each, number, block) for each in self._changed(part, block)
                )
                old, new = block.end, block.new_end

    def _changed(
        self, part: RunDiff, block: ChangedLines
    ) -> Iterator[tuple[int | None, int | None]]:
        if self._split:
            for a, b, c, d in pieces(part.old, part.new, block[:4]):
                yield from zip_longest(range(a, b), range(c, d))
        else:
            yield from ((at, None) for at in range(block.start, block.end))
            yield from ((None, at) for at in range(block.new_start, block.new_end))

    def _moved(self, before: Sequence[Row], row: int) -> int:
        """The row that now shows what that one did, or else the nearest line above it."""
        for was in before[row::-1][:_FOLLOWED_ROWS] if row else ():
            for at, now in enumerate(self.rows if isinstance(was, Line | Comment) else ()):
                if _is_same(was, now):
                    return min(at + (was is not before[row]), len(self.rows) - 1)
        return min(row, len(self.rows) - 1)

    def _place(self, comments: Sequence[Comment], rows: list[Row]) -> None:
        """Each goes under the nearest line that still reads as its last did, or else on top."""
        for comment in comments:
            if comment.path == self.entry.path:
                side: Side = "old" if comment.last_line[:1] == "-" else "new"
                fitting = [
                    (abs(number + 1 - comment.last), at)
                    for at, row in enumerate(rows)
                    if isinstance(row, Line) and (number := row.on(side)) is not None
                    if self.text(row, side)[: QUOTED_CHARS - 1] == comment.last_line[1:]
                ]
                at = min(fitting)[1] + 1 if fitting else 1
                while isinstance(rows[at], Comment):
                    at += 1
                rows.insert(at, comment)


def shown_text(line: str) -> Styled:
    if len(line) <= _MAX_LINE_CHARS:
        return reveal(line)
    return reveal(f"{line[:_MAX_LINE_CHARS]} … {len(line) - _MAX_LINE_CHARS:,} more characters")


def _is_same(one: Row, other: Row) -> bool:
    if isinstance(one, Line) and isinstance(other, Line) and one.part == other.part:
        return other.new == one.new if one.old is None else other.old == one.old
    return isinstance(one, Comment) and isinstance(other, Comment) and one.id == other.id


def _upwards(index: int) -> range:
    return range(index, max(index - 300, -1), -1)


def _starts_a_definition(lines: Sequence[str], at: int) -> bool:
    return at == 0 or (lines[at][:1].isalpha() and not lines[at - 1].strip())


def _heading(lines: Sequence[str], first_shown: int) -> str:
    """The nearest line above that opens a block and is less deep, as editors keep it in sight."""
    below = next((each for each in lines[first_shown : first_shown + 4] if each.strip()), "")
    depth = len(below) - len(below.lstrip())
    for at in _upwards(first_shown - 1) if depth else ():
        text = lines[at].strip()
        indent = len(lines[at]) - len(lines[at].lstrip())
        if text[:1].isalpha() and indent < depth:
            if indent == 0 or text.startswith(("def ", "async ", "fn ", "pub", "private ", "func")):
                return text[:200]
            depth = indent
    return ""
