"""The Models page: what new chats use, and what is known about each model."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from muxdesk.base.amounts import format_tokens
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.conversation.models import ModelFacts, split_model
from muxdesk.protocol.config import OwnFiles
from muxdesk.protocol.settings.schema import show_key
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Field, Note, Page, Section, TextEntry
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.dropdown import LEVEL_LABELS
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import clear_layout, column, row

_EXAMPLE = '[[model]]\nmatch = "ollama:qwen3*"\ncontext_window = 65536\naccepts_images = false'
# A gateway may list hundreds. A list that scrolled inside the page would trap the wheel.
_MAX_ROWS = 30
_HEADINGS = ("Model", "Context", "Output", "Reasoning", "Images")
_ROW_HEIGHT = 24


class ModelTable(QWidget):
    remove_requested = Signal(str)

    def __init__(self, *actions: QWidget) -> None:
        super().__init__()
        self._models: Sequence[ModelFacts] = ()
        self._typed: Collection[str] = ()
        self._search = QLineEdit(placeholderText="Search models")
        self._search.setAccessibleName("Search models")
        self._grid = QGridLayout()
        self._grid.setHorizontalSpacing(Space.L)
        self._grid.setVerticalSpacing(0)
        self._grid.setColumnStretch(0, 1)
        self._grid.setRowMinimumHeight(0, _ROW_HEIGHT)
        self._note = Note()
        self.problem = Note("", "danger")
        parts = (row(self._search, *actions), self.problem, self._grid, self._note)
        self.setLayout(column(*parts, margins=(Space.L, Space.M)))
        self._search.textChanged.connect(self._show)
        self._show()

    def show_models(self, models: Sequence[ModelFacts], typed: Collection[str]) -> None:
        if (models, typed) != (self._models, self._typed):
            self._models, self._typed = models, typed
            self._show()

    def _show(self) -> None:
        words = self._search.text().casefold().split()
        found = [each for each in self._models if all(word in each.id.casefold() for word in words)]
        found.sort(key=lambda each: each.id not in self._typed)
        clear_layout(self._grid)
        for place, heading in enumerate(_HEADINGS if found else ()):
            self._grid.addWidget(Label(heading, "caption"), 0, place)
        for line, facts in enumerate(found[:_MAX_ROWS], 1):
            for place, cell in enumerate(self._cells(facts)):
                self._grid.addWidget(cell, line, place)
        if not self._models:
            self._note.say("No models yet. Set up a provider first.")
        elif len(found) > _MAX_ROWS:
            self._note.say(f"{len(found) - _MAX_ROWS:,} more. Search to find them.")
        else:
            self._note.say("" if found else "No model matches.")

    def _cells(self, facts: ModelFacts) -> list[QWidget]:
        name = ElidedLabel(facts.id, mode=Qt.TextElideMode.ElideMiddle)
        name.setToolTip(plain_tooltip(facts.id))
        window = Label(
            format_tokens(facts.context_window) + "?" * (not facts.window_known), "small"
        )
        window.setMinimumHeight(_ROW_HEIGHT)
        if not facts.window_known:
            window.setToolTip("A safe guess: the server does not report it")
        names = [LEVEL_LABELS[level] for level in facts.levels]
        span = f"{names[0]} to {names[-1].lower()}" if names[1:] else "".join(names)
        levels = Label("None" if span in ("", "Off") else span, "small")
        levels.setToolTip(", ".join(names))
        images = IconLabel("check" if facts.accepts_images else "minus", size=12)
        images.setAccessibleName("Accepts images" if facts.accepts_images else "Text only")
        cells = [
            name,
            window,
            Label(format_tokens(facts.max_output_tokens), "small"),
            levels,
            images,
        ]
        if facts.id in self._typed:
            remove = IconButton("close", f"Remove {facts.id}", size=22)
            remove.clicked.connect(lambda: self.remove_requested.emit(facts.id))
            cells.append(remove)
        return cells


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
