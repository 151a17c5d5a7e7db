"""The rows that follow from the declarations in `protocol/settings`."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from muxdesk.protocol.experiments import EXPERIMENTS
from muxdesk.protocol.settings.schema import SettingInfo, describe_settings, value_of
from muxdesk.ui.settings import fields
from muxdesk.ui.settings.fields import BoundField
from muxdesk.ui.settings.form import Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.model_fields import (
    LevelField,
    ModelField,
    SearchModelField,
    System1ModelField,
)
from muxdesk.ui.widgets.disclosure import Disclosure
from muxdesk.ui.widgets.layout import column


class DeclaredRows:
    """A page's settings in their cards. `own` has the fields that the page builds itself."""

    def __init__(self, live: LiveSettings, page: str, *own: BoundField) -> None:
        built = {field.key: field for field in own}
        # By heading. An experiment has a card without one, under its key.
        self.cards: dict[str, Section] = {}
        for info in describe_settings():
            if info.row.page == page and not info.row.under:
                name = info.key if info.shape.experiment else info.row.section
                if name not in self.cards:
                    self.cards[name] = Section(info.row.section)
                for each in (built.get(info.key) or _field(live, info), *option_rows(live, info)):
                    self.cards[name].card.rows.addWidget(each)

    def sections(self, *first: str) -> list[Section]:
        """The cards with these headings, then the others in the order of their declaration."""
        return [self.cards[name] for name in dict.fromkeys((*first, *self.cards))]


def option_rows(live: LiveSettings, switch: SettingInfo) -> list[QWidget]:
    """Those that show while the switch is on."""
    options = [_field(live, each) for each in describe_settings() if each.row.under == switch.key]
    plain: list[QWidget] = [each for each in options if not each.info.row.advanced]
    advanced = [each for each in options if each.info.row.advanced]
    return [*plain, _Advanced(live, switch, advanced)] if advanced else plain


class _Advanced(Disclosure):
    def __init__(self, live: LiveSettings, switch: SettingInfo, rows: Sequence[QWidget]) -> None:
        super().__init__("Advanced", column(*rows, spacing=0))
        self._live, self._switch = live, switch
        live.changed.connect(self._reveal)

    def _reveal(self) -> None:
        self.setVisible(value_of(self._live.current, self._switch.key))


def _field(live: LiveSettings, info: SettingInfo) -> BoundField:
    name = info.key.rpartition(".")[2]
    match info.shape.kind:
        case "switch":
            return (fields.ExperimentField if info.shape.experiment else fields.SwitchField)(
                live, info
            )
        case "integer" | "number":
            return fields.NumberField(live, info)
        case "choice":
            return LevelField(live, info) if name == "thinking" else fields.ChoiceField(live, info)
        case "text" if info.key == "search.model":
            return SearchModelField(live, info)
        case "text" if name == "model":
            is_side_model = any(each.model_key == info.key for each in EXPERIMENTS.values())
            return (System1ModelField if is_side_model else ModelField)(live, info)
        case "text" if not info.row.multiline:
            return fields.LineField(live, info)
        case _:
            return fields.TextField(live, info)
