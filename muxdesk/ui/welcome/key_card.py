"""Paste a key, and have it checked on the spot."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.presets import PRESETS
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.welcome.card import Card
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.layout import row
from muxdesk.ui.widgets.options import Option

# Only prefixes that one provider alone uses: a wrong guess would send the key to a stranger.
_KEY_PREFIXES = {
    "sk-ant-": "anthropic",
    "sk-proj-": "openai",
    "sk-or-": "openrouter",
    "AIza": "gemini",
}


class KeyCard(Card):
    ready = Signal()

    def __init__(self, bridge: Bridge) -> None:
        super().__init__("key", "Use an API key", "It is checked first.")
        # None until it is known.
        self._has_keyring: bool | None = None
        self._bridge = bridge
        hosted = [Option(name, each.title) for name, each in PRESETS.items() if each.key_env]
        self._provider = Dropdown("Provider", hosted)
        self.key = QLineEdit(placeholderText="Paste a key")
        self.key.setAccessibleName("API key")
        self.key.setEchoMode(QLineEdit.EchoMode.Password)
        self._connect = Button("Connect", "primary")
        controls = row(self._provider, self.key, self._connect)
        controls.setStretchFactor(self.key, 1)
        self.body.addLayout(controls)
        self.key.textEdited.connect(self._on_edited)
        self.key.returnPressed.connect(self._connect.click)
        self._connect.clicked.connect(self._check)
        self._provider.changed.connect(self._say_where_it_is_kept)

    def showEvent(self, event: QShowEvent) -> None:
        self._bridge.run(self._bridge.service.config.keyring_problem(), self._on_keyring)

    def _on_keyring(self, problem: str | None) -> None:
        self._has_keyring = problem is None
        self._say_where_it_is_kept()

    def _say_where_it_is_kept(self) -> None:
        if self._has_keyring:
            self.about.setText("It is checked first, then kept in your system's keyring.")
        elif self._has_keyring is not None:
            self.about.setText(
                "There is no keyring here, so it lasts until you quit. "
                f"Set {PRESETS[self._provider.value].key_env} to keep it."
            )

    def _on_edited(self, text: str) -> None:
        self.say("")
        for prefix, provider in _KEY_PREFIXES.items():
            if text.strip().startswith(prefix):
                self._provider.set_value(provider)
                self._say_where_it_is_kept()

    def _check(self) -> None:
        self._connect.setEnabled(False)
        self.say("Checking the key…")
        work = self._bridge.service.first_run.use_key(self._provider.value, self.key.text())
        self._bridge.run(work, self._on_accepted, self._on_refused)

    def _on_accepted(self, in_keyring: bool) -> None:
        self._connect.setEnabled(True)
        self.key.clear()
        self.say("")
        if not in_keyring:
            variable = PRESETS[self._provider.value].key_env
            self._bridge.alert(
                f"There is no keyring here, so the key is kept until you quit. "
                f"Set {variable} to keep it.",
                "warning",
            )
        self.ready.emit()

    def _on_refused(self, error: MuxdeskError) -> None:
        self._connect.setEnabled(True)
        self.say_error(error)
