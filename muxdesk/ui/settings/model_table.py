"""The known models and their facts, narrowed by a search."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from muxdesk.base.amounts import format_tokens
from muxdesk.conversation.models import ModelFacts
from muxdesk.ui.settings.form import Note
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.dropdown import LEVEL_LABELS
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import clear_layout, column, row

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
