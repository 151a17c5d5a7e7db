"""A model and its reasoning level, laid out alike wherever the two are set."""

from functools import partial

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.thinking import LEVELS, ThinkingLevel
from muxdesk.protocol.providers import ProviderStatus
from muxdesk.protocol.settings.schema import SettingInfo, value_of
from muxdesk.ui.settings.fields import BoundField, wide
from muxdesk.ui.settings.form import Note
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import LEVEL_LABELS, LevelDropdown
from muxdesk.ui.widgets.layout import row
from muxdesk.ui.widgets.model_picker import ModelPicker


class ModelField(BoundField):
    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        self._picker = ModelPicker(
            live.bridge, info.row.title, inherit=info.row.empty, with_agents=info.key == "model"
        )
        super().__init__(live, info, wide(self._picker))
        self._picker.changed.connect(self.save)

    def show_value(self, value: str) -> None:
        self._picker.set_value(value)


class SearchModelField(ModelField):
    """Says if the chosen model will not be searching."""

    def show_value(self, value: str) -> None:
        def check(facts: ModelFacts) -> None:
            if not facts.searches and value == self._picker.value:
                text = f"{model_name(value)} cannot search there, so no chat can. Choose another."
                self.about.say(text, "warning")

        super().show_value(value)
        self.about.say(self.info.shape.about, "small")
        if value and not self.live.current.search.searxng_url:
            bridge = self.live.bridge
            bridge.run(bridge.service.config.facts(value), check, owner=self)


class System1ModelField(ModelField):
    """Offers a cheap model in place of the chat's own, and says if the chosen one has no key."""

    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        super().__init__(live, info)
        self._cheap = ""
        self._suggestion = Button("Use the suggested model", "primary")
        self._advice = Note()
        line = row(self._suggestion, spacing=Space.M)
        line.insertWidget(0, self._advice, 1)
        self.body.insertLayout(1, line)
        self._suggestion.hide()
        self._suggestion.clicked.connect(lambda: self.save(self._cheap))

    def show_value(self, value: str) -> None:
        super().show_value(value)
        bridge, own = self.live.bridge, self.live.session_model
        if value:
            self._suggestion.hide()
            work = bridge.service.config.providers()
            bridge.run(work, partial(self._check_key, value), self._on_failed, owner=self)
        elif own:
            bridge.run(bridge.service.config.cheap_model(own), self._advise, self._on_failed)
        else:
            self._advise()

    def _check_key(self, model: str, providers: list[ProviderStatus]) -> None:
        lacking = {
            each.name: each.title for each in providers if each.needs_key and not each.usable
        }
        self._advise(keyless=lacking.get(model.partition(":")[0], ""))

    def _on_failed(self, _: MuxdeskError) -> None:
        self._advise()

    def _advise(self, cheap: str | None = None, keyless: str = "") -> None:
        self._cheap, own = cheap or "", self.live.session_model
        is_offered = self._cheap not in ("", own) and not self._picker.value
        self._suggestion.setText(f"Use {model_name(self._cheap)}")
        self._suggestion.setVisible(is_offered)
        if keyless:
            text = f"System 1 cannot run: {keyless} has no key. Add one under Providers."
            self._advice.say(text, "warning")
        else:
            text = f"Each call now goes to {model_name(own)}. A small model costs less."
            self._advice.say(text if is_offered else "", "small")


class LevelField(BoundField):
    """Offers only the levels of the `model` in the same table."""

    def __init__(self, live: LiveSettings, info: SettingInfo) -> None:
        self._dropdown = LevelDropdown(info.row.title, inherit=info.row.empty)
        super().__init__(live, info, wide(self._dropdown))
        self._model_key = info.key.removesuffix("thinking") + "model"
        self._dropdown.changed.connect(self.save)

    def show_value(self, value: str) -> None:
        def offer(facts: ModelFacts) -> None:
            self._offer(model, facts.levels)

        if model := self._model():
            work = self.live.bridge.service.config.facts(model)
            self.live.bridge.run(work, offer, self._on_failed, owner=self)
        else:
            self._offer(model, LEVELS)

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
            name = model_name(model)
            about = f"{name} has no “{LEVEL_LABELS[stored]}”, so the nearest level is used."
        self.about.say(about, "small")

    def _on_failed(self, error: MuxdeskError) -> None:
        self._dropdown.show_level(value_of(self.live.current, self.key), LEVELS)
        self.about.say(str(error), "warning")
