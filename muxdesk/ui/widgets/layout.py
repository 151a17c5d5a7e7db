"""Short ways to lay widgets out, and the plain surfaces that hold them."""

from typing import Final, Literal, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from muxdesk.ui.theme import BAR_HEIGHT, Space, current_theme

STRETCH: Final = None
# A number is a gap of that many pixels.
Item = QWidget | QLayout | int | None
# One for all sides, (horizontal, vertical), or (left, top, right, bottom).
Margins = int | tuple[int, int] | tuple[int, int, int, int]
PanelKind = Literal["background", "sidebar", "card", "floating", "composer", "segments", "divider"]
Box = TypeVar("Box", bound=QBoxLayout)


def row(*items: Item, spacing: int = Space.S, margins: Margins = 0) -> QHBoxLayout:
    return _fill(QHBoxLayout(), items, spacing, margins)


def column(*items: Item, spacing: int = Space.S, margins: Margins = 0) -> QVBoxLayout:
    return _fill(QVBoxLayout(), items, spacing, margins)


def _fill(box: Box, items: tuple[Item, ...], spacing: int, margins: Margins) -> Box:
    sides = (margins,) if isinstance(margins, int) else margins
    box.setContentsMargins(*(sides * 4)[:4])
    box.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            box.addStretch(1)
        elif isinstance(item, int):
            box.addSpacing(item)
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item)
    return box


def clear_layout(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (inner := item.layout()) is not None:
            clear_layout(inner)


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet selects on."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


class Panel(QFrame):
    def __init__(
        self, kind: PanelKind, layout: QLayout | None = None, parent: QWidget | None = None
    ) -> None:
        super().__init__(parent)
        self.setProperty("panel", kind)
        if layout is not None:
            self.setLayout(layout)


class Divider(Panel):
    def __init__(self, *, vertical: bool = False) -> None:
        super().__init__("divider")
        if vertical:
            self.setFixedWidth(1)
        else:
            self.setFixedHeight(1)


class TopBar(QWidget):
    """As tall as the other columns' bars, at any zoom."""

    def __init__(self, layout: QLayout) -> None:
        super().__init__()
        self.setLayout(layout)
        current_theme().changed.connect(self._fit)
        self._fit()

    def _fit(self) -> None:
        self.setFixedHeight(current_theme().px(BAR_HEIGHT))


class Scrolled(QScrollArea):
    """A column of content that is as wide as its place, and scrolls."""

    def __init__(self, content: QLayout) -> None:
        super().__init__()
        body = QWidget()
        body.setObjectName("scrolled")
        body.setLayout(content)
        self.setWidget(body)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
