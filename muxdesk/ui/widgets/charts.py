"""Figures, and two small charts in the accent colour: columns over time, and bars that rank."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.labels import Label, plain_tooltip
from muxdesk.ui.widgets.layout import column, row
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

_STEPS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class Datum(NamedTuple):
    label: str
    value: float
    # The value in words, and what else there is to say about it.
    figure: str
    detail: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.label}: {'  ·  '.join(filter(None, (self.figure, self.detail)))}"


def figures(labels: Mapping[str, Label]) -> QWidget:
    """Figures side by side, each under its name."""
    line = row(margins=(Space.L, Space.M))
    for name, label in labels.items():
        label.setAccessibleName(name)
        line.addLayout(column(Label(name, "small"), label, spacing=2), 1)
    widget = QWidget()
    widget.setLayout(line)
    return widget


class _Chart(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.data: Sequence[Datum] = ()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setMouseTracking(True)
        current_theme().changed.connect(self.updateGeometry)

    def show_data(self, data: Sequence[Datum]) -> None:
        self.data = data
        self.setAccessibleDescription("\n".join(each.sentence for each in data if each.value))
        self.updateGeometry()
        self.update()

    def _shares(self) -> list[float]:
        most = max((each.value for each in self.data), default=0) or 1
        return [each.value / most for each in self.data]


class ColumnChart(_Chart):
    """The line above it reads out the column under the pointer, or else the tallest."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._picked: int | None = None
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    @property
    def caption(self) -> str:
        if self._picked is not None and self._picked < len(self.data):
            return self.data[self._picked].sentence
        tallest = max(self.data, key=lambda each: each.value, default=None)
        return f"Most on {tallest.sentence}" if tallest and tallest.value else ""

    def sizeHint(self) -> QSize:
        return QSize(200, current_theme().px(170))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        plot = self._plot()
        self._pick(int((event.position().x() - plot.left()) / plot.width() * len(self.data)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in _STEPS:
            super().keyPressEvent(event)
        else:
            self._pick(
                len(self.data) if self._picked is None else self._picked + _STEPS[event.key()]
            )

    def leaveEvent(self, event: QEvent) -> None:
        self._picked = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.data:
            return
        plot, line = self._plot(), current_theme().px(26)
        pitch = plot.width() / len(self.data)
        gap = min(pitch / 4, Space.S)
        with QPainter(self) as painter:
            above = QRect(plot.left(), Space.XS, plot.width(), line)
            draw_line(painter, above, self.caption, "small", "text_muted")
            for index, share in enumerate(self._shares()):
                slot = QRectF(plot.left() + index * pitch, plot.top(), pitch, plot.height())
                if index == self._picked:
                    fill_rounded(painter, slot, "hover", 2)
                if share:
                    headroom = plot.height() - max(2, share * plot.height())
                    fill_rounded(
                        painter, slot.adjusted(gap / 2, headroom, -gap / 2, 0), "accent", 2
                    )
            below = QRect(plot.left(), plot.bottom() + 1, plot.width(), line)
            painter.fillRect(
                below.adjusted(0, 0, 0, 1 - line), current_theme().colours.border_strong
            )
            draw_line(painter, below, self.data[0].label, "small", "text_faint")
            draw_line(painter, below, self.data[-1].label, "small", "text_faint", right=True)

    def _plot(self) -> QRect:
        return self.rect().adjusted(
            Space.L, current_theme().px(36), -Space.L, -current_theme().px(28)
        )

    def _pick(self, index: int) -> None:
        self._picked = max(0, min(index, len(self.data) - 1))
        self.update()


class BarChart(_Chart):
    """A row for each datum: its label, its bar and its figure."""

    def sizeHint(self) -> QSize:
        return QSize(200, len(self.data) * self._pitch + 2 * Space.S)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        index = int(event.position().y() - Space.S) // self._pitch
        under = self.data[index].sentence if 0 <= index < len(self.data) else ""
        self.setToolTip(plain_tooltip(under))

    def paintEvent(self, event: QPaintEvent) -> None:
        inner = self.width() - 2 * Space.L
        label_width, figure_width = round(inner * 0.42), current_theme().px(84)
        room = inner - label_width - figure_width - Space.M
        with QPainter(self) as painter:
            for index, (datum, share) in enumerate(zip(self.data, self._shares(), strict=True)):
                line = QRect(Space.L, Space.S + index * self._pitch, inner, self._pitch)
                draw_line(painter, line.adjusted(0, 0, label_width - inner, 0), datum.label)
                draw_line(painter, line, datum.figure, colour="text_muted", right=True)
                if share:
                    left, top = line.left() + label_width + Space.M, line.center().y() - 3
                    fill_rounded(painter, QRectF(left, top, max(2, share * room), 8), "accent", 2)

    @property
    def _pitch(self) -> int:
        return current_theme().px(26)
