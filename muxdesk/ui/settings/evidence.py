"""An experiment's evidence: its figures, its misses and a better threshold."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_cost, format_count
from muxdesk.protocol.experiments import Effect, Evidence, Miss, Suggestion
from muxdesk.ui.settings.form import Note
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.charts import figures
from muxdesk.ui.widgets.disclosure import Disclosure
from muxdesk.ui.widgets.formatting import format_age, format_bytes, format_duration
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, clear_layout, column, row
from muxdesk.ui.widgets.savings import saving, sent_instead

FIGURES: dict[str, Callable[[Effect], str]] = {
    "Saved, net": saving,
    "Calls": lambda effect: format_count(effect.calls),
    "Cut": lambda effect: format_bytes(max(0, effect.bytes_before - effect.bytes_after)),
    "Time added": lambda effect: (
        "not timed" if effect.calls and not effect.seconds else format_duration(effect.seconds)
    ),
    "Misses": lambda effect: format_count(effect.misses),
}


class EvidenceRow(QWidget):
    trial_requested = Signal()
    miss_chosen = Signal(object)

    def __init__(self, live: LiveSettings, title: str, *, can_be_tried: bool) -> None:
        super().__init__()
        self._live = live
        self._shown: Evidence | None = None
        self.setAccessibleName(f"{title} evidence")
        self._labels = {name: Label("", "heading") for name in FIGURES}
        self._figures = figures(self._labels)
        self._figures.hide()
        self._note = Note("Reading your chats…")
        self._suggestion = column()
        self._misses = column(spacing=2, margins=(Space.L, 0, Space.S, Space.S))
        self._latest = Disclosure("Latest misses", self._misses)
        self._latest.hide()
        trial = Button("Try it on my chats", icon_name="play")
        trial.clicked.connect(self.trial_requested)
        line = row(*[trial] * can_be_tried, spacing=Space.M)
        line.insertWidget(0, self._note, 1)
        below = column(line, self._suggestion, margins=(Space.L, Space.S))
        self.setLayout(column(self._figures, below, self._latest, spacing=0))

    def show_evidence(self, evidence: Evidence) -> None:
        if evidence == self._shown:
            return
        self._shown, effect = evidence, evidence.effect
        self._figures.setVisible(bool(effect.calls))
        for name, label in self._labels.items():
            label.setText(FIGURES[name](effect))
        self._note.say(_remark(effect))
        clear_layout(self._suggestion)
        clear_layout(self._misses)
        if evidence.suggestion:
            self._add_suggestion(evidence.suggestion)
        self._latest.setVisible(bool(evidence.recent_misses))
        for miss in evidence.recent_misses:
            self._add_miss(miss)

    def _add_suggestion(self, suggestion: Suggestion) -> None:
        size = format_bytes(suggestion.size)
        note = Note(
            f"On {format_count(suggestion.calls, 'output')} of up to {size}, it cost "
            f"{format_cost(suggestion.loss)} more than it saved.",
            "warning",
        )
        accept = Button(f"Send up to {size} whole")

        def apply() -> None:
            for key, value in suggestion.values.items():
                self._live.save(key, value, note.say, note)

        accept.clicked.connect(apply)
        line = row(accept, spacing=Space.M)
        line.insertWidget(0, note, 1)
        self._suggestion.addLayout(line)

    def _add_miss(self, miss: Miss) -> None:
        who = "You sent it" if miss.by_user else "The model asked for it"
        show = Button("Open log" if miss.log_id else "Open chat", "ghost")
        show.clicked.connect(partial(self._choose, miss))
        when = Label(f"{who}  ·  {format_age(miss.at)}", "small")
        self._misses.addLayout(row(ElidedLabel(miss.subject, "mono"), STRETCH, when, show))

    def _choose(self, miss: Miss, _checked: bool = False) -> None:
        self.miss_chosen.emit(miss)


def _remark(effect: Effect) -> str:
    if not effect.calls:
        return "Not used in your chats yet."
    failed = f" {format_count(effect.failures, 'call')} failed." if effect.failures else ""
    return f"{sent_instead(effect.bytes_before, effect.bytes_after)}.{failed}"
