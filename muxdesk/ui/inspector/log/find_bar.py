"""The bars that open above a log or a terminal: find, and go to line."""

import re

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.base.query import Query
from muxdesk.protocol.logs import LogSearch
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import ENTER_KEYS, IconButton
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import Item, column, restyle, row

_TYPING_MS = 120
_DIGIT_SEPARATORS = re.compile(r"[\s,._']")


class _Bar(QWidget):
    closed = Signal()

    def __init__(self, name: str, *extras: Item) -> None:
        super().__init__()
        self.field = QLineEdit(placeholderText=name)
        self.field.setAccessibleName(name)
        self.field.setMinimumWidth(60)
        self._problem = Label("", "danger", wrap=True)
        self._problem.hide()
        close = IconButton("close", f"Close {name.lower()}", shortcut="Esc", size=24)
        close.clicked.connect(self.closed)
        line = row(self.field, Space.XS, *extras, close, spacing=0)
        margins = (Space.M, 0, Space.S, Space.S)
        self.setLayout(column(line, self._problem, spacing=Space.XS, margins=margins))
        self.hide()

    def open(self) -> None:
        self.show()
        self.field.setFocus()
        self.field.selectAll()

    def show_problem(self, problem: str) -> None:
        self._problem.setText(problem)
        self._problem.setVisible(bool(problem))
        restyle(self.field, "invalid", bool(problem))


class FindBar(_Bar):
    edited = Signal()
    # 1 for the next match and -1 for the previous.
    stepped = Signal(int)

    def __init__(self, *, in_terminal: bool = False) -> None:
        """A terminal is searched for plain text, and upwards."""
        self.count = Label("", "caption")
        self._case = IconButton("match-case", "Match case", checkable=True, size=24)
        self._regex = IconButton("regex", "Regular expression", checkable=True, size=24)
        back, on = ("arrow-down", "arrow-up") if in_terminal else ("arrow-up", "arrow-down")
        previous = IconButton(back, "Previous match", shortcut="Shift+Return", size=24)
        following = IconButton(on, "Next match", shortcut="Return", size=24)
        extras = (Space.XS, self.count, Space.XS, self._case, self._regex, previous, following)
        super().__init__("Find", *extras)
        self._case.setHidden(in_terminal)
        self._regex.setHidden(in_terminal)
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self.edited)
        self.field.textChanged.connect(lambda: self._typing.start())
        self._case.toggled.connect(self.edited)
        self._regex.toggled.connect(self.edited)
        previous.clicked.connect(lambda: self.stepped.emit(-1))
        following.clicked.connect(lambda: self.stepped.emit(1))

    def search(self) -> LogSearch | None:
        if self.isHidden() or not (text := self.field.text()):
            return None
        return LogSearch(text, self._regex.isChecked(), self._case.isChecked())

    def take_text(self) -> str:
        """For a search that begins now. Empty once the bar is closed."""
        self._typing.stop()
        return "" if self.isHidden() else self.field.text()

    def query(self) -> Query | None:
        """Raises MuxdeskError for a bad pattern."""
        self._typing.stop()
        return search.query() if (search := self.search()) else None

    def look_for(self, pattern: str) -> bool:
        """Opens with this regular expression. False if it was the query already."""
        is_new = self.isHidden() or self.field.text() != pattern or not self._regex.isChecked()
        with QSignalBlocker(self):
            self.field.setText(pattern)
            self._regex.setChecked(True)
        self.open()
        self.field.setCursorPosition(0)
        if is_new:
            self.edited.emit()
        self._typing.stop()
        return is_new

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER_KEYS or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()
        elif self._typing.isActive():
            self.edited.emit()
        else:
            self.stepped.emit(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)


class GoToBar(_Bar):
    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__("Go to line")
        self.field.returnPressed.connect(self._choose)
        self.field.textEdited.connect(lambda: self.show_problem(""))

    def _choose(self) -> None:
        digits = _DIGIT_SEPARATORS.sub("", self.field.text())
        if digits.isdecimal() and len(digits) < 19:
            self.chosen.emit(max(int(digits), 1))
        else:
            self.show_problem("Type a line number, such as 1200.")
