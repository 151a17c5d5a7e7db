"""Short messages that float in a corner of the window and then go."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from muxdesk.ui.theme import BAR_HEIGHT, Space, current_theme
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import Panel, row
from muxdesk.ui.widgets.popup import paint_shadow
from muxdesk.ui.widgets.speech import announce

Level = Literal["info", "warning", "error"]
ToastAction = tuple[str, Callable[[], object]]
_COLOURS = {"info": "accent_text", "warning": "warning", "error": "danger"}
_MOST_SHOWN = 4
_MOST_CHARS = 600
_WIDTH = 380


class Toast(QWidget):
    # It has closed, or may need another height.
    changed = Signal()

    def __init__(self, text: str, level: Level, action: ToastAction | None, over: QWidget) -> None:
        super().__init__(over)
        self.text, self.level = text, level
        shown = text if len(text) <= _MOST_CHARS else text[:_MOST_CHARS] + "…"
        label = self._label = Label(shown, wrap=True, selectable=True)
        line = row(
            IconLabel(level, _COLOURS[level]), label, margins=(Space.M, Space.S, Space.S, Space.S)
        )
        line.setStretchFactor(label, 1)
        if action is not None:
            button = Button(action[0])
            button.clicked.connect(lambda: action[1]())
            button.clicked.connect(self.dismiss)
            line.addWidget(button)
        close = IconButton("close", "Dismiss", size=22)
        close.clicked.connect(self.dismiss)
        line.addWidget(close)
        self._card = Panel("floating", line)
        self.setLayout(row(self._card, margins=(Space.M, Space.XS, Space.M, Space.L)))
        self.setAccessibleName(text)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        # Time to read it, and longer for what went wrong or can be undone.
        base = 3000 if level == "info" and action is None else 10_000
        self._timer = QTimer(self, interval=base + 40 * len(shown))
        self._timer.timeout.connect(self._expire)
        self._timer.start()

    def show_progress(self, text: str) -> None:
        """From now on it stays until it is dismissed."""
        self._timer.stop()
        self._label.setText(text)
        self.changed.emit()

    def dismiss(self) -> None:
        self.hide()
        self.deleteLater()
        self.changed.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_shadow(painter, self._card.geometry())

    def _expire(self) -> None:
        unseen = self.level != "info" and not self.isActiveWindow()
        if not self.underMouse() and not unseen:
            self.dismiss()


class Toasts(QObject):
    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self._over = over
        self.shown: list[Toast] = []
        over.installEventFilter(self)

    def show(self, text: str, level: Level = "info", action: ToastAction | None = None) -> Toast:
        others = [toast for toast in self.shown if toast.text != text][1 - _MOST_SHOWN :]
        for toast in [toast for toast in self.shown if toast not in others]:
            toast.dismiss()
        toast = Toast(text, level, action, self._over)
        toast.changed.connect(self._arrange)
        toast.show()
        self.shown.append(toast)
        self._arrange()
        announce(toast, text)
        return toast

    def dismiss_all(self) -> None:
        for toast in self.shown[:]:
            toast.dismiss()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._arrange()
        return False

    def _arrange(self) -> None:
        self.shown = [toast for toast in self.shown if not toast.isHidden()]
        width = min(current_theme().px(_WIDTH), self._over.width())
        top = current_theme().px(BAR_HEIGHT) + Space.S
        for toast in reversed(self.shown):
            toast.setGeometry(self._over.width() - width, top, width, toast.heightForWidth(width))
            toast.raise_()
            top += toast.height() - Space.M
