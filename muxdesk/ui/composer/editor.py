"""The text field: it grows with its text, and knows when Enter means send."""

import math
from collections.abc import Callable

from PySide6.QtCore import QEvent, QMimeData, Qt, Signal
from PySide6.QtGui import QFocusEvent, QInputMethodEvent, QKeyEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from muxdesk.ui.widgets.buttons import ENTER_KEYS

_MAX_LINES = 10


class Editor(QPlainTextEdit):
    submitted = Signal()
    focus_changed = Signal(bool)
    # The user is about to begin a new text. False for a key that types nothing.
    restarted = Signal(bool)

    def __init__(self, name: str) -> None:
        super().__init__()
        # Each gets first refusal, and returns True if it dealt with the key or the paste.
        self.take_key: Callable[[QKeyEvent], bool] = lambda event: False
        self.take_paste: Callable[[QMimeData], bool] = lambda data: False
        self._composing = False
        self._least_lines = 2
        self.setAccessibleName(name)
        self.setProperty("kind", "bare")
        self.setProperty("role", "prose")
        self.setTabChangesFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    @property
    def text(self) -> str:
        # toPlainText would turn no-break spaces into ordinary ones.
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    def start_with(self, words: str) -> None:
        self.set_text(words + self.text)
        self.setFocus()

    def set_text(self, text: str) -> None:
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def set_placeholder(self, text: str, lines: int = 2) -> None:
        if text != self.placeholderText():
            self._least_lines = lines
            self._fit()
            self.setPlaceholderText(text)
            # Qt does not repaint when one placeholder replaces another.
            self.update()

    def line_before_cursor(self) -> str:
        cursor = self.textCursor()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText()

    def replace_before_cursor(self, old: str, new: str) -> None:
        cursor = self.textCursor()
        units = len(old.encode("utf-16-le", "surrogatepass")) // 2
        cursor.setPosition(cursor.position() - units, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(new)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        self._before_input(event.preeditString() or event.commitString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in ENTER_KEYS
        self._before_input(event.text() if event.text().isprintable() else "")
        if self._composing and (is_enter or event.key() == Qt.Key.Key_Escape):
            # These confirm or drop the input method's candidate.
            return
        if is_enter and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        elif self.take_key(event):
            return
        elif is_enter:
            self.submitted.emit()
        else:
            super().keyPressEvent(event)

    def focusNextPrevChild(self, forward: bool) -> bool:
        key = Qt.Key.Key_Tab if forward else Qt.Key.Key_Backtab
        tab = QKeyEvent(QKeyEvent.Type.KeyPress, key, Qt.KeyboardModifier.NoModifier)
        return self.take_key(tab) or super().focusNextPrevChild(forward)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasImage() or source.hasUrls() or source.hasText()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self.take_paste(source):
            self._before_input(source.text())
            self.insertPlainText(source.text())
            self.ensureCursorVisible()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focus_changed.emit(True)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self._composing = False
        self.focus_changed.emit(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._fit()

    def _before_input(self, typed: str) -> None:
        cursor, length = self.textCursor(), self.document().characterCount() - 1
        if not length or (typed and cursor.selectionEnd() - cursor.selectionStart() == length):
            self.restarted.emit(bool(typed))

    def _fit(self) -> None:
        document = self.document()
        # A plain text layout gives its height in lines.
        lines = int(document.documentLayout().documentSize().height())
        shown = max(self._least_lines, min(_MAX_LINES, lines))
        line_height = self.fontMetrics().lineSpacing() + 1
        self.setFixedHeight(math.ceil(shown * line_height + 2 * document.documentMargin()) + 1)
        policy = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if lines > shown else policy.ScrollBarAlwaysOff
        )
