"""A whole file in the diff view, as lines that did not change: the same colours and comments."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any, cast

from PySide6.QtCore import QRect
from PySide6.QtGui import QKeyEvent, QPainter

from muxdesk.base.query import Query
from muxdesk.protocol.changes import ChangedFile, FileDiff, FileRuns, Run, RunDiff, Version
from muxdesk.protocol.comments import QUOTED_CHARS, Comment
from muxdesk.protocol.viewing import ViewedFile
from muxdesk.ui.review.marking import Marking, Spot
from muxdesk.ui.review.scroller import RowAddress
from muxdesk.ui.review.section import End, Header, Line, Row, Section
from muxdesk.ui.review.view import Action, DiffView
from muxdesk.ui.theme import Space, current_theme

MOST_MATCHES = 10_000
_RUN = Run(None, Version("on disk"))
_SEARCHED_TOGETHER = 200
# Lines around one, that tell it from its equals after an edit.
_NEIGHBOURS = 3


class _Rows(Sequence[Row]):
    """The header, the lines with comments among them, and the end. A row is made when asked for."""

    def __init__(self, lines: list[str], comments: Sequence[tuple[int, Comment]] = ()) -> None:
        """The comments are in order, each with the index of the line above it."""
        self.lines = lines
        self._under = [line for line, _ in comments]
        self._comments = {line + 2 + n: each for n, (line, each) in enumerate(comments)}
        self._comment_rows = list(self._comments)

    def __len__(self) -> int:
        return len(self.lines) + len(self._comments) + 2

    def __getitem__(self, row: Any) -> Any:
        if not (row := range(len(self))[row]):
            return Header()
        if row == len(self) - 1:
            return End()
        return self._comments.get(row) or Line(0, None, self.line_at(row))

    def __contains__(self, comment: object) -> bool:
        return comment in self._comments.values()

    def index(self, comment: object, start: int = 0, stop: int = 0) -> int:
        return self._comment_rows[list(self._comments.values()).index(cast(Comment, comment))]

    def line_at(self, row: int) -> int:
        """The index of its line, or of the nearest above."""
        return max(min(row - bisect_right(self._comment_rows, row), len(self.lines)) - 1, 0)

    def row_of(self, line: int) -> int:
        line = max(min(line, len(self.lines) - 1), 0)
        return line + 1 + bisect_left(self._under, line)


class FileSection(Section):
    rows: _Rows

    def __init__(self, file: ViewedFile) -> None:
        super().__init__(_entry(file))
        self.take(file)
        self.rows = _Rows(self.lines)

    def take(self, file: ViewedFile) -> None:
        self.entry, self.lines = _entry(file), file.text.removesuffix("\n").split("\n")
        self.set_diff(FileDiff(self.entry, (RunDiff(_RUN, (), self.lines, ()),)))

    def lay_out(self, comments: Sequence[Comment], *, split: bool) -> Callable[[int], int]:
        own = (each for each in comments if each.path == self.entry.path and not each.removed)
        placed = sorted(((self._line_under(each), each) for each in own), key=itemgetter(0))
        before, self.rows, self.version = self.rows, _Rows(self.lines, placed), self.version + 1
        return partial(self._follow, before)

    def find(self, query: Query) -> Iterator[tuple[int, int, int]]:
        """Each match's line, start and end."""
        for first in range(0, len(self.lines), _SEARCHED_TOGETHER):
            block = self.lines[first : first + _SEARCHED_TOGETHER]
            for index, text in enumerate(block, first) if query.may_match("\n".join(block)) else ():
                yield from ((index, *span) for span in self.spans(text, query))

    def _line_under(self, comment: Comment) -> int:
        text = comment.last_line[1:]
        return self._nearest(
            comment.last - 1, lambda at: self.lines[at][: QUOTED_CHARS - 1] == text
        )

    def _follow(self, before: _Rows, row: int) -> int:
        """The row that now shows what that one did."""
        if not row or before[row] in self.rows:
            return row and self.rows.index(before[row])
        index = before.line_at(row)
        if before.lines is not self.lines:
            around, now = before.lines[index : index + _NEIGHBOURS], self.lines
            index = self._nearest(
                index, lambda at: now[at] == around[0] and now[at : at + _NEIGHBOURS] == around
            )
        return self.rows.row_of(index)

    def _nearest(self, index: int, fits: Callable[[int], bool]) -> int:
        """The line that fits, or else the one at that place."""
        index = max(min(index, len(self.lines) - 1), 0)
        sides = range(index, len(self.lines)), range(index, -1, -1)
        found = [at for side in sides for at in islice(filter(fits, side), 1)]
        return min(found, key=lambda at: abs(at - index), default=index)


class CodeView(DiffView):
    def __init__(self) -> None:
        super().__init__("File")
        self.section: FileSection | None = None

    @property
    def line(self) -> int:
        """The caret's, or else the first in view, from 1."""
        row = self.marking.caret.row if self.marking else self.top.row
        return self.section.rows.line_at(row) + 1 if self.section else 1

    def show_file(self, file: ViewedFile | None) -> None:
        if file and self.section and self.section.entry.path == file.path:
            self.section.take(file)
        else:
            self.comments.finish()
            self.section = FileSection(file) if file else None
        sections = [self.section] if self.section else []
        self.show_sections(sections, sections)

    def go_to_line(self, line: int) -> None:
        if self.section:
            self._show(Marking.of_row(self.section, self.section.rows.row_of(line - 1)))

    def select_all(self) -> None:
        if section := self.section:
            self._mark(Marking(section, Spot(1), Spot(section.rows.row_of(len(section.lines)))))

    def step_through(self, matches: Sequence[tuple[int, int, int]], step: int) -> int:
        """Selects the next and returns its index. With no step, the one here may stay."""
        assert self.section is not None
        old = self.marking
        has_match = old is not None and not old.by_line and old.anchor != old.caret
        here = self.line - 1, min(old.anchor, old.caret).offset if old and has_match else 0
        at = bisect_left(matches, here)
        is_on_it = has_match and at < len(matches) and matches[at][:2] == here
        at = (at + (step if is_on_it else min(step, 0))) % len(matches)
        line, first, last = matches[at]
        row = self.section.rows.row_of(line)
        self._show(Marking(self.section, Spot(row, first), Spot(row, last), by_line=False))
        return at

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """It has no changes and no other files to step to."""
        if event.text().lower() in ("n", "p", "[", "]"):
            event.ignore()
        else:
            super().keyPressEvent(event)

    def height_of(self, place: RowAddress) -> int:
        # The tab's own bar names the file.
        return super().height_of(place) if place.row else current_theme().px(Space.XS)

    def _show(self, marking: Marking) -> None:
        self._mark(marking)
        place, height = RowAddress(0, marking.caret.row), self.viewport().height()
        # A row far from those in view is known to be outside without laying them out.
        bands = self.in_view() if 0 <= place.row - self.top.row < height else ()
        if not any(at == place and band.bottom() < height for at, band in bands):
            self.scroll_to(place)
            self.scroll_by(-height // 3)

    def _actions(self) -> Iterator[Action]:
        yield from (each for each in super()._actions() if each.key != "V")
        yield Action("Select all", "Ctrl+A", self.select_all)

    def _paint_header(self, painter: QPainter, section: Section, band: QRect) -> None:
        pass

    def _is_stop(self, place: RowAddress) -> bool:
        return bool(place.row) and super()._is_stop(place)

    def _starts_change(self, place: RowAddress) -> bool:
        return self._is_stop(place)


def _entry(file: ViewedFile) -> ChangedFile:
    return ChangedFile(FileRuns(file.path, (_RUN,)), file.name, ignored=file.is_private)
