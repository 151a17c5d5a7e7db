"""What each chat is doing now: the one fold of events, which the whole window reads."""

from collections.abc import Mapping
from operator import attrgetter

from PySide6.QtCore import QObject, Signal

from muxdesk.conversation.events import Event, SessionEvent, SessionRemoved
from muxdesk.conversation.live import LiveState
from muxdesk.protocol.routing import THIS_COMPUTER, host_of

_IDLE = LiveState()
_outside_the_transcript = attrgetter(
    "activity", "queue", "questions", "grants", "running_jobs", "jobs"
)


class LiveStates(QObject):
    # With the chat's id. Not for what only the transcript shows, such as a streaming reply.
    changed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.by_chat: dict[str, LiveState] = {}

    def __getitem__(self, session_id: str) -> LiveState:
        return self.by_chat.get(session_id, _IDLE)

    def take(self, event: Event) -> None:
        if isinstance(event, SessionRemoved):
            self.by_chat.pop(event.session_id, None)
        elif isinstance(event, SessionEvent):
            self.set(event.session_id, self[event.session_id].after(event))

    def set(self, session_id: str, state: LiveState) -> None:
        """Also for a state from the service, since replies keep their place among the events."""
        before, self.by_chat[session_id] = self[session_id], state
        if _outside_the_transcript(before) != _outside_the_transcript(state):
            self.changed.emit(session_id)

    def set_all(self, states: Mapping[str, LiveState], host: str = THIS_COMPUTER) -> None:
        for session_id in {*(each for each in self.by_chat if host_of(each) == host), *states}:
            self.set(session_id, states.get(session_id, _IDLE))
