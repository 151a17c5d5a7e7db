"""After a connection test: trying one model for real, with a line for each thing that it shows."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.models import split_model
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Field, Note
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import row
from muxdesk.ui.widgets.options import Option

if TYPE_CHECKING:
    from muxdesk.protocol.providers import ModelFinding

_MARKS = {"ok": ("check", "success"), "warn": ("warning", "warning"), "FAIL": ("error", "danger")}
_SUBJECT_WIDTH = 84
_MODEL_WIDTH = 200


class ModelTrial(Field):
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._running: Future[None] | None = None
        self._lines: list[QWidget] = []
        self._model, self._start = Dropdown("Model to try"), Button("Try model")
        self._model.setFixedWidth(current_theme().px(_MODEL_WIDTH))
        about = (
            "Three small requests, charged as usual: a tool call, its result and a System 1 pick."
        )
        super().__init__("Try a model", about, self._model, self._start)
        self._start.clicked.connect(self._start_or_cancel)
        self.hide()

    def offer(self, models: Sequence[str]) -> None:
        self._model.set_options(
            [Option(model, model_name(model), split_model(model)[1]) for model in models]
        )
        if models:
            self._model.set_value(models[0])
        self.setVisible(bool(models))

    def _start_or_cancel(self) -> None:
        if self._running is not None:
            self._running.cancel()
            self._end()
            return
        while self._lines:
            self._lines[-1].hide()
            self._lines.pop().deleteLater()
        self.problem.say("")
        work = self._bridge.service.providers.check_model(self._model.value, self._show_finding)
        self._running = self._bridge.run(work, lambda _: self._end(), self._on_failed, owner=self)
        self._start.set_text("Cancel")

    def _show_finding(self, finding: "ModelFinding") -> None:
        icon, subject = IconLabel(*_MARKS[finding.verdict]), Label(finding.subject, "small")
        subject.setFixedWidth(current_theme().px(_SUBJECT_WIDTH))
        layout = row(icon, subject, spacing=Space.S)
        layout.addWidget(Note(finding.text, "danger" if finding.verdict == "FAIL" else "small"), 1)
        for each in (icon, subject):
            layout.setAlignment(each, Qt.AlignmentFlag.AlignTop)
        self._lines.append(QWidget())
        self._lines[-1].setLayout(layout)
        self.body.addWidget(self._lines[-1])

    def _on_failed(self, error: MuxdeskError) -> None:
        self._end()
        self.problem.say(str(error))

    def _end(self) -> None:
        self._running = None
        self._start.set_text("Try model")
