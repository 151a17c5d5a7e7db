"""Try it on my chats: an experiment's values as a draft, and what they would have changed."""

from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QGridLayout, QProgressBar, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.experiments import Trial, TrialOutcome, switched_on
from muxdesk.protocol.settings.schema import SettingInfo, describe_settings, value_of
from muxdesk.protocol.settings.tables import Settings
from muxdesk.ui.settings.declared import option_rows
from muxdesk.ui.settings.evidence import FIGURES
from muxdesk.ui.settings.form import Note, Page, Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.savings import quoted

_BOUND = "A replay keeps the original replies, so it cannot show new misses."


class _Draft(LiveSettings):
    """Takes changes without saving them."""

    def __init__(self, live: LiveSettings, experiment: str, parent: QObject) -> None:
        super().__init__(live.bridge, parent)
        self.current = switched_on(live.current, experiment)
        self.default_model, self.session_model = live.default_model, live.session_model

    def load(self) -> None:
        """What is saved elsewhere does not replace the draft."""

    def save(self, key: str, value: object, report: Callable[[str], None], owner: QObject) -> None:
        table, name = key.split(".")
        value = value_of(Settings(), key) if value is None else value
        changes: dict[str, Any] = {table: replace(getattr(self.current, table), **{name: value})}
        self.current = replace(self.current, **changes)
        report("")
        self.changed.emit()


class TrialPage(Page):
    closed = Signal()

    def __init__(self, live: LiveSettings, switch: SettingInfo) -> None:
        self._live, self._switch = live, switch
        self._experiment = switch.key.partition(".")[2]
        self._work: Future[None] | None = None
        self._quoted: Trial | None = None
        self._status, self._bar = Note("", "muted"), QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Replay progress")
        self._start, self._cancel = Button("Replay", "primary"), Button("Cancel")
        self._keep, back = (
            Button("Turn on with these values"),
            Button("Back", icon_name="arrow-left"),
        )
        self._table = QWidget()
        self._cells = self._lay_out_table()
        actions = QWidget()
        buttons = row(back, STRETCH, self._keep, self._cancel, self._start)
        actions.setLayout(column(self._table, self._status, self._bar, buttons, spacing=Space.M))
        values = Section("Values to try")
        super().__init__(
            f"Try {switch.row.title}",
            "Replays your latest chats with these values. Your chats and settings stay unchanged.",
            values,
            actions,
        )
        self._draft = _Draft(live, self._experiment, self)
        for each in option_rows(self._draft, switch):
            values.card.rows.addWidget(each)
        self._draft.changed.connect(self._rest)
        self._draft.changed.emit()
        self._start.clicked.connect(self._begin)
        self._cancel.clicked.connect(lambda: self._rest())
        self._keep.clicked.connect(self._save)
        back.clicked.connect(self.closed)
        self.setFocusProxy(self._start)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._rest()

    def _lay_out_table(self) -> dict[str, tuple[Label, Label]]:
        grid, cells = QGridLayout(self._table), {}
        grid.setContentsMargins(0, 0, 0, 0)
        for place, heading in enumerate(("As it happened", "With these values"), 1):
            grid.addWidget(Label(heading, "caption"), 0, place)
        for line, name in enumerate(FIGURES, 1):
            cells[name] = before, after = Label("", "muted"), Label("", "strong")
            before.setAccessibleName(f"{name} as it happened")
            after.setAccessibleName(f"{name} with these values")
            for place, cell in enumerate((Label(name), before, after)):
                grid.addWidget(cell, line, place)
        return cells

    def _rest(self, words: str = "") -> None:
        """Stops whatever runs, and drops a price or a result that was for other values."""
        if self._work is not None:
            self._work.cancel()
        self._work = self._quoted = None
        self._status.say(words, "muted")
        self._start.set_text("Replay")
        self._start.setEnabled(True)
        for each in (self._table, self._bar, self._cancel, self._keep):
            each.hide()

    def _begin(self) -> None:
        # A number that is still being typed belongs to this run.
        self._start.setFocus()
        experiments = self._live.bridge.service.experiments
        if self._quoted is not None:
            self._replay(self._quoted)
        else:
            work = experiments.prepare_trial(self._experiment, self._draft.current)
            self._run("Reading your chats…", work, self._on_prepared)

    def _run(self, words: str, work: Coroutine[Any, Any, Any], then: Callable[[Any], None]) -> None:
        def unless_cancelled(outcome: object) -> None:
            if self._work is call:
                self._rest()
                if isinstance(outcome, MuxdeskError):
                    self._status.say(str(outcome), "danger")
                else:
                    then(outcome)

        self._rest(words)
        self._bar.setRange(0, 0)
        self._bar.show()
        self._cancel.show()
        self._cancel.setFocus()
        self._start.setEnabled(False)
        call = self._work = self._live.bridge.run(
            work, unless_cancelled, unless_cancelled, owner=self
        )

    def _on_prepared(self, trial: Trial) -> None:
        if not trial.chats:
            self._status.say("Your latest chats have no output to replay.")
        elif trial.quote.calls:
            self._quoted = trial
            self._status.say(quoted(trial.quote), "body")
            self._start.set_text("Send and replay")
            self._cancel.show()
        else:
            self._replay(trial)

    def _replay(self, trial: Trial) -> None:
        work = self._live.bridge.service.experiments.run_trial(trial, self._show_progress)
        self._run(f"Replaying {format_count(trial.chats, 'chat')}…", work, self._show_outcome)

    def _show_progress(self, done: int, steps: int) -> None:
        self._bar.setRange(0, steps)
        self._bar.setValue(done)

    def _show_outcome(self, outcome: TrialOutcome) -> None:
        for name, (before, after) in self._cells.items():
            before.setText(FIGURES[name](outcome.recorded))
            after.setText(FIGURES[name](outcome.replayed))
        lines = [f"From {format_count(outcome.chats, 'chat')}. {_BOUND}"]
        for name, effect in (
            ("As it happened", outcome.recorded),
            ("With these values", outcome.replayed),
        ):
            if effect.failures:
                lines.append(f"{name}: {format_count(effect.failures, 'call')} failed.")
        self._status.say("\n".join(lines), "small")
        self._table.show()
        self._keep.show()

    def _save(self) -> None:
        draft, config = self._draft.current, self._live.bridge.service.config
        values = {
            each.key: value_of(draft, each.key)
            for each in describe_settings()
            if self._switch.key in (each.key, each.row.under)
            and value_of(draft, each.key) != value_of(self._live.current, each.key)
        }
        self._run("Saving…", config.set_all(values), lambda _: self.closed.emit())
