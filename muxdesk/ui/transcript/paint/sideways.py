"""Scrolling across something that is wider than the column: a table, a formula or a diagram."""

from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QLinearGradient, QPainter

from muxdesk.ui.transcript.paint.sheet import Control, Sheet

_BAR_HEIGHT, _THUMB_HEIGHT, _LEAST_THUMB = 14, 6, 32
_SHADE_WIDTH = 12


class Sideways:
    """The blocks that scroll together share one."""

    def __init__(self) -> None:
        self.offset = 0
        self._room = self._width = 0.0

    @property
    def overflows(self) -> bool:
        return self._width > self._room

    @property
    def _at_end(self) -> bool:
        return self.offset >= self._width - self._room - 1

    def move_by(self, distance: float) -> None:
        self.offset = round(max(0, min(self.offset + distance, self._width - self._room)))

    def enter(self, sheet: Sheet, area: QRectF, width: float) -> QRectF:
        """Where to draw content of this width. What then lies outside `area` is cut off."""
        self._room, self._width = area.width(), width
        self.move_by(0)
        if self.overflows:
            sheet.window = (area.left(), area.right())
        return QRectF(area.x() - self.offset, area.y(), max(width, area.width()), 0)

    def shade_edges(self, sheet: Sheet, area: QRectF, height: int) -> None:
        """Marks each side that has more, for a row whose bar is out of sight."""
        width, colour = sheet.px(_SHADE_WIDTH), sheet.look.colour("pressed")
        sides = ((area.left(), width, self.offset > 0), (area.right(), -width, not self._at_end))
        for edge, reach, has_more in sides:
            if has_more:
                fade = QLinearGradient(edge, 0, edge + reach, 0)
                fade.setStops(
                    [(0, colour), (1, QColor(colour.red(), colour.green(), colour.blue(), 0))]
                )
                rect = QRectF(edge, 0, reach, height).normalized()
                sheet.layers["front"].append(partial(_fill, rect, fade))

    def draw_bar(self, sheet: Sheet, area: QRectF) -> int:
        """Returns its height, which is 0 while everything fits."""
        if not self.overflows:
            return 0
        track = QRectF(area.x(), area.y(), area.width(), sheet.px(_BAR_HEIGHT))
        length = max(sheet.px(_LEAST_THUMB), track.width() * self._room / self._width)
        ratio = (self._width - self._room) / max(1, track.width() - length)
        thumb = QRectF(track.x() + self.offset / ratio, 0, length, sheet.px(_THUMB_HEIGHT))
        thumb.moveTop(round(track.center().y() - thumb.height() / 2))
        sheet.rounded(thumb, "border_strong", radius=thumb.height() / 2, layer="front")

        def drag(pressed_at: float, now_at: float) -> None:
            # The thumb follows from where it was held. A press beside it takes it by its middle.
            on_thumb = thumb.left() <= pressed_at <= thumb.right()
            grip = pressed_at - thumb.left() if on_thumb else length / 2
            self.move_by((now_at - grip - track.x()) * ratio - self.offset)

        sheet.controls.append(Control("Scroll sideways", track, self._next_page, drag=drag))
        return int(track.height())

    def _next_page(self) -> None:
        self.move_by(-self.offset if self._at_end else 0.8 * self._room)


def _fill(rect: QRectF, fade: QLinearGradient, painter: QPainter) -> None:
    painter.fillRect(rect, fade)
