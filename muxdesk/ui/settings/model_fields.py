"""A model and its reasoning level, laid out alike wherever the two are set."""

from functools import partial

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.thinking import LEVELS, ThinkingLevel
from muxdesk.storage.settings.schema import SettingInfo
from muxdesk.ui.settings.fields import BoundField, wide
from muxdesk.ui.settings.form import Note
from muxdesk.ui.settings.live_settings import LiveSettings, value_of
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import LEVEL_LABELS, LevelDropdown
from muxdesk.ui.widgets.layout import row
from muxdesk.ui.widgets.model_picker import ModelPicker


class ModelField(BoundField):
    def __init__(
        self, live: LiveSettings, info: SettingInfo, *, suggest_cheap: bool = False
    ) -> None:
        self._picker = ModelPicker(live.bridge, info.row.title, inherit=info.row.empty)
        super().__init__(live, info, wide(self._picker))
        self._suggests = suggest_cheap
        self._cheap = ""
        self._suggestion = Button("Use the suggested model", "primary")
        self._why, self._offer = Note(), QWidget()
        line = row(self._suggestion, spacing=Space.M)
        line.insertWidget(0, self._why, 1)
        self._offer.setLayout(line)
        self._offer.hide()
        self.body.insertWidget(1, self._offer)
        self._picker.changed.connect(self.save)
        self._suggestion.clicked.connect(lambda: self.save(self._cheap))

    def show_value(self, value: str) -> None:
        self._picker.set_value(value)
        bridge, model = self.live.bridge, self.live.session_model
        if self._suggests and model and not value:
            work = bridge.service.config.cheap_model(model)
            bridge.run(work, self._suggest, lambda _: self._suggest(None), owner=self)
        else:
            self._suggest(None)

    def _suggest(self, cheap: str | None) -> None:
        self._cheap = cheap or ""
        own = self.live.session_model
        self._why.say(
            f"Each call now goes to {own.partition(':')[2]}. A small model does this job for less."
        )
        self._suggestion.setText(f"Use {self._cheap.partition(':')[2]}")
        self._offer.setVisible(bool(cheap) and cheap != own and not self._picker.value)


class LevelField(BoundField):
    """Offers only the levels of the `model` in the same table."""

    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        self._dropdown = LevelDropdown(info.row.title, inherit=info.row.empty)
        super().__init__(live, info, wide(self._dropdown))
        self._model_key = info.key.removesuffix("thinking") + "model"
        self._dropdown.changed.connect(self.save)

    def show_value(self, value: str) -> None:
        config, model = self.live.bridge.service.config, self._model()

        async def supported() -> tuple[ThinkingLevel, ...]:
            return (await config.facts(model)).levels if model else LEVELS

        self.live.bridge.run(supported(), partial(self._offer, model), self._on_failed, owner=self)

    def _model(self) -> str:
        chosen: str = value_of(self.live.current, self._model_key)
        return chosen or (
            self.live.default_model if self.key == "thinking" else self.live.session_model
        )

    def _offer(self, model: str, levels: tuple[ThinkingLevel, ...]) -> None:
        if model != self._model():
            return
        stored = value_of(self.live.current, self.key)
        self._dropdown.show_level(stored, levels)
        about = self.info.shape.about
        if self._dropdown.value != stored:
            name = model.partition(":")[2]
            about = f"{name} has no “{LEVEL_LABELS[stored]}”, so it gets the nearest level."
        self.about.say(about, "small")

    def _on_failed(self, error: MuxdeskError) -> None:
        self._dropdown.show_level(value_of(self.live.current, self.key), LEVELS)
        self.about.say(str(error), "warning")
