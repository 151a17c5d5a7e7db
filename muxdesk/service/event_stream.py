"""Hands each event to every listener, in order."""

import logging
from collections import deque
from collections.abc import Callable, Collection

from muxdesk.conversation.events import Event
from muxdesk.protocol.wire import Ability

Listener = Callable[[Event], None]
_log = logging.getLogger(__name__)


class EventStream:
    def __init__(self) -> None:
        # Each listener, with what the client behind it can do.
        self._listeners: list[tuple[Listener, Collection[str]]] = []
        self._pending: deque[Event] = deque()

    def subscribe(self, listener: Listener, abilities: Collection[str] = ()) -> Callable[[], None]:
        """Returns the function that ends the subscription."""
        subscription = listener, abilities
        self._listeners = [*self._listeners, subscription]

        def unsubscribe() -> None:
            self._listeners = [each for each in self._listeners if each is not subscription]

        return unsubscribe

    def has_client_for(self, ability: Ability) -> bool:
        return any(ability in abilities for _, abilities in self._listeners)

    def emit(self, event: Event) -> None:
        self._pending.append(event)
        # An event raised by a listener waits its turn, so that all listeners see one order.
        if len(self._pending) > 1:
            return
        while self._pending:
            try:
                self._deliver(self._pending[0])
            finally:
                self._pending.popleft()

    def _deliver(self, event: Event) -> None:
        for listener, _ in self._listeners:
            try:
                listener(event)
            except Exception:
                _log.exception("A listener failed on %s", type(event).__name__)
