"""Fields that are bound to one setting each, and save it as soon as it changes."""

import math
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from muxdesk.protocol.experiments import EXPERIMENTS, standing_in
from muxdesk.protocol.settings.declaring import KIB
from muxdesk.protocol.settings.schema import SettingInfo, value_of
from muxdesk.ui.settings.form import CONTROL_WIDTH, Field, TextEntry
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import Item
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.segmented import SegmentedControl
from muxdesk.ui.widgets.toggle import Toggle

_TYPING_MS = 500
_MOST_SEGMENTS = 3


def wide(control: QWidget) -> QWidget:
    control.setMinimumWidth(CONTROL_WIDTH)
    return control


class BoundField(Field):
    def __init__(self, live: LiveSettings, info: SettingInfo, *controls: Item) -> None:
        super().__init__(info.row.title, info.shape.about, *controls)
        self.live, self.info, self.key = live, info, info.key
        live.changed.connect(self._on_changed)

    def show_value(self, value: Any) -> None:
        raise NotImplementedError

    def show_problem(self, problem: str) -> None:
        self.problem.say(problem)

    def save(self, value: object) -> None:
        self.live.save(self.key, value, self.show_problem, self)

    def _on_changed(self) -> None:
        self.show_value(value_of(self.live.current, self.key))
        if switch := self.info.row.under:
            self.setVisible(value_of(self.live.current, switch))


class SwitchField(BoundField):
    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        self.toggle = Toggle(info.row.title)
        super().__init__(live, info, self.toggle)
        self.toggle.clicked.connect(lambda: self.save(self.toggle.isChecked()))

    def show_value(self, value: bool) -> None:
        self.toggle.setChecked(value)


class ExperimentField(SwitchField):
    """It shows as off while another experiment does its work. Turning it on turns that off."""

    def show_value(self, value: bool) -> None:
        others = standing_in(self.live.current, self.key.partition(".")[2])
        self.toggle.setChecked(value and not others)
        titles = " and ".join(EXPERIMENTS[name].title for name in others)
        replaced = f" {titles} is used instead while it is on." if others else ""
        self.about.say(self.info.shape.about + replaced)

    def save(self, value: object) -> None:
        for name in standing_in(self.live.current, self.key.partition(".")[2]) if value else ():
            self.live.save(f"experiments.{name}", False, self.show_problem, self)
        super().save(value)


class ChoiceField(BoundField):
    def __init__(
        self, live: LiveSettings, info: SettingInfo, dropdown: Dropdown | None = None
    ) -> None:
        title = info.row.title
        labels = {each: each.capitalize() or info.row.empty for each in info.shape.choices}
        control: SegmentedControl | Dropdown
        if dropdown is None and len(labels) <= _MOST_SEGMENTS:
            control = SegmentedControl(title, labels)
        else:
            control = dropdown or Dropdown(title, [Option(*each) for each in labels.items()])
            wide(control)
        super().__init__(live, info, control)
        self._control = control
        control.changed.connect(self.save)

    def show_value(self, value: str) -> None:
        self._control.set_value(value)


class _TypedField(BoundField):
    """Saves on Enter or on leaving, so that nothing half-typed ever takes effect."""

    _entry: TextEntry

    def show_problem(self, problem: str) -> None:
        super().show_problem(problem)
        self._entry.show_verdict(problem)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._commit()

    def _commit(self) -> None:
        if self._entry.isModified():
            self._save_typed(self._entry.text())

    def _save_typed(self, text: str) -> None:
        self._entry.setModified(False)
        self.save(text)


class LineField(_TypedField):
    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        self._entry = TextEntry(info.row.title, info.row.empty)
        super().__init__(live, info, self._entry)
        self._entry.editingFinished.connect(self._commit)

    def show_value(self, value: str) -> None:
        self._entry.show_value(value)


class NumberField(_TypedField):
    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        label, unit = info.row.title, info.row.unit
        self._scale = KIB if unit == "KiB" else 1
        self._default = info.default
        self._entry = TextEntry(label, width=84)
        self._entry.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._entry.setAccessibleDescription(unit)
        self._reset = IconButton(
            "undo", f"Reset {label} to {self._written(self._default)}", size=24
        )
        units = Label(unit, "small")
        units.setMinimumWidth(current_theme().px(36))
        super().__init__(live, info, self._reset, self._entry, Space.XS, units)
        self._entry.editingFinished.connect(self._commit)
        self._reset.clicked.connect(self._restore_default)

    def show_value(self, value: float) -> None:
        self._entry.show_value(self._written(value))
        self._reset.setVisible(value != self._default)

    def _written(self, value: float) -> str:
        return f"{value / self._scale:.3f}".rstrip("0").rstrip(".")

    def _restore_default(self) -> None:
        self._entry.setModified(False)
        self.save(None)

    def _save_typed(self, text: str) -> None:
        shape = self.info.shape
        assert shape.low is not None and shape.high is not None
        whole = shape.kind == "integer" and self._scale == 1
        value = _parse_number(text) * self._scale
        if shape.low <= value <= shape.high and (value.is_integer() or not whole):
            self._entry.setModified(False)
            self.save(round(value) if shape.kind == "integer" else value)
        else:
            limits = f"from {self._written(shape.low)} to {self._written(shape.high)}"
            self.show_problem(f"Use a {'whole ' * whole}number {limits}. This is not saved.")


class TextField(BoundField):
    """Several lines of text, or a list with an item on each line."""

    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        super().__init__(live, info)
        self._is_list = info.shape.kind == "list"
        self._editor = QPlainTextEdit(placeholderText=info.row.empty, tabChangesFocus=True)
        self._editor.setAccessibleName(info.row.title)
        self._editor.setFixedHeight(current_theme().px(72 if self._is_list else 120))
        self.body.insertWidget(1, self._editor)
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self._commit)
        self._editor.textChanged.connect(self._typing.start)
        # Saves that are not answered yet. Until then, the stored text is older than the editor's.
        self._saving = 0

    def show_value(self, value: str | tuple[str, ...]) -> None:
        unsaved = self._typing.isActive() or self._saving or self.problem.text()
        if not unsaved and value != self._typed():
            self._editor.setPlainText(value if isinstance(value, str) else "\n".join(value))
            self._typing.stop()

    def show_problem(self, problem: str) -> None:
        self._saving -= 1
        super().show_problem(problem)

    def hideEvent(self, event: QHideEvent) -> None:
        if self._typing.isActive():
            self._commit()

    def _commit(self) -> None:
        self._typing.stop()
        self._saving += 1
        self.save(self._typed())

    def _typed(self) -> str | tuple[str, ...]:
        text = self._editor.toPlainText()
        return tuple(filter(None, map(str.strip, text.splitlines()))) if self._is_list else text


def _parse_number(text: str) -> float:
    """`1,000` is a thousand and `1,5` is one and a half. What is no number is NaN."""
    text = "".join(text.split())
    is_decimal_comma = "." not in text and len(text.rpartition(",")[2]) != 3
    try:
        return float(text.replace(",", "." if is_decimal_comma else ""))
    except ValueError:
        return math.nan
