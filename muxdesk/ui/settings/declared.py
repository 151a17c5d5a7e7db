"""The rows that follow from the declarations in `storage/settings`."""

from collections.abc import Mapping

from muxdesk.storage.settings.schema import SettingInfo, describe_settings
from muxdesk.ui.settings import fields
from muxdesk.ui.settings.fields import BoundField
from muxdesk.ui.settings.form import Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.model_fields import LevelField, ModelField


class DeclaredRows:
    """A page's settings in their cards. `own` has the fields that the page builds itself."""

    def __init__(self, live: LiveSettings, page: str, *own: BoundField) -> None:
        self._infos = [each for each in describe_settings() if each.row.page == page]
        built = {field.key: field for field in own}
        self.fields = {each.key: built.get(each.key) or _field(live, each) for each in self._infos}
        # By heading. An experiment has a card without one, under its key.
        self.cards: Mapping[str, Section] = self._cards()

    def sections(self, *first: str) -> list[Section]:
        """The cards with these headings, then the others in the order of their declaration."""
        return [self.cards[name] for name in dict.fromkeys((*first, *self.cards))]

    def _cards(self) -> dict[str, Section]:
        cards: dict[str, Section] = {}
        for info in (each for each in self._infos if not each.row.under):
            name = info.key if info.shape.experiment else info.row.section
            if name not in cards:
                cards[name] = Section(info.row.section)
            for each in (info, *(it for it in self._infos if it.row.under == info.key)):
                cards[name].card.rows.addWidget(self.fields[each.key])
        return cards


def _field(live: LiveSettings, info: SettingInfo) -> BoundField:
    name = info.key.rpartition(".")[2]
    match info.shape.kind:
        case "switch":
            return fields.SwitchField(live, info)
        case "integer" | "number":
            return fields.NumberField(live, info)
        case "choice":
            return LevelField(live, info) if name == "thinking" else fields.ChoiceField(live, info)
        case "text" if name == "model":
            return ModelField(live, info)
        case "text" if not info.row.multiline:
            return fields.LineField(live, info)
        case _:
            return fields.TextField(live, info)
