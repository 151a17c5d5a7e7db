"""Buttons. A click does not take the keyboard focus, so the ring shows only after Tab."""

from typing import Literal

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import (
    QFocusEvent,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QAbstractButton, QPushButton, QSizePolicy, QToolButton, QWidget

from muxdesk.ui.shortcuts import shown
from muxdesk.ui.theme import RADIUS, Space, current_theme, icon, paint_icon
from muxdesk.ui.widgets.labels import plain_tooltip

ButtonKind = Literal["default", "primary", "ghost", "danger", "segment"]
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_ICON_COLOURS = {"primary": "on_accent", "danger": "danger"}
_BY_KEYBOARD = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)


class Button(QPushButton):
    def __init__(
        self,
        text: str,
        kind: ButtonKind = "default",
        icon_name: str | None = None,
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self._icon_name = icon_name
        self.setProperty("kind", kind)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAutoDefault(False)
        self.set_text(text)
        if icon_name is not None:
            self._tint()
            current_theme().changed.connect(self._tint)

    def set_text(self, text: str) -> None:
        # Qt leaves almost no gap after an icon, and reads `&` as a mnemonic.
        self.setText((" " if self._icon_name else "") + text.replace("&", "&&"))
        self.setAccessibleName(text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)

    def _tint(self) -> None:
        assert self._icon_name is not None
        colour = _ICON_COLOURS.get(self.property("kind"), "text_muted")
        self.setIcon(icon(self._icon_name, colour, 14))
        self.setIconSize(QSize(current_theme().px(14), current_theme().px(14)))


class IconButton(QToolButton):
    """`label` is its tooltip and accessible name. `shortcut` is only shown, not bound."""

    def __init__(
        self,
        icon_name: str,
        label: str,
        *,
        shortcut: str = "",
        checkable: bool = False,
        primary: bool = False,
        size: int = 28,
    ) -> None:
        super().__init__()
        self._size = size
        self._primary = primary
        self.setProperty("kind", "primary" if primary else "ghost")
        self.setCheckable(checkable)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.set_icon(icon_name, label, shortcut)

    def set_icon(self, icon_name: str, label: str, shortcut: str = "") -> None:
        self._icon_name = icon_name
        keys = shown(shortcut)
        self.setAccessibleName(label)
        self.setToolTip(plain_tooltip(f"{label}  ({keys})" if keys else label))
        self.update()

    def sizeHint(self) -> QSize:
        side = current_theme().px(self._size)
        return QSize(side, side)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.isEnabled():
            colour = "text_faint"
        elif self._primary:
            colour = "on_accent"
        else:
            colour = "text" if self.underMouse() or self.isChecked() else "text_muted"
        with QPainter(self) as painter:
            paint_icon(painter, self._icon_name, self.rect(), colour, min(16, self._size - 8))


class Chip(QAbstractButton):
    """An icon, a short text that elides and perhaps a chevron: the face of every dropdown.

    It is flat in a bar, and `framed` in a form.
    """

    def __init__(
        self,
        name: str,
        icon_name: str | None = None,
        *,
        chevron: bool = False,
        framed: bool = False,
    ) -> None:
        super().__init__()
        self._icon_name = icon_name
        self._colour = "text" if framed else "text_muted"
        self._chevron = chevron
        self._framed = framed
        self._text = ""
        self._compact = False
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        policy = QSizePolicy.Policy.Preferred if framed else QSizePolicy.Policy.Maximum
        self.setSizePolicy(policy, QSizePolicy.Policy.Fixed)

    def text(self) -> str:
        return "" if self._compact else self._text

    def set_compact(self, compact: bool) -> None:
        """Show the icon alone."""
        if compact != self._compact:
            self._compact = compact
            self.updateGeometry()

    def show_text(self, text: str, icon_name: str | None = None, colour: str | None = None) -> None:
        self._text = text
        self._icon_name = icon_name or self._icon_name
        self._colour = colour or self._colour
        self.setAccessibleDescription(text)
        self.updateGeometry()
        self.update()

    def width_for(self, *, compact: bool) -> int:
        words = "" if compact else self._text
        text = QFontMetrics(self._font()).horizontalAdvance(words) + 2 if words else 0
        return sum(self._insets(words)) + min(text, current_theme().px(280))

    def sizeHint(self) -> QSize:
        return QSize(self.width_for(compact=self._compact), current_theme().px(28))

    def minimumSizeHint(self) -> QSize:
        full = self.sizeHint()
        least = sum(self._insets(self.text())) + current_theme().px(28)
        return QSize(min(full.width(), least), full.height())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS or (self._chevron and event.key() == Qt.Key.Key_Down):
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        colours = theme.colours
        colour = self._colour if self.isEnabled() else "text_faint"
        hovered = self.underMouse() and self.isEnabled()
        left, right = self._insets(self.text())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            if self.hasFocus() or self._framed:
                painter.setPen(colours.accent_text if self.hasFocus() else colours.border_strong)
            if hovered or self._framed:
                painter.setBrush(colours.hover if hovered else colours.background)
            frame = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            painter.drawRoundedRect(frame, RADIUS, RADIUS)
            self.paint_mark(painter, QRect(theme.px(7), 0, theme.px(14), self.height()), colour)
            if self._chevron:
                box = QRect(self.width() - theme.px(20), 0, theme.px(14), self.height())
                paint_icon(painter, "chevron-down", box, "text_faint", 14)
            box = self.rect().adjusted(left, 0, -right, 0)
            painter.setFont(self._font())
            painter.setPen(colours.resolve(colour))
            elide = Qt.TextElideMode.ElideRight
            shown = painter.fontMetrics().elidedText(self.text(), elide, box.width())
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, shown)

    def paint_mark(self, painter: QPainter, box: QRect, colour: str) -> None:
        if self._icon_name:
            paint_icon(painter, self._icon_name, box, colour, 14)

    def _font(self) -> QFont:
        return current_theme().font("ui" if self._framed else "small")

    def _insets(self, words: str) -> tuple[int, int]:
        left = Space.S if self._icon_name is None else 26 if words else 20
        return current_theme().px(left), current_theme().px(22 if self._chevron else Space.S)


class FlatChoice(QAbstractButton):
    """The base of checkable rows and tabs that paint themselves.

    The arrow keys move among `exclusive` ones that share a parent.
    """

    def __init__(self, label: str, *, exclusive: bool) -> None:
        super().__init__()
        self._ringed = False
        self.setText(label)
        self.setAccessibleName(label)
        self.setCheckable(True)
        self.setAutoExclusive(exclusive)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def check(self) -> None:
        """If one of its group has the focus, it takes that too."""
        self.setChecked(True)
        focused = self.window().focusWidget()
        if focused is not self and focused is not None and focused.parent() is self.parent():
            self.setFocus()

    def paint_ring(self, painter: QPainter, box: QRectF) -> None:
        if self.hasFocus() and self._ringed:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(current_theme().colours.accent_text)
            painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._ringed = event.reason() in _BY_KEYBOARD
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)
