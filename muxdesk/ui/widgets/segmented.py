"""A few choices side by side, of which one is on."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy

from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.layout import Panel, row


class SegmentedControl(Panel):
    """`options` maps values to labels. `changed` fires only for the user's choices."""

    changed = Signal(str)

    def __init__(self, name: str, options: Mapping[str, str]) -> None:
        self.buttons = {value: Button(label, "segment") for value, label in options.items()}
        super().__init__("segments", row(*self.buttons.values(), spacing=0, margins=2))
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        for value, button in self.buttons.items():
            button.setCheckable(True)
            button.setAutoExclusive(True)
            button.clicked.connect(partial(self._on_clicked, value))
        self.set_value(next(iter(options)))

    def set_value(self, value: str) -> None:
        self.value = value
        self.buttons[value].setChecked(True)

    def _on_clicked(self, value: str, _checked: bool = True) -> None:
        if value != self.value:
            self.value = value
            self.changed.emit(value)
