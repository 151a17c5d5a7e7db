"""Connecting to a host: its progress, its questions, and why it failed."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.protocol.hosts import HostQuestion
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.host_client import Answer, Host
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, clear_layout, column, row
from muxdesk.ui.widgets.popup import Popup

# The title, and the button that agrees.
_QUESTIONS = {
    "secret": ("Sign in to {}", "Continue"),
    "confirm": ("Connect to {}?", "Connect"),
    "install": ("{} needs this version of muxdesk", "Set up"),
    "replace": ("Restart muxdesk on {}?", "Stop its work and restart"),
}
_HOW_TO_TYPE = " (yes/no/[fingerprint])"
_MOST_CHARS, _MOST_LINES = 1500, 16


def shortened(text: str) -> str:
    """A host's words must not push the buttons out of the window."""
    kept = "\n".join(text.strip()[:_MOST_CHARS].splitlines()[:_MOST_LINES])
    return kept + "…" * (len(kept) < len(text.strip().replace("\r", "")))


class HostDialog(Popup):
    """Closing it lets the connection go on. A question that comes then stays unanswered."""

    connected = Signal()
    cancelled = Signal()

    def __init__(self, window: QWidget, bridge: Bridge, host: Host) -> None:
        self._title = ElidedLabel("", "heading")
        self._text = Label("", "muted", wrap=True, selectable=True)
        self._controls = column(spacing=Space.M)
        heading = row(IconLabel("server"), self._title)
        heading.setStretchFactor(self._title, 1)
        content = column(heading, self._text, Space.XS, self._controls, margins=Space.L)
        super().__init__(window, content, 560)
        self._host = host
        self._answer: Answer | None = None
        # An attempt that is already under way asks nothing.
        self._is_quiet = host.is_connecting
        host.asker = self._ask
        bridge.host_changed.connect(self._on_changed)
        self._connect()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._host.asker == self._ask:
            self._host.asker = None
        answer, self._answer = self._answer, None
        if answer:
            answer(None)
        if answer or not (self._host.is_connecting or self._host.is_online):
            self.cancelled.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.parent() and event.type() == QEvent.Type.Resize and self.isVisible():
            self.open()
        return False

    def _connect(self) -> None:
        self._show(f"Connecting to {self._host.name}…", "")
        self._host.connect()

    def _on_changed(self, name: str) -> None:
        state = self._host.state
        if name != self._host.name or not self.isVisible():
            return
        if state.status == "online":
            self.dismiss()
            self.connected.emit()
        elif state.status == "needs_you" and self._is_quiet:
            self._is_quiet = False
            self._connect()
        elif not self._host.is_connecting:
            self._answer = None
            again = self._button("Try again", self._connect, is_default=True)
            self._show(f"Cannot connect to {name}", state.text, again)
        elif self._answer is None:
            verb = "Setting up muxdesk on" if state.status == "installing" else "Connecting to"
            self._show(f"{verb} {name}…", state.text)

    def _ask(self, question: HostQuestion, answer: Answer) -> None:
        def give(text: str) -> None:
            self._answer = None
            self._show(f"Connecting to {self._host.name}…", "")
            answer(text)

        self._answer, entry = answer, None
        title, yes = _QUESTIONS[question.kind]
        if question.kind == "secret":
            entry = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
            entry.setAccessibleName("Password or passphrase")
        # A stray Enter must not trust a host's key or stop work.
        is_default = question.kind in ("secret", "install")
        agree = self._button(
            yes, lambda: give(entry.text() if entry else "yes"), is_default=is_default
        )
        title = title.format(self._host.name)
        text = question.text.replace(_HOW_TO_TYPE, "")
        self._show(title, text, agree, entry=entry)

    def _button(self, text: str, act: Callable[[], object], *, is_default: bool = False) -> Button:
        button = Button(text, "primary" if is_default else "default")
        button.clicked.connect(lambda: act())
        return button

    def _cancel(self) -> None:
        self.dismiss()
        self.cancelled.emit()

    def _show(self, title: str, text: str, *buttons: Button, entry: QWidget | None = None) -> None:
        self.setFocusProxy(None)  # type: ignore[arg-type]
        if self.isVisible():
            self.setFocus()
        self._title.setText(title)
        self._text.say(shortened(text))
        clear_layout(self._controls)
        cancel = self._button("Cancel", self._cancel)
        if entry:
            self._controls.addWidget(entry)
            self.setFocusProxy(entry)
        self._controls.addLayout(row(STRETCH, cancel, *buttons))
        for each in filter(None, (entry, cancel, *buttons)):
            each.show()
        self.open()
