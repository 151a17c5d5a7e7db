"""The Models page: what new chats use, and what is known about each model."""

from collections.abc import Sequence

from PySide6.QtGui import QGuiApplication

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.conversation.models import ModelFacts, split_model
from muxdesk.protocol.config import OwnFiles
from muxdesk.protocol.settings.schema import show_key
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Field, Page, Section, TextEntry
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.model_table import ModelTable
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label

_EXAMPLE = '[[model]]\nmatch = "ollama:qwen3*"\ncontext_window = 65536\naccepts_images = false'


class ModelsPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._live, self._bridge = live, live.bridge
        declared = DeclaredRows(live, "models").sections()
        self._refresh = Button("Refresh", icon_name="refresh")
        self._refresh.setToolTip("Ask each provider for its models")
        self._table = ModelTable(self._refresh)
        self._entry, add = TextEntry("Add a model", "provider:model", 200), Button("Add")
        self._adding = Field(
            "Add a model", "For one that its server does not list.", self._entry, add
        )
        copy = Button("Copy path", icon_name="copy")
        facts = Field("Correct a model's facts", "", copy)
        facts.body.addWidget(Label(_EXAMPLE, "mono", selectable=True))
        known = Section("Known models", self._table)
        super().__init__("Models", "", *declared, known, Section("", self._adding, facts))
        self._refresh.clicked.connect(self._discover)
        self._entry.returnPressed.connect(self._add)
        add.clicked.connect(self._add)
        self._table.remove_requested.connect(self._remove)
        live.changed.connect(self._load)

        def show_path(files: OwnFiles) -> None:
            path = files.model_overrides
            where = f"Write entries like this in {format_path(path)}, then press Refresh."
            facts.about.say(where, "small")
            copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(str(path)))

        live.bridge.run(live.bridge.service.config.own_files(), show_path, owner=self)

    def _load(self) -> None:
        self._bridge.run(self._bridge.service.config.models(), self._show_models)

    def _show_models(self, models: Sequence[ModelFacts]) -> None:
        providers = self._live.current.providers.items()
        typed = {f"{name}:{model}" for name, config in providers for model in config.models}
        self._table.show_models(models, typed)

    def _discover(self) -> None:
        self._refresh.setEnabled(False)
        work = self._bridge.service.config.refresh_models()
        self._bridge.run(
            work, self._on_discovered, lambda error: self._on_discovered([str(error)]), owner=self
        )

    def _on_discovered(self, problems: list[str]) -> None:
        self._refresh.setEnabled(True)
        self._table.problem.say("\n".join(problems))
        self._load()

    def _add(self) -> None:
        work = self._bridge.service.config.facts(self._entry.text())
        self._bridge.run(work, self._keep, self._on_refused)

    def _keep(self, facts: ModelFacts) -> None:
        provider, name = split_model(facts.id)
        self._save(provider, [*dict.fromkeys((*self._typed(provider), name))])
        self._entry.clear()

    def _remove(self, model: str) -> None:
        provider, name = split_model(model)
        self._save(provider, [each for each in self._typed(provider) if each != name])

    def _typed(self, provider: str) -> tuple[str, ...]:
        config = self._live.current.providers.get(provider)
        return config.models if config else ()

    def _save(self, provider: str, names: list[str]) -> None:
        key = show_key(("providers", provider, "models"))
        self._live.save(key, tuple(names) or None, self._adding.problem.say, self)

    def _on_refused(self, error: MuxdeskError) -> None:
        self._adding.problem.say(str(error))
