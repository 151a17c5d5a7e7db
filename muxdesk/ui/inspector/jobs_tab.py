"""The Jobs tab: the commands that a session runs or lately ran."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.conversation.sessions import Job
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.job_status import job_duration, job_status
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Panel, Scrolled, column, row

_MAX_TOOLTIP_CHARS = 1500


class JobCard(Panel):
    log_requested = Signal(str)

    def __init__(self, bridge: Bridge, session_id: str, job: Job) -> None:
        self._icon = IconLabel("activity")
        self._status = ElidedLabel("", "small")
        self._background = IconButton("background", "Send to background")
        self._stop = IconButton("stop", "Stop job")
        log = IconButton("log", "Open log")
        is_named = job.name and not job.script.lstrip().startswith(job.name.rstrip("…. "))
        title = ElidedLabel(job.name, "strong") if is_named else ElidedLabel(job.script, "mono")
        layout = row(self._icon, 10, spacing=0, margins=(10, Space.S, 6, Space.S))
        layout.addLayout(column(title, self._status, spacing=2), 1)
        for button in (self._background, self._stop, log):
            layout.addWidget(button)
        super().__init__("card", layout)
        self.setAccessibleName(title.text()[:200])
        self.setToolTip(plain_tooltip(job.script[:_MAX_TOOLTIP_CHARS]))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        jobs, ids = bridge.service.jobs, (session_id, job.process_id)
        self._background.clicked.connect(lambda: bridge.run(jobs.to_background(*ids)))
        self._stop.clicked.connect(lambda: bridge.run(jobs.terminate(*ids)))
        log.clicked.connect(lambda: self.log_requested.emit(job.log_id))
        self.show_job(job)

    def show_job(self, job: Job) -> None:
        self.job = job
        status, running = job_status(job), job.status == "running"
        self._icon.set_icon(status.icon, status.colour)
        task = f"bash:{job.process_id}" if job.background and not running else ""
        self._status.setText(" · ".join(filter(None, (status.words, job_duration(job), task))))
        self._background.setVisible(running and not job.background)
        self._stop.setVisible(running)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.log_requested.emit(self.job.log_id)


class JobsTab(QWidget):
    """It keeps up with the jobs at all times, but builds their cards only while it shows."""

    log_requested = Signal(str)
    running_changed = Signal(int)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._session_id = ""
        self._cards: dict[str, JobCard] = {}
        self._running_title, self._ended_title = (
            Label("Running", "caption"),
            Label("Ended", "caption"),
        )
        self._running, self._ended = column(spacing=6), column(spacing=6)
        sections = (self._running_title, self._running, self._ended_title, self._ended, STRETCH)
        self._list = Scrolled(column(*sections, margins=Space.M))
        hint = "This chat has run no command since muxdesk started. Older logs open from the chat."
        self._empty = EmptyState("terminal", "No jobs", hint)
        self.setLayout(column(self._list, self._empty, spacing=0))
        self._clock = QTimer(self, interval=1000)
        self._clock.timeout.connect(self._show)
        bridge.live.changed.connect(self._on_changed)

    def show_session(self, session_id: str | None) -> None:
        self._session_id = session_id or ""
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def hideEvent(self, event: QHideEvent) -> None:
        self._clock.stop()

    def _on_changed(self, session_id: str) -> None:
        if session_id == self._session_id:
            self._show()

    def _show(self) -> None:
        live = self._bridge.live[self._session_id]
        running, ended = live.running_jobs[::-1], live.ended_jobs[::-1]
        jobs = running + ended
        self.running_changed.emit(len(running))
        for log_id in self._cards.keys() - {job.log_id for job in jobs}:
            gone = self._cards.pop(log_id)
            gone.hide()
            gone.deleteLater()
        if not self.isVisible():
            return
        for layout, section in ((self._running, running), (self._ended, ended)):
            for index, job in enumerate(section):
                card = self._card(job)
                if layout.indexOf(card) != index:
                    self._running.removeWidget(card)
                    self._ended.removeWidget(card)
                    layout.insertWidget(index, card)
        self._running_title.setVisible(bool(running))
        self._ended_title.setVisible(bool(ended))
        self._list.setVisible(bool(jobs))
        self._empty.setVisible(not jobs)
        if not running:
            self._clock.stop()
        elif not self._clock.isActive():
            self._clock.start()

    def _card(self, job: Job) -> JobCard:
        card = self._cards.get(job.log_id)
        if card is None:
            card = self._cards[job.log_id] = JobCard(self._bridge, self._session_id, job)
            card.log_requested.connect(self.log_requested)
        elif job.status == "running" or job != card.job:
            card.show_job(job)
        return card
