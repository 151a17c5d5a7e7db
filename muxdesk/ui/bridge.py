"""The one crossing between the UI thread, which only draws, and the service's thread."""

import time
from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from muxdesk.base.app_log import report_unexpected
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.events import Alert, Event, SessionRemoved
from muxdesk.protocol.errors import NoSessionError
from muxdesk.ui.live_states import LiveStates
from muxdesk.ui.service_thread import ServiceThread

if TYPE_CHECKING:
    from concurrent.futures import Future

    from muxdesk.service.service import Service

T = TypeVar("T")
# A flood of events is delivered in slices, with key presses and painting in between.
_SLICE_SECS = 0.006


class _Mailbox(QObject):
    """Runs on the UI thread what any thread posts, in order, with one wake-up per batch."""

    delivered = Signal(object)
    _woken = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.letters: deque[Callable[[], object]] = deque()
        self._awake = False
        self._woken.connect(self._drain, Qt.ConnectionType.QueuedConnection)

    def post(self, letter: Callable[[], object]) -> None:
        self.letters.append(letter)
        if not self._awake:
            self._awake = True
            self._woken.emit()

    def _drain(self) -> None:
        self._awake = False
        deadline = time.monotonic() + _SLICE_SECS
        try:
            while self.letters and time.monotonic() < deadline:
                self.letters.popleft()()
        finally:
            if self.letters:
                self._awake = True
                QTimer.singleShot(0, self, self._drain)


class Bridge:
    """The service starts on a thread of its own with `start`, or when it is first needed.

    `event` is a Qt signal that carries every service event to the UI thread. The bridge is not a
    QObject itself, because there `event` names a virtual method.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self._mailbox = _Mailbox()
        self.event = self._mailbox.delivered
        self._calls: set[Future[None]] = set()
        self._closed = False
        self._removed_sessions: set[str] = set()
        # Connected first, so that every other listener finds the event folded in.
        self.live = LiveStates()
        self.event.connect(self.live.take)
        self._thread = ServiceThread(home, self._on_event)

    @property
    def service(self) -> "Service":
        """Waits until it has started. Raises MuxdeskError if the home cannot be used."""
        return self._thread.service()

    @property
    def busy(self) -> bool:
        """True while a call is under way or anything waits to be delivered."""
        return bool(self._calls or self._mailbox.letters)

    def start(self, then: Callable[[], object]) -> None:
        """Returns at once. `then` follows on the UI thread when `service` no longer waits."""
        self._thread.start(lambda: self._reply(lambda _: then(), None, None))

    def run(
        self,
        work: Coroutine[Any, Any, T],
        then: Callable[[T], object] | None = None,
        failed: Callable[[MuxdeskError], object] | None = None,
        *,
        owner: QObject | None = None,
    ) -> "Future[None]":
        """Run `work` on the service's loop; `then` or `failed` follows on the UI thread.

        They come after every event that was emitted before `work` ended, and before any later
        one. They are dropped if `owner`, or the widget whose method they are, is gone by then.
        Without `failed`, an error becomes a toast. Cancel the returned future to give up.
        """

        async def attempt() -> None:
            try:
                result = await work
            except MuxdeskError as error:
                self._reply(failed or self.show_error, error, owner)
            except Exception as error:
                explained = MuxdeskError(report_unexpected(self.home, error))
                self._reply(failed or self.show_error, explained, owner)
            else:
                if then is not None:
                    self._reply(then, result, owner)

        call = self._thread.submit(attempt(), work)
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return call

    def run_blocking(
        self,
        function: Callable[[], T],
        then: Callable[[T], object] | None = None,
        failed: Callable[[MuxdeskError], object] | None = None,
        *,
        owner: QObject | None = None,
    ) -> None:
        """Like `run`, for a plain function that must hold up neither the UI nor the service."""
        import asyncio

        self.run(asyncio.to_thread(function), then, failed, owner=owner)

    async def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work` from a coroutine on the UI thread's qasync loop."""
        import asyncio

        return await asyncio.wrap_future(self._thread.submit(work))

    def alert(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        """Show a toast. Any thread may call it."""
        self._on_event(Alert(level, text))

    def show_error(self, error: MuxdeskError) -> None:
        """A toast, unless the call was merely under way when the user deleted its chat."""
        if not (isinstance(error, NoSessionError) and error.session_id in self._removed_sessions):
            self.event.emit(Alert("error", str(error)))

    def close(self) -> None:
        """Let calls that are about to finish do so, stop the service and wait for its thread."""
        if not self._closed:
            self._closed = True
            self._thread.stop(self._calls.copy())
            self._mailbox.letters.clear()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SessionRemoved):
            self._removed_sessions.add(event.session_id)
        if not self._closed:
            self._mailbox.post(partial(self.event.emit, event))

    def _reply(self, callback: Callable[[T], object], value: T, owner: QObject | None) -> None:
        receiver = owner or getattr(callback, "__self__", None)

        def deliver() -> None:
            if not isinstance(receiver, QObject) or shiboken6.isValid(receiver):
                callback(value)

        if not self._closed:
            self._mailbox.post(deliver)
