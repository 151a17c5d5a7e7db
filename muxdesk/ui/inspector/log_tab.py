"""The Log tab: one command's log, under its status and the filter's verdict."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.outputs import Filtered
from muxdesk.conversation.parts import ToolResult
from muxdesk.protocol.logs import LogFacts
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.editor import open_in_viewer
from muxdesk.ui.inspector.job_status import UNKNOWN, job_status, result_status
from muxdesk.ui.inspector.log.line_set import LineSet
from muxdesk.ui.inspector.log.log_panel import LogPanel
from muxdesk.ui.inspector.log.verdict import Reading, Verdict, readings_of, seen_lines
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.rows.call_summary import summarise
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, clear_layout, column, row

_NO_LOG = (
    "No log is open",
    "When the chat runs a command, every line of it is here, with those that the model saw marked.",
)
_GONE = ("This log is gone", "It was deleted in Settings, or it passed the retention period.")
_MAX_TOOLTIP_CHARS = 1500


class LogTab(QWidget):
    attach_requested = Signal(object)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._session_id: str | None = None
        self._log_id = self._latest_id = ""
        # False once the user has picked a log.
        self._follows_latest = True
        self._opened_from: ToolResult | None = None
        self._facts = LogFacts()
        self._readings: list[Reading] = []
        # The reading in view. None keeps to the latest.
        self._chosen: Reading | None = None
        self._problem: tuple[str, str] | None = None
        self._icon = IconLabel("log", size=14)
        self._command = ElidedLabel("", "mono")
        self._status = Label("", "small")
        self._verdict = Verdict(bridge)
        self._warning = Label("", "warning", wrap=True)
        self._comparison = column()
        self._header = QWidget()
        self._to_latest = IconButton("arrow-right", "Go to the latest log", size=20)
        self._to_latest.clicked.connect(self._return_to_latest)
        title = row(self._icon, self._command, STRETCH, self._status, self._to_latest, spacing=6)
        margins = (Space.M, 10, Space.M, 0)
        self._header.setLayout(
            column(title, self._verdict, self._comparison, self._warning, margins=margins)
        )
        self.panel = LogPanel(bridge)
        self._empty = EmptyState("log", *_NO_LOG)
        layout = column(self._header, spacing=0)
        layout.addWidget(self.panel, 1)
        layout.addWidget(self._empty, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.panel)
        self.panel.attach_requested.connect(self.attach_requested)
        self.panel.view.file_requested.connect(lambda place: open_in_viewer(bridge, place))
        self.panel.lost.connect(self._on_lost)
        self.panel.cut_short.connect(self._open_file)
        self._verdict.stepped.connect(self._step_reading)
        self._verdict.comparison_requested.connect(self._compare)
        self._verdict.kind_chosen.connect(self.panel.step_through_kind)
        bridge.event.connect(self._on_event)
        bridge.restarted.connect(self._load)
        self._open("")

    def show_session(self, session_id: str | None) -> None:
        if session_id != self._session_id:
            self._session_id, self._latest_id, self._follows_latest = session_id, "", True
            self._open("")
            self._look_for_latest()

    def show_log(self, log_id: str, result: ToolResult | None = None) -> None:
        self._follows_latest = False
        self._open(log_id, result)

    def _open(self, log_id: str, result: ToolResult | None = None) -> None:
        if log_id != self._log_id or self._problem or not log_id:
            self._log_id, self._facts = log_id, LogFacts()
            self._opened_from = self._chosen = None
            self._open_file()
            # The facts say where it opens: at the lines that were kept, or at its growing end.
            self.panel.view.hold(bool(self._session_id and log_id and not result))
        clear_layout(self._comparison)
        self._opened_from = result
        self._chosen = next(iter(readings_of([result] if result else [], log_id)), None)
        self._show()
        self._load()

    def show_find(self) -> None:
        if self.panel.isVisible():
            self.panel.open_find()

    def showEvent(self, event: QShowEvent) -> None:
        self._look_for_latest()

    def _look_for_latest(self) -> None:
        if self._session_id and self.isVisible():
            work = self._bridge.service.jobs.latest_log(self._session_id)
            self._bridge.run(work, partial(self._on_latest, self._session_id), owner=self)

    def _on_latest(self, session_id: str, log_id: str) -> None:
        if session_id != self._session_id or log_id == self._latest_id:
            return
        self._latest_id, view = log_id, self.panel.view
        # A log that is being searched or selected in must not be taken away.
        in_use = view.has_caret or (view.query is not None and self.panel.isVisible())
        if log_id and self._follows_latest and not in_use:
            self._open(log_id)
        else:
            self._show()

    def _return_to_latest(self) -> None:
        self._follows_latest = True
        self.panel.setFocus()
        self._open(self._latest_id)

    def _open_file(self) -> None:
        self._problem = None if self._log_id else _NO_LOG
        self.panel.open(self._log_id, has_file=bool(self._log_id))
        self._show()

    def _on_lost(self, error: MuxdeskError | None) -> None:
        self._problem = ("This log cannot be read", str(error)) if error else _GONE
        self.panel.open(self._log_id, has_file=False)
        self._show()

    def _on_event(self, event: events.Event) -> None:
        is_ours = isinstance(event, events.SessionEvent) and event.session_id == self._session_id
        if is_ours and _changes_facts(event, self._log_id):
            self._load()
        if is_ours and _may_start_a_log(event):
            self._look_for_latest()

    def _load(self) -> None:
        self.panel.catch_up()
        if self._session_id and self._log_id:
            work = self._bridge.service.jobs.log_facts(self._session_id, self._log_id)
            then = partial(self._on_loaded, self._log_id)
            self._bridge.run(work, then, self._on_load_failed, owner=self)

    def _on_loaded(self, log_id: str, facts: LogFacts) -> None:
        if log_id == self._log_id:
            self._facts = facts
            self._show()
            self.panel.view.hold(False)

    def _on_load_failed(self, error: MuxdeskError) -> None:
        self.panel.view.hold(False)
        self._bridge.show_error(error)

    def _step_reading(self, step: int) -> None:
        index = self._index() + step
        self._chosen = self._readings[index] if index < len(self._readings) - 1 else None
        self._show()
        self.panel.show_line(self._readings[index].filtering.first_line)

    def _compare(self) -> None:
        from muxdesk.ui.inspector.log.comparison import Comparison

        def close() -> None:
            clear_layout(self._comparison)
            self._show()

        assert self._session_id is not None
        comparison = Comparison(self._bridge, self._session_id, self._readings[self._index()])
        comparison.picked.connect(self._mark)
        comparison.closed.connect(close)
        self._comparison.addWidget(comparison)
        self._verdict.hide()

    def _mark(self, filtered: Filtered | None) -> None:
        kept = LineSet(filtered.record.kept if filtered else ())
        self.panel.show_reading(kept, filtered.text if filtered else "", running=False)

    def _index(self) -> int:
        chosen = self._chosen
        return self._readings.index(chosen) if chosen in self._readings else len(self._readings) - 1

    def _show(self) -> None:
        if self._comparison.count():
            return
        self._verdict.show()
        facts, given = self._facts, self._opened_from
        results = facts.results
        if given is not None and given not in results:
            results = (given, *results)
        readings = self._readings = readings_of(results, self._log_id)
        if readings:
            self._verdict.show_reading(readings, self._index())
        else:
            self._verdict.show_unread(facts.running)
        sent = readings[self._index()].result.content if readings else None
        self.panel.show_reading(seen_lines(readings), sent, running=facts.running)
        self._show_title(next((each for each in results if each.log_id == self._log_id), None))
        has_text = self._problem is None or bool(readings)
        title, cause = self._problem or ("", "")
        self._warning.setText(f"{title}. Only the text that was sent is left.")
        self._warning.setVisible(self._problem is not None)
        self._empty.set_text(title, cause)
        self._empty.setVisible(not has_text)
        self._header.setVisible(has_text)
        self._to_latest.setVisible(self._latest_id not in ("", self._log_id))
        self.panel.setVisible(has_text)

    def _show_title(self, origin: ToolResult | None) -> None:
        job, command = self._facts.job, _command(self._facts)
        status = job_status(job) if job else result_status(origin) if origin else UNKNOWN
        self._icon.set_icon(status.icon, status.colour)
        self._status.setText("Running" if self._facts.running else status.words)
        self._command.setText(command or self._log_id)
        tip = f"{command[:_MAX_TOOLTIP_CHARS]}\n\n{self._log_id}".strip()
        self._command.setToolTip(plain_tooltip(tip))


def _command(facts: LogFacts) -> str:
    if facts.job or not facts.call:
        return facts.job.script if facts.job else ""
    summary = summarise(facts.call)
    return summary.request if summary.language == "bash" else facts.call.name


def _may_start_a_log(event: events.Event) -> bool:
    if isinstance(event, events.MessageAdded):
        return any(result.log_id for result in event.entry.message.results)
    return isinstance(event, events.JobChanged)


def _changes_facts(event: events.Event, log_id: str) -> bool:
    match event:
        case events.JobChanged():
            return event.job.log_id == log_id
        case events.MessageAdded():
            results = event.entry.message.results
            return any(output.log_id == log_id for each in results for output in each.outputs)
    return isinstance(event, events.BranchChanged)
