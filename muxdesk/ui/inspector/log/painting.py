"""Draws the rows in view: gutter, marks, highlights, text and gaps."""

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QPainter

from muxdesk.base.amounts import format_count
from muxdesk.base.query import Query
from muxdesk.ui.inspector.log.document import GAP_STEP_LINES, Gap
from muxdesk.ui.inspector.log.row_layout import RowLayout
from muxdesk.ui.inspector.log.selection import ROW_END, Selection
from muxdesk.ui.inspector.log.visible_rows import ScreenRow, VisibleRows
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.painting import draw_line

TOP_MARGIN = Space.XS
SHOW_ALL_WIDTH = 76
_MARK_WIDTH = 3
_NUMBER_ALIGNMENT = (Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter).value


class RowPainter:
    """For one paint. Text starts at `gutter`, less `scrolled`."""

    def __init__(
        self, painter: QPainter, visible: VisibleRows, box: QRect, gutter: int, scrolled: int
    ) -> None:
        self._painter, self._visible, self._box = painter, visible, box
        self._gutter, self._scrolled = gutter, scrolled
        self._theme = current_theme()
        self._colours = self._theme.colours

    def paint(
        self,
        screen: list[ScreenRow],
        selection: Selection,
        query: Query | None,
        *,
        marked: bool,
        numbered: bool,
    ) -> None:
        """`marked` highlights the caret's row."""
        visible, painter = self._visible, self._painter
        line_height = visible.layouts.line_height
        for row, line, layout in screen:
            top = TOP_MARGIN + line * line_height
            box = QRect(0, top, self._box.width(), line_height)
            current = marked and row == selection.caret.row
            if isinstance(layout, Gap):
                self._paint_gap(box, layout, current)
                continue
            box.setHeight(layout.height * line_height)
            if current and selection.is_empty:
                painter.fillRect(box, self._colours.hover)
            if numbered:
                self._paint_gutter(box, layout, current)
            painter.save()
            painter.setClipRect(self._box.adjusted(self._gutter, 0, 0, 0))
            painter.translate(self._gutter - self._scrolled, top)
            self._paint_text(layout, selection.columns(row), query, current)
            painter.restore()

    def _paint_gutter(self, box: QRect, layout: RowLayout, current: bool) -> None:
        painter, colours, px = self._painter, self._colours, self._theme.px
        kept = layout.row.line in self._visible.document.kept
        gutter = QRect(0, box.top(), self._gutter - px(Space.S), box.height())
        if kept:
            painter.fillRect(gutter, colours.accent_soft)
            painter.fillRect(0, box.top(), px(_MARK_WIDTH), box.height(), colours.accent)
        gutter.setHeight(self._visible.layouts.line_height)
        painter.setFont(self._visible.layouts.unshaped_font)
        painter.setPen(
            colours.text if current else colours.accent_text if kept else colours.text_faint
        )
        painter.drawText(
            gutter.adjusted(0, 0, -px(6), 0),
            _NUMBER_ALIGNMENT,
            str(layout.row.line) if layout.row.starts_line else "…",
        )

    def _paint_text(
        self,
        layout: RowLayout,
        selected: tuple[int, int] | None,
        query: Query | None,
        current: bool,
    ) -> None:
        painter, colours = self._painter, self._colours
        painter.setPen(colours.text)
        layout.layout.draw(painter, QPointF())
        if query is None and selected is None:
            return
        # Highlights come last so that they show on coloured backgrounds too. Blended this way
        # they tint the paper and leave the ink alone.
        modes = QPainter.CompositionMode
        dark = self._theme.dark
        painter.setCompositionMode(
            modes.CompositionMode_Screen if dark else modes.CompositionMode_Multiply
        )
        for span in layout.matches(query) if query else ():
            for visible in layout.boxes(*span):
                painter.fillRect(visible, colours.match_current if current else colours.match)
        if selected is not None:
            areas: list[QRectF] = layout.boxes(*selected)
            if selected[1] == ROW_END:
                areas[-1].adjust(0, 0, self._visible.layouts.char_width, 0)
            for visible in areas:
                painter.fillRect(visible, colours.selection)

    def _paint_gap(self, box: QRect, gap: Gap, current: bool) -> None:
        painter, px = self._painter, self._theme.px
        painter.fillRect(box, self._colours.pressed if current else self._colours.hover)
        mark = QRect(self._gutter - px(28), box.top(), px(14), box.height())
        paint_icon(painter, "expand", mark, "text_muted", 12)
        words = box.adjusted(self._gutter, 0, -px(Space.M), 0)
        if not gap.opens_at_once:
            draw_line(painter, words, "Show all", "caption", "accent_text", right=True)
            words.setRight(box.right() - px(SHOW_ALL_WIDTH))
        draw_line(
            painter, words, f"{format_count(gap.lines, 'line')} not sent", "caption", "text_muted"
        )


def describe_gap(gap: Gap) -> str:
    lines = f"lines {gap.first_line:,}–{gap.last_line:,}"
    return f"Show {lines}" if gap.opens_at_once else f"Show {GAP_STEP_LINES} at each end of {lines}"
