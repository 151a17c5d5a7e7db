"""Marks the chat in view as read, and says when one out of view wants the user."""

import os
import subprocess
from contextlib import suppress

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication, QWidget

from muxdesk.base.platform import notification_command, without_bundle
from muxdesk.conversation.events import ActivityChanged, Event, TurnEnded
from muxdesk.ui.chats import Chats, title_of

_OUTCOMES = {"done": "Finished", "failed": "Failed", "paused": "Paused and waiting for you"}


class Attention(QObject):
    def __init__(self, chats: Chats, chat_pane: QWidget) -> None:
        super().__init__(chat_pane)
        self._chats, self._pane = chats, chat_pane
        self._marked: object = None
        chats.changed.connect(self._mark_read)
        chats.bridge.event.connect(self._on_event)
        chat_pane.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.WindowActivate, QEvent.Type.Show):
            self._mark_read()
        return False

    def _in_view(self, session_id: str) -> bool:
        looking = self._pane.isVisible() and self._pane.isActiveWindow()
        return looking and session_id == self._chats.current_id

    def _mark_read(self) -> None:
        chat = self._chats.current
        # Once for each change, so that a store that refuses is not asked for ever.
        if chat.unread and self._in_view(chat.id) and chat is not self._marked:
            self._marked = chat
            self._chats.update(chat.id, unread=False)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded) and event.outcome in _OUTCOMES:
            self._tell(event.session_id, _OUTCOMES[event.outcome])
        elif isinstance(event, ActivityChanged) and event.activity == "waiting":
            self._tell(event.session_id, "Waiting for your answer")

    def _tell(self, session_id: str, news: str) -> None:
        session = self._chats.sessions.get(session_id)
        wanted = self._chats.settings.appearance.notifications
        # A sub-agent's questions and report reach its parent, which tells.
        if session and not session.parent_id and wanted and not self._in_view(session_id):
            QApplication.alert(self._pane.window())
            self._chats.bridge.run_blocking(lambda: notify(title_of(session), news))


def notify(title: str, body: str) -> None:
    """Desktop notifications, where the desktop has them."""
    if command := notification_command(title, body):
        # The chat list has the same news, so a notification that fails is not worth an error.
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            subprocess.run(
                command,
                env=without_bundle(os.environ),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=5,
            )
