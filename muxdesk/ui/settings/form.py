"""What a settings page is made of: sections of labelled fields."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.labels import Label, LabelRole
from muxdesk.ui.widgets.layout import Item, Panel, column, restyle, row

CONTROL_WIDTH = 240


class Note(Label):
    """Wrapped text that takes no room while it is empty."""

    def __init__(self, text: str = "", role: LabelRole = "small") -> None:
        super().__init__(text, role, wrap=True, selectable=True)
        self.setMinimumWidth(1)
        if not text:
            self.hide()


def padded(note: Note) -> Note:
    """As a row of a card."""
    note.setContentsMargins(Space.L, 10, Space.L, 10)
    return note


class Field(QWidget):
    """A label and its explanation on the left, controls on the right, and errors below."""

    def __init__(self, label: str, about: str, *controls: Item) -> None:
        super().__init__()
        self.label = Label(label, "strong", wrap=True)
        self.label.setMinimumWidth(1)
        self.about = Note(about)
        self.problem = Note("", "danger")
        self.problem.setAccessibleName(f"{label} problem")
        words = column(self.label, self.about, spacing=2)
        words.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.line = row(Space.L, *controls, spacing=Space.XS)
        self.line.insertLayout(0, words, 1)
        self.body = column(self.line, self.problem, spacing=6, margins=(Space.L, 10))
        self.setLayout(self.body)


class Card(Panel):
    """Rows with a hairline between each two that show."""

    def __init__(self, *rows: QWidget) -> None:
        self.rows = column(*rows, spacing=0, margins=(0, 2))
        super().__init__("card", self.rows)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        direct = Qt.FindChildOption.FindDirectChildrenOnly
        tops = sorted(
            each.y() for each in self.findChildren(QWidget, options=direct) if each.isVisible()
        )
        with QPainter(self) as painter:
            for top in tops[1:]:
                painter.fillRect(
                    Space.L, top, self.width() - 2 * Space.L, 1, current_theme().colours.border
                )


class Section(QWidget):
    def __init__(self, title: str, *rows: QWidget) -> None:
        super().__init__()
        self.card = Card(*rows)
        heading = [Label(title, "heading")] if title else []
        self.setLayout(column(*heading, self.card))


class Page(QWidget):
    def __init__(self, title: str, about: str, *sections: QWidget) -> None:
        super().__init__()
        heading = column(Label(title, "title"), Note(about), spacing=Space.XS)
        self.setLayout(column(heading, *sections, spacing=Space.XL))


class TextEntry(QLineEdit):
    """A line of text that keeps what is being typed when the stored value is shown again."""

    def __init__(self, name: str, placeholder: str = "", width: int = CONTROL_WIDTH) -> None:
        super().__init__()
        self._width = width
        self.setAccessibleName(name)
        self.setPlaceholderText(placeholder)
        self._fit()
        current_theme().changed.connect(self._fit)

    def show_value(self, text: str) -> None:
        if not self.isModified() and text != self.text():
            self.setText(text)
            self.setCursorPosition(0)

    def show_verdict(self, problem: str) -> None:
        """Refused text stays, to be corrected."""
        self.setModified(bool(problem) or self.isModified())
        restyle(self, "invalid", bool(problem))

    def stretch(self) -> None:
        """It takes the room that its row leaves, in place of a width of its own."""
        current_theme().changed.disconnect(self._fit)
        self.setMinimumWidth(1)

    def _fit(self) -> None:
        self.setFixedWidth(current_theme().px(self._width))
