"""Many files' diffs in one scroll, to read, select, comment on and undo."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple, assert_never

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QGuiApplication,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QMenu, QToolTip

from muxdesk.base.query import Query
from muxdesk.protocol.changes import UndoSelection
from muxdesk.protocol.comments import Comment
from muxdesk.ui import shortcuts
from muxdesk.ui.review.commenting import Commenting
from muxdesk.ui.review.marking import Marking, Spot
from muxdesk.ui.review.painting import HEADER_HEIGHT, Control
from muxdesk.ui.review.scroller import RowAddress, Scroller
from muxdesk.ui.review.section import End, Gap, Header, Line, Pictures, Remark, Row, Section, Side
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.speech import announce

Key = Qt.Key
Bands = Sequence[tuple[RowAddress, QRect]]
_CARET_MARGIN = 60


class Action(NamedTuple):
    label: str
    key: str
    run: Callable[[], object]


class DiffView(Scroller):
    """In a `preview` files are ticked, and there is nothing to comment on, open or undo."""

    open_requested = Signal(str, int)
    view_requested = Signal(str, object)
    undo_requested = Signal(object)
    ticks_changed = Signal()

    def __init__(self, name: str, *, preview: bool = False) -> None:
        super().__init__()
        self.comments = Commenting(self)
        self.marking: Marking | None = None
        self.can_undo = False
        self._preview = preview
        self._dragging = False
        self._pointed: object = None
        self._repaint = QTimer(self, singleShot=True, interval=5)
        self._repaint.timeout.connect(self.viewport().update)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)
        self.comments.moved.connect(self._on_comments_moved)

    def show_sections(self, sections: Sequence[Section], changed: Sequence[Section]) -> None:
        """The rows of those that have `changed` are made again. What is being read stays put."""
        top = self.top
        for section in changed:
            moved = section.lay_out(self.comments.placed, split=self.canvas.split)
            if self.marking and self.marking.section is section:
                self.marking.follow(moved)
            if self.sections and self.sections[top.section] is section:
                top = top._replace(row=moved(top.row))
        if self.marking and self.marking.section not in sections:
            self.marking = None
        self.set_sections(sections, top)

    def set_split(self, split: bool) -> None:
        if split != self.canvas.split:
            self.canvas.split = split
            self.show_sections(self.sections, self.sections)

    def go_to_file(self, index: int) -> None:
        self.marking = Marking.of_row(self.sections[index], 0)
        self.scroll_to(RowAddress(index, 0))

    def find_next(self, query: Query, step: int) -> bool:
        """Selects the next match among the lines shown. With no step, the one here may stay."""
        count, direction, old = self.row_count, step or 1, self.marking
        here = (old.side == "new", min(old.anchor, old.caret).offset) if old else (False, -1)
        start = self.index_of(self._caret or self.top)
        for distance in range(count + 1 if count else 0):
            place = self.place_of((start + distance * direction) % count)
            section = self.sections[place.section]
            for side, first, last in section.matches(place.row, query)[::direction]:
                found = side == "new", first
                if distance or not step or (found > here if step > 0 else found < here):
                    ends = Spot(place.row, first), Spot(place.row, last)
                    self.marking = Marking(section, *ends, side, by_line=False)
                    self.bring_into_view(place, current_theme().px(_CARET_MARGIN))
                    return True
        return False

    def height_of(self, place: RowAddress) -> int:
        if self.comments.editing and self.row_at(place) == self.comments.editing:
            return self.comments.editor_height
        return super().height_of(place)

    def paintEvent(self, event: QPaintEvent) -> None:
        self.canvas.begin_frame()
        bands = list(self.in_view())
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), current_theme().colours.background)
            for place, band in bands:
                self._paint_row(painter, place, band)
            if self.can_undo and not self._dragging:
                self._paint_hunk_buttons(painter, bands)
            if bands and (bands[0][0].row or bands[0][1].top()):
                # It sticks to the top until the next file's header pushes it out.
                height = current_theme().px(HEADER_HEIGHT)
                next_top = next((band.top() for place, band in bands[1:] if not place.row), height)
                band = QRect(0, min(next_top - height, 0), self.canvas.width, height)
                self._paint_header(painter, self.sections[bands[0][0].section], band)
        if self.canvas.unfinished:
            self._repaint.start()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            control = self._control_at(event.pos())
            QToolTip.showText(event.globalPos(), plain_tooltip(control.label) if control else "")
            return True
        if event.type() == QEvent.Type.Leave:
            self.canvas.pointer, self._pointed = QPoint(-1, -1), None
            self.viewport().update()
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if control := self._control_at(point):
            control.action()
        elif hit := self._hit(point):
            self._dragging = True
            self._mark(hit, extend=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.canvas.pointer = event.position().toPoint()
        inside = max(min(point.y(), self.viewport().height() - 1), 0)
        if self._dragging and inside != point.y():
            self.scroll_by(point.y() - inside)
        hit = self._hit(QPoint(point.x(), inside))
        if self._dragging and hit:
            self._mark(hit, extend=True)
        shapes = Qt.CursorShape
        shape = shapes.IBeamCursor if hit and not hit.by_line else shapes.ArrowCursor
        control = None if self._dragging else self._control_at(point)
        self.viewport().setCursor(shapes.PointingHandCursor if control else shape)
        pointed = hit and (hit.section, hit.caret.row, hit.side), control and control.box
        if pointed != self._pointed:
            self._pointed = pointed
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragging = False
        self.viewport().update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if not self._control_at(point) and (hit := self._hit(point)) and not hit.by_line:
            hit.take_word()
            self._mark(hit)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            if not (hit := self._hit(event.pos())):
                return
            self._mark_unless_marked(hit.section, hit.caret.row, hit.side)
        if actions := list(self._actions()):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for label, key, run in actions:
                menu.addAction(f"{label}\t{shortcuts.shown(key)}", run)
            menu.popup(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        page = self.viewport().height() - current_theme().px(HEADER_HEIGHT + 40)
        moves: dict[int, Callable[[], object]] = {
            Key.Key_Down: partial(self._step, 1, self._is_stop, extend=shift),
            Key.Key_Up: partial(self._step, -1, self._is_stop, extend=shift),
            Key.Key_N: partial(self._step, 1, self._starts_change),
            Key.Key_P: partial(self._step, -1, self._starts_change),
            Key.Key_BracketRight: partial(self._step, 1, lambda place: not place.row),
            Key.Key_BracketLeft: partial(self._step, -1, lambda place: not place.row),
            Key.Key_Left: partial(self._turn_to, "old"),
            Key.Key_Right: partial(self._turn_to, "new"),
            Key.Key_PageDown: partial(self.scroll_by, page),
            Key.Key_PageUp: partial(self.scroll_by, -page),
            Key.Key_Home: partial(self.verticalScrollBar().setValue, 0),
            Key.Key_End: partial(self.verticalScrollBar().setValue, self.row_count),
        }
        pressed = QKeySequence(event.keyCombination())
        if self.marking is None and pressed.toString() in ("C", "V"):
            # With nothing selected, they are about the first change in view.
            self._step(1, self._starts_change)
        if action := next((a for a in self._actions() if QKeySequence(a.key) == pressed), None):
            action.run()
        elif event.key() in moves and self.row_count:
            moves[event.key()]()
        else:
            event.ignore()

    @property
    def _caret(self) -> RowAddress | None:
        marking = self.marking
        return (
            RowAddress(self.sections.index(marking.section), marking.caret.row) if marking else None
        )

    def _actions(self) -> Iterator[Action]:
        """What can be done where the caret is, for the menu and the keyboard alike."""
        if (marking := self.marking) is None:
            return
        section, row = marking.section, marking.row
        if isinstance(row, Header):
            yield Action("Fold or unfold", "Return", partial(self._fold, section))
            if section.ticked is not None:
                yield Action("Tick or untick", "Space", partial(self._tick, section))
        elif isinstance(row, Gap):
            yield Action("Show more lines", "Return", partial(self._open_gap, section, row))
        elif isinstance(row, Comment):
            yield Action("Edit comment", "Return", partial(self.comments.edit, row))
            yield Action("Delete comment", "Del", partial(self.comments.delete, row))
        elif isinstance(row, Line):
            yield Action(
                "Copy", "Ctrl+C", lambda: QGuiApplication.clipboard().setText(marking.text())
            )
            if not self._preview:
                yield Action("Comment", "C", self._comment)
        if not self._preview and section.entry.kind != "deleted":
            yield Action("View file", "V", partial(self._view_file, section, row))
            yield Action("Open in editor", "O", partial(self._open, section, row))
        if self.can_undo:
            if isinstance(row, Line) and (hunk := section.hunk_selection(row.part, row.hunk)):
                yield self._undo_action(hunk, "hunk", "U")
            yield self._undo_action(section.selection, "file", "Shift+U")

    def _undo_action(self, selection: UndoSelection, what: str, key: str = "") -> Action:
        label = f"{'Redo' if selection.redo else 'Undo'} {what}"
        return Action(label, key, partial(self.undo_requested.emit, selection))

    def _paint_row(self, painter: QPainter, place: RowAddress, band: QRect) -> None:
        section, row, canvas = self.sections[place.section], self.row_at(place), self.canvas
        marking = self.marking if self.marking and self.marking.section is section else None
        match row:
            case Header():
                self._paint_header(painter, section, band)
            case Line():
                canvas.line(painter, band, section, place.row, marking)
                if not self._preview and not self._dragging:
                    comment = partial(self._comment_at, section, place.row)
                    canvas.comment_button(painter, band, section, row, comment)
            case Gap():
                canvas.gap(painter, band, section, row, partial(self._open_gap, section, row))
            case Pictures():
                canvas.pictures(painter, band, section)
            case Remark():
                canvas.remark(painter, band, row)
            case Comment():
                buttons = [
                    ("trash", "Delete comment", partial(self.comments.delete, row)),
                    ("edit", "Edit comment", partial(self.comments.edit, row)),
                ]
                canvas.comment(
                    painter, band, row, None if row == self.comments.editing else buttons
                )
            case End():
                pass
            case _:
                assert_never(row)
        if (
            marking
            and marking.caret.row == place.row
            and self.hasFocus()
            and not isinstance(row, Line)
        ):
            painter.fillRect(QRect(0, band.top(), 2, band.height()), current_theme().colours.accent)

    def _paint_header(self, painter: QPainter, section: Section, band: QRect) -> None:
        name, buttons = section.entry.name, []
        if self.can_undo:
            label, _, undo = self._undo_action(section.selection, name)
            buttons.append(("redo" if section.entry.undone else "undo", label, undo))
        if not self._preview and section.entry.kind != "deleted":
            buttons.append(("file-text", f"View {name}", partial(self._view_file, section)))
        fold, tick = partial(self._fold, section), partial(self._tick, section)
        self.canvas.header(painter, band, section, fold, tick, buttons)

    def _paint_hunk_buttons(self, painter: QPainter, bands: Bands) -> None:
        """For the hunk under the pointer, and for any that is undone. They cover little code."""
        tops: dict[tuple[int, int, int], int] = {}
        pointed, px = None, current_theme().px
        for place, band in bands:
            if isinstance(row := self.row_at(place), Line | Gap) and row.hunk is not None:
                key = place.section, row.part, row.hunk
                if band.bottom() > px(HEADER_HEIGHT + 12):
                    tops.setdefault(key, max(band.center().y() - px(10), px(HEADER_HEIGHT + 1)))
                if band.top() - px(2) <= self.canvas.pointer.y() <= band.bottom():
                    pointed = key
        for key, top in tops.items():
            hunk = self.sections[key[0]].hunk_selection(*key[1:])
            if hunk and (hunk.redo or key == pointed):
                label, _, undo = self._undo_action(hunk, "hunk")
                self.canvas.pill(painter, top, "redo" if hunk.redo else "undo", label, undo)

    def _control_at(self, point: QPoint) -> Control | None:
        return next((c for c in reversed(self.canvas.controls) if c.box.contains(point)), None)

    def _hit(self, point: QPoint) -> Marking | None:
        """What a click there would select: a place in the code, or in the gutter its whole line."""
        for place, band in self.in_view():
            line = self.row_at(place)
            if isinstance(line, Line) and band.top() <= point.y() <= band.bottom():
                section = self.sections[place.section]
                cells = [each for each in self.canvas.cells(section, line) if each.box]
                dragged = self.marking.side if self.marking and self._dragging else None
                own = [each for each in cells if each.side == dragged]
                cell = (own or [each for each in cells if each.left <= point.x()] or cells)[-1]
                assert cell.box is not None
                offset = cell.box.offset_at(QPointF(point.x(), point.y() - band.top()))
                spot = Spot(place.row, 0 if point.x() < cell.box.rect.left() else offset)
                return Marking(section, spot, spot, cell.side, point.x() < cell.text_left)
        return None

    def _mark(self, marking: Marking, *, extend: bool = False) -> None:
        if not extend or self.marking is None:
            self.marking = marking
        elif marking.section is self.marking.section:
            self.marking.caret = marking.caret
        self.viewport().update()

    def _mark_unless_marked(self, section: Section, row: int, side: Side) -> None:
        old = self.marking
        if not (old and old.section is section and old.anchor != old.caret and old.stretch(row)):
            self._mark(Marking.of_row(section, row, side))

    def _is_stop(self, place: RowAddress) -> bool:
        return not isinstance(self.row_at(place), End | Remark)

    def _starts_change(self, place: RowAddress) -> bool:
        rows = self.sections[place.section].rows
        line = rows[place.row]
        if not isinstance(line, Line) or line.block is None:
            return False
        above = next(rows[at] for at in range(place.row)[::-1] if not isinstance(rows[at], Comment))
        return not isinstance(above, Line) or above.block is None

    def _step(
        self, by: int, is_stop: Callable[[RowAddress], bool], *, extend: bool = False
    ) -> None:
        caret, start = self._caret, self.index_of(self.top)
        if caret and any(place == caret for place, _ in self.in_view()):
            start = self.index_of(caret) + by
        places = map(self.place_of, range(start, self.row_count if by > 0 else -1, by))
        if place := next(filter(is_stop, places), None):
            section, row = self.sections[place.section], self.row_at(place)
            side = self.marking.side if self.marking else "new"
            self._mark(Marking.of_row(section, place.row, side), extend=extend)
            self.bring_into_view(place, current_theme().px(_CARET_MARGIN))
            if isinstance(row, Line | Header):
                announce(
                    self,
                    section.marked(row, row.nearest(side))
                    if isinstance(row, Line)
                    else section.entry.name,
                )

    def _turn_to(self, side: Side) -> None:
        if self.marking:
            self.marking.side = side
            self.viewport().update()

    def _fold(self, section: Section) -> None:
        self.comments.finish()
        section.folded = not section.is_folded
        self.show_sections(self.sections, [section])

    def _tick(self, section: Section) -> None:
        section.ticked = not section.ticked
        self.viewport().update()
        self.ticks_changed.emit()

    def _open_gap(self, section: Section, gap: Gap) -> None:
        section.open_gap(gap)
        self.show_sections(self.sections, [section])

    def _open(self, section: Section, row: Row | None = None) -> None:
        self.open_requested.emit(section.entry.path, section.line_on_disk(row))

    def _view_file(self, section: Section, row: Row | None = None) -> None:
        """From its header, Markdown or an SVG opens drawn."""
        is_drawn = section.load_pictures or section.entry.name.lower().endswith(".md")
        has_line = isinstance(row, Line) or (not is_drawn and section.diff and section.diff.parts)
        self.view_requested.emit(
            section.entry.path, section.line_on_disk(row) if has_line else None
        )

    def _comment_at(self, section: Section, row: int, side: Side) -> None:
        self._mark_unless_marked(section, row, side)
        self._comment()

    def _comment(self) -> None:
        if self.marking and (comment := self.marking.new_comment()):
            self.comments.edit(comment)

    def _on_comments_moved(self, paths: Collection[str]) -> None:
        self.show_sections(self.sections, [s for s in self.sections if s.entry.path in paths])
