"""Bars across the window for what stops all work: invalid settings and a full disk."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from muxdesk.base.labels import format_path
from muxdesk.conversation import events
from muxdesk.protocol.config import Troubles
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import clear_layout, column, row

_WATCH_MS = 1000


class _Bar(QWidget):
    def __init__(self, title: str, text: str, *actions: QWidget) -> None:
        super().__init__()
        detail = Label(text, "muted", wrap=True, selectable=True)
        line = row(IconLabel("warning", "warning"), *actions, margins=(Space.L, Space.S))
        line.insertLayout(1, column(Label(title, "strong", wrap=True), detail, spacing=2), 1)
        self.setLayout(line)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = current_theme().colours
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colours.background)
            painter.fillRect(self.rect(), colours.warning_soft)
            painter.fillRect(0, self.height() - 1, self.width(), 1, colours.border)


class TroubleBars(QObject):
    """Keeps `place` empty while all is well."""

    def __init__(self, bridge: Bridge, place: QBoxLayout, clean_up: Callable[[], object]) -> None:
        super().__init__(place)
        self._bridge, self._place, self._clean_up = bridge, place, clean_up
        self._shown = Troubles((), is_disk_full=False)
        # While a bar shows, so that it goes as soon as the user has acted in another program.
        self._watch = QTimer(self, interval=_WATCH_MS)
        self._watch.timeout.connect(self.check)
        bridge.event.connect(self._on_event)
        self.check()

    def check(self) -> None:
        self._bridge.run(self._bridge.service.config.troubles(), self._show)

    def _on_event(self, event: events.Event) -> None:
        has_failed = isinstance(event, events.TurnEnded) and event.outcome == "failed"
        if has_failed or isinstance(event, events.SettingsChanged | events.Alert):
            self.check()

    def _show(self, troubles: Troubles) -> None:
        if troubles == self._shown:
            return
        self._shown = troubles
        clear_layout(self._place)
        self._watch.stop()
        if troubles.settings_faults or troubles.is_disk_full:
            self._watch.start()
        if troubles.settings_faults:
            self._place.addWidget(self._settings_bar(*troubles.settings_faults))
        if troubles.is_disk_full:
            free = Button("Free up space")
            free.clicked.connect(lambda: self._clean_up())
            text = "You can read your chats. New messages may not be saved."
            self._place.addWidget(_Bar("The disk is full", text, free))

    def _settings_bar(self, fault: str, *others: str) -> QWidget:
        bridge = self._bridge

        def on_reset(kept: object) -> None:
            place = f" Your settings are kept as {format_path(str(kept))}." if kept else ""
            bridge.alert(f"The defaults apply, also for the model.{place}")

        def open_file() -> None:
            bridge.run(bridge.service.config.own_files(), lambda files: open_path(files.settings))

        edit = Button("Open the file")
        edit.clicked.connect(open_file)
        reset = ConfirmButton("Reset…", "Reset providers, model and rules")
        reset.confirmed.connect(lambda: bridge.run(bridge.service.config.reset(), on_reset))
        more = f" There are {len(others) + 1} mistakes in all." if others else ""
        return _Bar("Nothing is sent until the settings are fixed", fault + more, edit, reset)
