"""Draws a review's rows, and notes where their controls and text are."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, assert_never

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QPainter

from muxdesk.base.amounts import format_count
from muxdesk.protocol.comments import Comment
from muxdesk.ui.markdown.styled import Styled, reveal
from muxdesk.ui.review.cells import Cell
from muxdesk.ui.review.marking import Marking
from muxdesk.ui.review.section import End, Gap, Header, Line, Pictures, Remark, Row, Section, Side
from muxdesk.ui.theme import FontRole, Space, current_theme, paint_icon
from muxdesk.ui.transcript.paint.diff_cell import faded
from muxdesk.ui.transcript.paint.look import current_look
from muxdesk.ui.transcript.paint.text_box import Lettering, TextBox
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

HEADER_HEIGHT = 34
_GAP_HEIGHT, _END_HEIGHT, _BUTTON = 26, 10, 24
_PICTURES_HEIGHT = 280
_MAX_LINES_KEPT = 1000
_LEXING_SECS = 0.008
_UNDONE_OPACITY = 0.4
_KINDS = {"added": "New", "deleted": "Deleted", "renamed": "Renamed", "modified": ""}
_OUTCOMES = {"added": "Comes back", "deleted": "Will be deleted", "renamed": "", "modified": ""}
_STATES = {
    "edited": "Edited since",
    "deleted": "Deleted since",
    "reverted": "Undone",
    "current": "",
}


class Control(NamedTuple):
    box: QRect
    # Its tooltip, and its name for tests and screen readers.
    label: str
    action: Callable[[], object]


# An icon, a label and an action.
IconButtons = Sequence[tuple[str, str, Callable[[], object]]]


class Canvas:
    """Measures and draws rows at one width. Text is laid out only for rows that are asked about."""

    def __init__(self) -> None:
        self.width = 0
        self.split = False
        self.controls: list[Control] = []
        self.pointer = QPoint(-1, -1)
        # Some lines were drawn before their colours were ready.
        self.unfinished = False
        self._lexing_left = 0.0
        self._lines: dict[tuple[Section, int, Line], tuple[list[Cell], int]] = {}
        self._boxes: dict[tuple[object, ...], TextBox] = {}

    def forget(self) -> None:
        self._lines.clear()
        self._boxes.clear()

    def begin_frame(self) -> None:
        self.controls, self.unfinished = [], False
        self._lexing_left = _LEXING_SECS
        if len(self._lines) > _MAX_LINES_KEPT:
            self.forget()

    def height(self, section: Section, row: Row) -> int:
        px = current_theme().px
        match row:
            case Line():
                return self._laid_out(section, row)[1]
            case Header():
                return px(HEADER_HEIGHT)
            case Gap():
                return px(_GAP_HEIGHT)
            case End():
                return px(_END_HEIGHT)
            case Pictures():
                return self._pictures_height(section)
            case Remark():
                return round(self._remark_box(row).rect.bottom()) + px(6)
            case Comment():
                return round(self._comment_box(row).rect.bottom()) + px(14)
            case _:
                assert_never(row)

    def cells(self, section: Section, line: Line) -> list[Cell]:
        return self._laid_out(section, line)[0]

    def _laid_out(self, section: Section, line: Line) -> tuple[list[Cell], int]:
        key = section, section.version, line
        if (found := self._lines.get(key)) is None:
            cell, middle = partial(Cell, section, line), self.width // 2
            if section.is_split(line):
                cells = [cell("old", 0, middle), cell("new", middle, self.width)]
            else:
                cells = [cell(line.nearest("new"), 0, self.width)]
            height = max(each.box.rect.height() for each in cells if each.box)
            found = self._lines[key] = cells, round(height)
        return found

    def control(self, box: QRect, label: str, action: Callable[[], object]) -> bool:
        """True if the pointer is on it."""
        self.controls.append(Control(box, label, action))
        return box.contains(self.pointer)

    def _icon_buttons(self, painter: QPainter, band: QRect, buttons: IconButtons) -> int:
        """From the right. Returns where they end."""
        side = current_theme().px(_BUTTON)
        box = QRect(
            band.right() - current_theme().px(Space.XS),
            band.center().y() - side // 2 + 1,
            side,
            side,
        )
        for icon, label, action in buttons:
            box = box.translated(-side, 0)
            if hovered := self.control(box, label, action):
                fill_rounded(painter, box, "pressed")
            paint_icon(painter, icon, box, "text" if hovered else "text_muted", 14)
        return box.left()

    def pill(
        self, painter: QPainter, top: int, icon: str, text: str, action: Callable[[], object]
    ) -> None:
        """A small button that floats at the right edge."""
        theme = current_theme()
        width = _width(painter, text, "small") + theme.px(34)
        box = QRect(self.width - width - theme.px(Space.S), top, width, theme.px(22))
        hovered = self.control(box, text, action)
        fill_rounded(painter, box, "text_faint" if hovered else "border_strong")
        fill_rounded(painter, box.adjusted(1, 1, -1, -1), "raised", 5)
        paint_icon(
            painter, icon, QRect(box.left() + theme.px(6), top, theme.px(14), box.height()), size=13
        )
        draw_line(painter, box.adjusted(theme.px(24), 0, 0, 0), text, "small")

    def header(
        self,
        painter: QPainter,
        band: QRect,
        section: Section,
        fold: Callable[[], object],
        tick: Callable[[], object],
        buttons: IconButtons,
    ) -> None:
        theme, name = current_theme(), section.entry.name
        px = theme.px
        painter.fillRect(band, theme.colours.background)
        painter.fillRect(band, theme.colours.hover)
        for y in (band.top() - 1, band.bottom()):
            painter.fillRect(QRect(0, y, band.width(), 1), theme.colours.border)
        self.control(band, f"{'Unfold' if section.is_folded else 'Fold'} {name}", fold)
        box = QRect(px(Space.S), band.top(), px(20), band.height())
        chevron = "chevron-right" if section.is_folded else "chevron-down"
        paint_icon(painter, chevron, box, "text_faint", 14)
        if section.ticked is not None or section.conflict:
            box = box.translated(px(22), 0)
        if section.conflict:
            paint_icon(painter, "warning", box.adjusted(0, 0, -px(4), 0), "danger", 14)
        elif section.ticked is not None:
            self.control(box, f"Include {name}", tick)
            square = QRect(box.left(), box.center().y() - px(7), px(16), px(16))
            fill_rounded(painter, square, "accent" if section.ticked else "text_faint", 4)
            if section.ticked:
                paint_icon(painter, "check", square, "on_accent", 12)
            else:
                fill_rounded(painter, square.adjusted(1, 1, -1, -1), "background", 3)
        right = self._icon_buttons(painter, band, buttons)
        self._title(painter, band, section, box.right() + px(Space.XS), right)

    def _title(
        self, painter: QPainter, band: QRect, section: Section, left: int, right: int
    ) -> None:
        theme, entry, diff = current_theme(), section.entry, section.diff
        px = theme.px
        right -= px(Space.XS)
        for sign, count, colour in (
            (("−", diff.removed, "diff_removed"), ("+", diff.added, "diff_added")) if diff else ()
        ):
            if count:
                box = QRect(left, band.top(), right - left, band.height())
                tone = "text_faint" if entry.undone else colour
                right -= draw_line(
                    painter, box, f"{sign}{count:,}", "small", tone, right=True
                ) + px(6)
        badge, tone = _badge_of(section)
        badge_width = _width(painter, badge, "caption") + px(12) if badge else 0
        folder, slash, name = reveal(entry.name).text.rpartition("/")
        before = (f"{reveal(entry.old_name).text} → " if entry.old_name else "") + folder + slash
        room = right - left - badge_width - px(Space.M)
        spare = room - _width(painter, name, "strong") - 2
        painter.setFont(theme.font("ui"))
        before = painter.fontMetrics().elidedText(before, Qt.TextElideMode.ElideLeft, max(spare, 0))
        box = QRect(left, band.top(), room + 2, band.height())
        box.setLeft(box.left() + draw_line(painter, box, before, "ui", "text_faint"))
        left = box.left() + draw_line(
            painter, box, name, "strong", "text_muted" if entry.undone else "text"
        )
        if badge:
            box = QRect(left + px(Space.S), band.center().y() - px(8), badge_width, px(18))
            fill_rounded(painter, box, "hover" if tone == "text_muted" else f"{tone}_soft", 4)
            draw_line(painter, box.adjusted(px(6), 0, 0, 0), badge, "caption", tone)

    def gap(
        self,
        painter: QPainter,
        band: QRect,
        section: Section,
        gap: Gap,
        action: Callable[[], object],
    ) -> None:
        px = current_theme().px
        hovered = self.control(band, "Show more lines", action)
        inner = band.adjusted(0, px(2), 0, -px(2))
        colours = current_theme().colours
        painter.fillRect(inner, colours.accent_soft if hovered else faded(colours.accent_soft, 0.4))
        tone = "accent_text" if hovered else "text_faint"
        paint_icon(painter, "expand", QRect(px(10), band.top(), px(16), band.height()), tone, 13)
        box = band.adjusted(px(34), 0, -px(Space.S), 0)
        used = draw_line(painter, box, format_count(gap.lines, "line"), "small", tone)
        box.setLeft(box.left() + used + px(Space.M))
        draw_line(painter, box, reveal(section.heading(gap)).text, "mono", "text_faint")

    def remark(self, painter: QPainter, band: QRect, remark: Remark) -> None:
        _paint_at(painter, band.top(), self._remark_box(remark))

    def _pictures_height(self, section: Section) -> int:
        px = current_theme().px
        sides = [each for each in section.pictures if each]
        room = self.width // max(len(sides), 1) - px(Space.M)
        sizes = [each.size for each in sides if not isinstance(each, str)]
        heights = (s.height() * min(room / s.width(), 1) for s in sizes)
        tallest = max(heights, default=0) if len(sizes) == len(sides) > 0 else px(_PICTURES_HEIGHT)
        return min(round(tallest) + px(33), px(_PICTURES_HEIGHT))

    def pictures(self, painter: QPainter, band: QRect, section: Section) -> None:
        from muxdesk.ui.pictures.pixels import fitted, paint_picture

        if section.load_pictures:
            section.load_pictures()
        px, both = current_theme().px, section.pictures
        looks = ("Before", "diff_removed"), ("After", "diff_added")
        sides = [(*look, each) for look, each in zip(looks, both, strict=False) if each]
        for index, (title, colour, pixels) in enumerate(sides):
            width = (band.width() - px(Space.M)) // len(sides)
            box = QRect(px(Space.M) + index * width, band.top(), width - px(Space.M), px(28))
            used = draw_line(painter, box, title, "caption", colour) + px(Space.S)
            room = QRect(
                box.left(), box.bottom(), box.width(), band.bottom() - box.bottom() - px(4)
            )
            if isinstance(pixels, str):
                painter.setPen(current_theme().colours.text_muted)
                painter.drawText(room, Qt.TextFlag.TextWordWrap, pixels)
                continue
            box.setLeft(box.left() + used)
            draw_line(painter, box, pixels.dimensions, "caption", "text_faint")
            room.setSize(fitted(pixels.size, room.size()))
            painter.fillRect(room.adjusted(-1, -1, 1, 1), current_theme().colours.border_strong)
            paint_picture(pixels.image, QRectF(room), painter)

    def comment_card(self, band: QRect, comment: Comment) -> QRect:
        """Side by side, it is under its own side."""
        px = current_theme().px
        card = band.adjusted(px(Space.M), px(6), -px(Space.M), -px(6))
        if self.split:
            card.setWidth(card.width() - self.width // 2)
            card.translate(0 if comment.removed else self.width // 2, 0)
        card.setWidth(min(card.width(), px(720)))
        return card

    def comment(
        self, painter: QPainter, band: QRect, comment: Comment, buttons: IconButtons | None
    ) -> None:
        """It has no buttons while it is being edited."""
        px, card = current_theme().px, self.comment_card(band, comment)
        fill_rounded(painter, card, "border_strong" if buttons else "accent", 8)
        fill_rounded(painter, card.adjusted(1, 1, -1, -1), "raised", 7)
        title = QRect(card.left() + px(10), card.top() + px(3), card.width() - px(10), px(26))
        noun = "line" if comment.first == comment.last else "lines"
        text = f"Comment on {'removed ' * comment.removed}{noun} {comment.lines.replace('-', '–')}"
        text += " · sent without a quote" * comment.is_private
        draw_line(painter, title, text, "caption", "text_faint")
        if buttons:
            self._icon_buttons(painter, title, buttons)
            _paint_at(painter, band.top(), self._comment_box(comment))

    def comment_button(
        self,
        painter: QPainter,
        band: QRect,
        section: Section,
        line: Line,
        action: Callable[[Side], object],
    ) -> None:
        """On the line under the pointer."""
        px = current_theme().px
        for cell in self.cells(section, line) if band.contains(self.pointer) else ():
            if cell.box and cell.left <= self.pointer.x() < cell.right:
                box = QRect(cell.text_left - px(18), band.top() + px(1), px(17), px(17))
                hovered = self.control(box, "Comment", partial(action, cell.side))
                fill_rounded(painter, box, "accent_hover" if hovered else "accent", 4)
                paint_icon(painter, "plus", box, "on_accent", 12)

    def line(
        self, painter: QPainter, band: QRect, section: Section, row: int, marking: Marking | None
    ) -> None:
        line = section.rows[row]
        assert isinstance(line, Line)
        cells, stretch = self.cells(section, line), marking.stretch(row) if marking else None
        painter.translate(0, band.top())
        painter.setOpacity(_UNDONE_OPACITY if section.is_undone(line) else 1)
        for cell in cells:
            started = time.perf_counter()
            self.unfinished |= not cell.colour(started + self._lexing_left)
            self._lexing_left -= time.perf_counter() - started
            if marking and (marking.side == cell.side or len(cells) == 1):
                cell.paint(painter, band.height(), stretch, whole=marking.by_line)
            else:
                cell.paint(painter, band.height(), None, whole=False)
        painter.setOpacity(1)
        painter.translate(0, -band.top())

    def _remark_box(self, remark: Remark) -> TextBox:
        px = current_theme().px
        box = QRectF(px(Space.M), px(6), self.width - 2 * px(Space.M), 0)
        return self._prose(remark.text, Lettering("small", remark.colour), box)

    def _comment_box(self, comment: Comment) -> TextBox:
        px, card = current_theme().px, self.comment_card(QRect(0, 0, self.width, 100), comment)
        box = QRectF(card.left() + px(10), px(33), card.width() - px(20), 0)
        return self._prose(comment.text, Lettering("aside"), box)

    def _prose(self, text: str, lettering: Lettering, box: QRectF) -> TextBox:
        key = text, lettering, box.x(), box.width()
        if key not in self._boxes:
            self._boxes[key] = TextBox(current_look(), Styled(text), lettering, box)
        return self._boxes[key]


def _badge_of(section: Section) -> tuple[str, str]:
    """The one thing most worth saying about a file, and its colour."""
    state = _STATES[section.diff.state] if section.diff else ""
    if section.conflict:
        return "Conflict", "danger"
    if (
        section.shared if section.is_outcome else section.entry.shared
    ) and not section.entry.undone:
        return "Maybe yours", "warning"
    return state or (_OUTCOMES if section.is_outcome else _KINDS)[section.entry.kind], "text_muted"


def _paint_at(painter: QPainter, top: int, box: TextBox) -> None:
    painter.translate(0, top)
    box.paint(painter)
    painter.translate(0, -top)


def _width(painter: QPainter, text: str, font: FontRole) -> int:
    painter.setFont(current_theme().font(font))
    return painter.fontMetrics().horizontalAdvance(text)
