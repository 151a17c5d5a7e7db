"""The settings as the service last told them, for every page to read and change."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, SettingsChanged
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.config import Configuration
from muxdesk.protocol.settings.tables import Settings
from muxdesk.ui.bridge import Bridge


class LiveSettings(QObject):
    changed = Signal()

    def __init__(self, bridge: Bridge, parent: QObject) -> None:
        super().__init__(parent)
        self.bridge = bridge
        self.current = Settings()
        self.loaded = False
        # The models of a new session and of the one in view. Empty if none is usable.
        self.default_model = self.session_model = ""
        self.session_folder: str | None = None
        self._in_view: Session | None = None
        bridge.event.connect(self._on_event)

    def use_session(self, session: Session | None) -> None:
        self._in_view = session

    def load(self) -> None:
        self.bridge.run(self.bridge.service.config.current(), self._on_loaded)

    def save(self, key: str, value: object, report: Callable[[str], None], owner: QObject) -> None:
        """None returns the key to its default. `report` gets what went wrong, or ""."""
        config = self.bridge.service.config

        def on_failed(error: MuxdeskError) -> None:
            report(str(error))
            self.load()

        work = config.unset(key) if value is None else config.set(key, value)
        self.bridge.run(work, lambda _: report(""), on_failed, owner=owner)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SettingsChanged):
            self.load()

    def _on_loaded(self, loaded: Configuration) -> None:
        self.current, self.default_model = loaded.settings, loaded.defaults.model
        in_view = self._in_view or loaded.defaults
        self.session_model, self.session_folder = in_view.model, in_view.folder
        self.loaded = True
        self.changed.emit()
