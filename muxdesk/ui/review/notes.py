"""What a list of changes leaves out or may have wrong."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.labels import IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import clear_layout, column, row

_MOST_CHARS = 320


class Notes(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._notes: Sequence[str] = ()
        self._lines = column(spacing=Space.XS, margins=(Space.L, 0, Space.M, Space.S))
        self.setLayout(self._lines)
        self.hide()

    def show_notes(self, notes: Sequence[str]) -> None:
        if notes == self._notes:
            return
        self._notes = notes
        clear_layout(self._lines)
        for note in notes:
            text = note if len(note) <= _MOST_CHARS else f"{note[:_MOST_CHARS]}…"
            label = Label(text.encode(errors="replace").decode(), "small", wrap=True)
            label.setToolTip(plain_tooltip(note) if text != note else "")
            mark = IconLabel("info", "warning", 14)
            line = row(mark, label)
            line.setAlignment(mark, Qt.AlignmentFlag.AlignTop)
            line.setStretchFactor(label, 1)
            self._lines.addLayout(line)
        self.setVisible(bool(notes))
