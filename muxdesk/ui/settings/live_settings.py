"""The settings as the service last told them, for every page to read and change."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

from PySide6.QtCore import QObject, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, SettingsChanged
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.settings.tables import Settings
from muxdesk.ui.bridge import Bridge


def value_of(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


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
        self._session_id: str | None = None
        bridge.event.connect(self._on_event)

    def use_session(self, session_id: str | None) -> None:
        self._session_id = session_id

    def load(self) -> None:
        service, session_id = self.bridge.service, self._session_id

        async def read() -> tuple[Settings, str, Session | None]:
            default, in_view = "", None
            # A stored model may name a provider that is gone, and the page must still open.
            with suppress(MuxdeskError):
                default = (await service.sessions.defaults()).model
            with suppress(MuxdeskError):
                in_view = await service.sessions.get(session_id) if session_id else None
            return await service.config.settings(), default, in_view

        self.bridge.run(read(), self._on_loaded)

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

    def _on_loaded(self, result: tuple[Settings, str, Session | None]) -> None:
        self.current, self.default_model, in_view = result
        self.session_model = in_view.model if in_view else self.default_model
        self.session_folder = in_view.folder if in_view else None
        self.loaded = True
        self.changed.emit()
