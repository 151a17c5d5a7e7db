"""The Experiments page: a card for each experiment, with its evidence from the user's chats."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.experiments import EXPERIMENTS, Evidence
from muxdesk.protocol.settings.schema import SettingInfo, describe_settings
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.evidence import EvidenceRow
from muxdesk.ui.settings.form import Note, Page
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.widgets.layout import column


class ExperimentsPage(QWidget):
    miss_chosen = Signal(object)

    def __init__(self, live: LiveSettings) -> None:
        super().__init__()
        self._live, self._bridge = live, live.bridge
        # Asked for first, so that the queries run while the page is built.
        self._is_refreshing = True
        self._load(has_more=True)
        self._progress, self._scope = Note(), Note()
        self._evidence: dict[str, EvidenceRow] = {}
        rows = DeclaredRows(live, "experiments")
        for switch in (each for each in describe_settings() if each.shape.experiment):
            name = switch.key.partition(".")[2]
            shown = EvidenceRow(
                live, switch.row.title, can_be_tried=bool(EXPERIMENTS[name].replays)
            )
            shown.trial_requested.connect(partial(self._open_trial, switch))
            shown.miss_chosen.connect(self.miss_chosen)
            rows.cards[switch.key].card.rows.addWidget(shown)
            self._evidence[name] = shown
        self._overview = Page(
            "Experiments",
            "These send less text to the model. What they cut stays in the chat and its logs. "
            "Changes apply from the next message. To switch one for a single chat, use the Chat "
            "menu.",
            self._scope,
            self._progress,
            *rows.sections(),
        )
        self._layout = column(self._overview)
        self.setLayout(self._layout)
        live.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        scope = "The figures and trials cover the chats on this computer, and none on your hosts."
        self._scope.say(scope if self._bridge.hosts else "")
        self._refresh()

    def _refresh(self) -> None:
        """What is known shows at once, and the chats that have changed follow."""
        if self.isVisible() and not self._is_refreshing:
            self._is_refreshing = True
            self._load(has_more=True)

    def _load(self, *, has_more: bool) -> None:
        work = self._bridge.service.experiments.evidence()
        self._bridge.run(work, partial(self._show, has_more), self._on_failed, owner=self)

    def _show(self, has_more: bool, evidence: Mapping[str, Evidence]) -> None:
        for name, shown in self._evidence.items():
            shown.show_evidence(evidence[name])
        self._is_refreshing = has_more and self.isVisible()
        if self._is_refreshing:
            work = self._bridge.service.experiments.catch_up()
            self._bridge.run(work, self._on_caught_up, self._on_failed)

    def _on_caught_up(self, left: int) -> None:
        self._progress.say(f"Still reading {format_count(left, 'chat')}…" if left else "")
        self._load(has_more=bool(left))

    def _on_failed(self, error: MuxdeskError) -> None:
        self._is_refreshing = False
        self._progress.say(f"The figures may be out of date. {error}")

    def _open_trial(self, switch: SettingInfo) -> None:
        from muxdesk.ui.settings.trial import TrialPage

        def close() -> None:
            self._overview.show()
            trial.hide()
            trial.deleteLater()

        trial = TrialPage(self._live, switch)
        trial.closed.connect(close)
        self._layout.addWidget(trial)
        trial.show()
        trial.setFocus()
        self._overview.hide()
