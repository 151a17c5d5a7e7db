"""The Jobs tab: a chat's background commands, with their ports."""

from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.conversation.sessions import Job
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.forwards import Forwards
from muxdesk.ui.inspector.job_status import job_duration, job_status
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.links import open_link
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Panel, Scrolled, column, row

_MAX_TOOLTIP_CHARS = 1500
_MOST_PORTS, _MOST_JOBS = 8, 100


class PortRow(QWidget):
    def __init__(self, bridge: Bridge, session_id: str, port: int) -> None:
        super().__init__()
        self.address, button = ElidedLabel("", "mono"), Button("Open")
        button.setAccessibleName(f"Open port {port}")
        button.clicked.connect(lambda: open_link(f"http://localhost:{port}/", bridge, session_id))
        layout = row(button, margins=(0, Space.S, 0, 0))
        layout.insertWidget(0, self.address, 1)
        self.setLayout(layout)


class JobCard(Panel):
    log_requested = Signal(str)

    def __init__(self, bridge: Bridge, session_id: str, job: Job) -> None:
        self._bridge, self._new_row = bridge, partial(PortRow, bridge, session_id)
        self._session_id = session_id
        self._icon = IconLabel("activity")
        self._status = ElidedLabel("", "small")
        self._restart = IconButton("refresh", "Restart job")
        self._stop = IconButton("stop", "Stop job")
        self._ports: dict[int, PortRow] = {}
        log = IconButton("log", "Open log")
        is_named = not job.script.lstrip().startswith(job.name.rstrip("…. "))
        title = ElidedLabel(job.name, "strong") if is_named else ElidedLabel(job.script, "mono")
        top = row(self._icon, 10, spacing=0)
        top.addLayout(column(title, self._status, spacing=2), 1)
        for button in (self._restart, self._stop, log):
            top.addWidget(button)
        self._lines = column(top, spacing=0, margins=(10, Space.S, Space.S, Space.S))
        super().__init__("card", self._lines)
        self.setAccessibleName(title.text()[:200])
        self.setToolTip(plain_tooltip(job.script[:_MAX_TOOLTIP_CHARS]))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        jobs = bridge.service.jobs
        self._restart.clicked.connect(
            lambda: bridge.run(jobs.restart(session_id, self.job.process_id))
        )
        self._stop.clicked.connect(
            lambda: bridge.run(jobs.terminate(session_id, self.job.process_id))
        )
        log.clicked.connect(lambda: self.log_requested.emit(self.job.log_id))
        self.show_job(job)

    def show_job(self, job: Job) -> None:
        self.job = job
        status = job_status(job)
        self._icon.set_icon(status.icon, status.colour)
        self._status.setText(" · ".join(filter(None, (status.words, job_duration(job)))))
        self._restart.setVisible(job.can_restart)
        self._stop.setVisible(job.status == "running")
        ports = job.ports[:_MOST_PORTS]
        for port in self._ports.keys() - ports:
            gone = self._ports.pop(port)
            gone.hide()
            gone.deleteLater()
        for place, port in enumerate(ports, 1):
            if port not in self._ports:
                self._ports[port] = self._new_row(port)
                self._lines.insertWidget(place, self._ports[port])
            local = Forwards.of(self._bridge).local_port(self._session_id, job.process_id, port)
            note = "" if not local else " · forwarded" if local == port else f" → {local}"
            self._ports[port].address.setText(f"localhost:{port}{note}")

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
        self._column = column(spacing=6)
        self._list = Scrolled(column(self._column, STRETCH, margins=Space.M))
        hint = "Servers and other background commands appear here, with their ports."
        self._empty = EmptyState("terminal", "No jobs", hint)
        self.setLayout(column(self._list, self._empty, spacing=0))
        self._clock = QTimer(self, interval=1000)
        self._clock.timeout.connect(self._show)
        bridge.live.changed.connect(self._on_changed)
        Forwards.of(bridge).changed.connect(self._show)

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
        # A restarted job keeps the card, and the place, of the one that it replaces.
        first: dict[str, str] = {}
        jobs: dict[str, Job] = {}
        for job in self._bridge.live[self._session_id].jobs:
            first[job.process_id] = first.get(job.replaces, job.process_id)
            jobs[first[job.process_id]] = job
        running = sum(job.status == "running" for job in jobs.values())
        self.running_changed.emit(running)
        for key in self._cards.keys() - jobs.keys():
            gone = self._cards.pop(key)
            gone.hide()
            gone.deleteLater()
        if not self.isVisible():
            return
        ended = {key for key, job in jobs.items() if job.status != "running" and not job.restarting}
        order = sorted(jobs, key=lambda key: key not in ended)[::-1][:_MOST_JOBS]
        for place, key in enumerate(order):
            if self._column.indexOf(card := self._card(key, jobs[key])) != place:
                self._column.removeWidget(card)
                self._column.insertWidget(place, card)
        self._list.setVisible(bool(jobs))
        self._empty.setVisible(not jobs)
        if not running:
            self._clock.stop()
        elif not self._clock.isActive():
            self._clock.start()

    def _card(self, key: str, job: Job) -> JobCard:
        card = self._cards.get(key)
        if card is None:
            card = self._cards[key] = JobCard(self._bridge, self._session_id, job)
            card.log_requested.connect(self.log_requested)
        elif job.status == "running" or job != card.job:
            card.show_job(job)
        return card
