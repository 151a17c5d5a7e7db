"""Editing a message or a summary where it stands."""

from itertools import pairwise

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import ENTER_KEYS, Button
from muxdesk.ui.widgets.layout import STRETCH, column, row

_LEAST_LINES = 2
_MOST_LINES = 12


class _Field(QPlainTextEdit):
    entered = Signal()

    def __init__(self, text: str, *, enter_submits: bool) -> None:
        super().__init__(text)
        self._enter_submits = enter_submits
        self._composing = False

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        submits = held == Qt.KeyboardModifier.ControlModifier or (self._enter_submits and not held)
        if event.key() in ENTER_KEYS and submits and not self._composing:
            self.entered.emit()
        elif event.key() in ENTER_KEYS and not self._composing:
            # Left to itself, Shift+Enter would insert a Unicode line separator.
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)


class MessageEditor(QWidget):
    submitted = Signal(str)
    cancelled = Signal()
    grown = Signal()

    def __init__(self, text: str, name: str, verb: str, parent: QWidget, *, enter_submits: bool):
        super().__init__(parent)
        self._field = _Field(text, enter_submits=enter_submits)
        self._field.setAccessibleName(name)
        self._field.setProperty("kind", "bare")
        self._field.setTabChangesFocus(True)
        self._field.moveCursor(QTextCursor.MoveOperation.End)
        self._field.document().setDocumentMargin(0)
        self._field.entered.connect(self._submit)
        self._field.document().documentLayout().documentSizeChanged.connect(self.grown)
        cancel, self.confirm = Button("Cancel", "ghost"), Button(verb, "primary")
        cancel.clicked.connect(self.cancelled)
        self.confirm.clicked.connect(self._submit)
        self.setLayout(column(self._field, row(STRETCH, cancel, self.confirm)))
        self.setFocusProxy(self._field)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        for earlier, later in pairwise([parent, self._field, cancel, self.confirm]):
            QWidget.setTabOrder(earlier, later)
        self.hide()

    @property
    def text(self) -> str:
        return self._field.toPlainText()

    @property
    def lines(self) -> int:
        wrapped = int(self._field.document().size().height())
        return max(_LEAST_LINES, min(wrapped, _MOST_LINES))

    def fit(self, width: int) -> int:
        self._field.setFont(current_theme().font("prose"))
        text = self.lines * (self._field.fontMetrics().lineSpacing() + 1)
        return text + 2 * Space.S + self.confirm.sizeHint().height()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.cancelled.emit()

    def _submit(self) -> None:
        self.submitted.emit(self.text)
