"""Dropdowns. `changed` fires only for the user's choices."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Signal

from muxdesk.conversation.thinking import LEVELS, ThinkingLevel, clamp_level, parse_level
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

LEVEL_LABELS: dict[ThinkingLevel, str] = {
    "off": "Off",
    "low": "Low",
    "medium": "Medium",
    "high": "High",
    "xhigh": "Extra high",
}


class Dropdown(Chip):
    changed = Signal(str)

    def __init__(
        self,
        name: str,
        options: Sequence[Option] = (),
        *,
        icon_name: str | None = None,
        framed: bool = True,
    ) -> None:
        super().__init__(name, icon_name, chevron=True, framed=framed)
        self.value = options[0].value if options else ""
        self.set_options(options)
        self.clicked.connect(self.open)

    def set_options(self, options: Sequence[Option]) -> None:
        self.options = options
        self._show_value()

    def set_value(self, value: str) -> None:
        self.value = value
        self._show_value()

    def open(self) -> None:
        options = [replace(each, checked=each.value == self.value) for each in self.options]
        least = 340 if any(each.about for each in options) else 180
        width = max(least, round(self.width() / current_theme().zoom))
        popup = ChoicePopup(self, options, name=self.accessibleName(), width=width)
        popup.chosen.connect(self._on_chosen)
        popup.open()

    def _show_value(self) -> None:
        for option in self.options:
            if option.value == self.value:
                self.show_text(option.label, option.icon)

    def _on_chosen(self, value: str) -> None:
        if value != self.value:
            self.set_value(value)
            self.changed.emit(value)


class LevelDropdown(Dropdown):
    """Offers only the levels that a model supports, and shows the one that would be sent.

    With `inherit`, the first option has that label and the empty string as its value.
    """

    def __init__(self, name: str, *, inherit: str = "", framed: bool = True) -> None:
        super().__init__(name, icon_name=None if framed else "reasoning", framed=framed)
        self._inherit = inherit
        self.show_level("" if inherit else "off", LEVELS)

    def show_level(self, level: str, supported: Sequence[ThinkingLevel]) -> None:
        levels = [Option(each, LEVEL_LABELS[each]) for each in supported or ("off",)]
        self.set_options([Option("", self._inherit), *levels] if self._inherit else levels)
        self.set_value(clamp_level(parse_level(level), supported) if level else "")
