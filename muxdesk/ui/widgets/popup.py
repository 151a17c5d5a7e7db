"""Floating cards that close on Esc or on a click elsewhere."""

from collections.abc import Callable, Sequence

import shiboken6
from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QLayout, QLineEdit, QWidget

from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import ENTER_KEYS, Button
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import Divider, Panel, column, row
from muxdesk.ui.widgets.options import Option, OptionList, match_options
from muxdesk.ui.widgets.painting import fill_rounded

_SHADOW_STEPS = 12


def paint_shadow(painter: QPainter, card: QRect) -> None:
    shade = QColor(0, 0, 0, 7 if current_theme().dark else 2)
    for spread in range(1, _SHADOW_STEPS):
        box = card.adjusted(-spread, 4 - spread, spread, 4 + spread)
        fill_rounded(painter, box, shade, 10 + spread)


def give_focus_back(widget: QWidget | None) -> None:
    if widget is not None and shiboken6.isValid(widget):
        widget.setFocus()


class Popup(QWidget):
    """A clear sheet over the window, with a card on it beside `anchor`, or near the top.

    It is a child of the window, not a window, so its corners and shadow need no compositor.
    """

    def __init__(self, anchor: QWidget, content: QLayout, width: int) -> None:
        window = anchor.window()
        super().__init__(window)
        self._anchor = anchor.rect().translated(anchor.mapTo(window, QPoint()))
        self._centred = anchor is window
        self._previous_focus = QApplication.focusWidget()
        self.card = Panel("floating", content, self)
        self.card.setFixedWidth(min(current_theme().px(width), window.width() - Space.XL))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        for other in window.findChildren(Popup):
            if other is not self and other.isVisible():
                self._previous_focus = other._previous_focus
                other.close()
        window.installEventFilter(self)

    def open(self) -> None:
        self.setGeometry(self.window().rect())
        self.show()
        self.raise_()
        self.place()
        (self.focusProxy() or self.filled_button or self).setFocus()

    @property
    def filled_button(self) -> Button | None:
        """What Enter presses, unless the focused control has its own use for it."""
        shown = (each for each in self.card.findChildren(Button) if each.isVisibleTo(self))
        return next((e for e in shown if e.property("kind") == "primary" and e.isEnabled()), None)

    def dismiss(self) -> None:
        give_focus_back(self._previous_focus)
        self.close()

    def place(self) -> None:
        card, anchor, layout = self.card, self._anchor, self.card.layout()
        assert layout is not None
        layout.activate()
        wrapped = card.heightForWidth(card.width())
        card.resize(card.width(), wrapped if wrapped > 0 else card.sizeHint().height())
        if self._centred:
            left, top = (self.width() - card.width()) // 2, self.height() // 7
        elif anchor.center().y() < self.height() * 0.6:
            left, top = anchor.left(), anchor.bottom() + Space.XS
        else:
            left, top = anchor.left(), anchor.top() - Space.XS - card.height()
        card.move(
            max(Space.S, min(left, self.width() - card.width() - Space.S)),
            max(Space.S, min(top, self.height() - card.height() - Space.S)),
        )
        self.update()

    def event(self, event: QEvent) -> bool:
        # Esc closes the popup, and must not also reach a shortcut that stops the turn.
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            if event.type() == QEvent.Type.KeyPress:
                self.dismiss()
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif (button := self.filled_button) and not event.isAutoRepeat():
            button.click()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.parent() and event.type() == QEvent.Type.Resize and self.isVisible():
            self.dismiss()
        return False

    def focusNextPrevChild(self, forward: bool) -> bool:
        stops = [
            each
            for each in self.card.findChildren(QWidget)
            if each.focusPolicy() & Qt.FocusPolicy.TabFocus
            and each.isEnabled()
            and each.isVisible()
        ]
        if stops:
            focused = self.focusWidget()
            at = stops.index(focused) if focused in stops else -1 if forward else 0
            stops[(at + (1 if forward else -1)) % len(stops)].setFocus()
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self.card.geometry().contains(event.position().toPoint()):
            self.dismiss()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._centred:
                painter.fillRect(self.rect(), QColor(0, 0, 0, 90 if current_theme().dark else 30))
            paint_shadow(painter, self.card.geometry())


class ChoicePopup(Popup):
    """A list to choose from. With a `placeholder` it has a search field.

    `typed` may turn the query itself into one more option.
    """

    chosen = Signal(str)

    def __init__(
        self,
        anchor: QWidget,
        options: Sequence[Option],
        *,
        name: str,
        width: int = 220,
        placeholder: str = "",
        nothing: str = "Nothing matches",
        typed: Callable[[str], Option | None] | None = None,
    ) -> None:
        content = column(spacing=0)
        super().__init__(anchor, content, width)
        self._typed = typed
        self._options: Sequence[Option] = ()
        self._nothing = Label(nothing, "small", wrap=True)
        self._nothing.setContentsMargins(Space.S, Space.S, Space.S, Space.S)
        self.list = OptionList(name)
        self.list.chosen.connect(self._on_chosen)
        self.search = QLineEdit(self.card, placeholderText=placeholder)
        self.search.setAccessibleName(placeholder)
        self.search.setProperty("kind", "bare")
        self.search.setVisible(bool(placeholder))
        self.search.textChanged.connect(self._filter)
        self.search.installEventFilter(self)
        if placeholder:
            magnifier = IconLabel("search", "text_faint", 14)
            content.addLayout(row(magnifier, self.search, margins=(Space.M, Space.S)))
            content.addWidget(Divider())
            self.setFocusProxy(self.search)
        content.addLayout(column(self.list, self._nothing, spacing=0, margins=Space.XS))
        self.set_options(options)

    def set_options(self, options: Sequence[Option]) -> None:
        """Options that arrive late leave the highlight on what Enter was about to choose."""
        highlighted = self.list.highlighted if self._options else None
        self._options = options
        self._filter()
        self.list.highlight(highlighted)

    def matching(self, query: str) -> list[Option]:
        return match_options(self._options, query)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.list.navigate(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(watched, QLineEdit) and isinstance(event, QKeyEvent):
            return event.type() == QEvent.Type.KeyPress and self.list.navigate(event)
        return super().eventFilter(watched, event)

    def _filter(self) -> None:
        query = self.search.text().strip()
        shown = self.matching(query)
        extra = self._typed(query) if self._typed else None
        if extra is not None and all(each.value != extra.value for each in shown):
            shown.append(extra)
        checked = (row for row, each in enumerate(shown) if each.checked and not query)
        self.list.show_options(shown, self.card.width() - 2 * Space.XS - 2, next(checked, 0))
        self._nothing.setVisible(not shown)
        self.place()

    def _on_chosen(self, value: str) -> None:
        self.dismiss()
        self.chosen.emit(value)
