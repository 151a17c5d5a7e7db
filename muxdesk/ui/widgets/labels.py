"""Labels that never read their text as markup."""

from typing import Literal

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from muxdesk.ui.theme import current_theme, paint_icon
from muxdesk.ui.widgets.layout import restyle

LabelRole = Literal[
    "body",
    "strong",
    "muted",
    "small",
    "caption",
    "heading",
    "title",
    "mono",
    "key",
    "success",
    "warning",
    "danger",
]


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so any text that we did not write goes through here."""
    wraps = any(len(line) > 70 for line in text.splitlines())
    if not wraps and "<" not in text and "&" not in text:
        # A screen reader is given the tooltip as it is, markup and all.
        return text
    # Not `html.escape`, whose import loads a table of entities before the first paint.
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return f'<p style="white-space:{"pre-wrap" if wraps else "pre"}">{escaped}</p>'


class Label(QLabel):
    def __init__(
        self,
        text: str = "",
        role: LabelRole = "body",
        *,
        wrap: bool = False,
        selectable: bool = False,
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        if role == "mono":
            # The style sheet sets family and size, but cannot turn ligatures off.
            self.setFont(current_theme().font("mono"))
        if selectable:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def set_role(self, role: LabelRole) -> None:
        restyle(self, "role", role)

    def say(self, text: str, role: LabelRole | None = None) -> None:
        """It takes no room while it has nothing to say."""
        self.setText(text)
        self.setVisible(bool(text))
        if role is not None:
            self.set_role(role)


class ElidedLabel(Label):
    """One line that gives way with an ellipsis when there is no room."""

    def __init__(
        self,
        text: str = "",
        role: LabelRole = "body",
        *,
        mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight,
    ) -> None:
        super().__init__(text, role)
        self._mode = mode
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        self.ensurePolished()
        metrics = self.fontMetrics()
        return QSize(metrics.horizontalAdvance(self._line()) + 2, metrics.height())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.sizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self._line(), self._mode, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)

    def _line(self) -> str:
        return " ".join(self.text()[:1000].split())


class IconLabel(QWidget):
    def __init__(self, name: str, colour: str = "text_muted", size: int = 16) -> None:
        super().__init__()
        self._name, self._colour, self._size = name, colour, size
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def set_icon(self, name: str, colour: str = "text_muted") -> None:
        self._name, self._colour = name, colour
        self.update()

    def sizeHint(self) -> QSize:
        side = current_theme().px(self._size)
        return QSize(side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self._name, self.rect(), self._colour, self._size)


class Figure(Label):
    """A number in a column of numbers."""

    def __init__(self, name: str, role: LabelRole = "body") -> None:
        super().__init__("", role)
        self.setAccessibleName(name)
        self.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
