"""The one crossing between the window, which only draws, and the service's process."""

import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from muxdesk.base.app_log import report_unexpected
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.events import Alert, Event, SessionRemoved, SettingsChanged
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.client import (
    SERVICE,
    Client,
    RemoteService,
    Request,
    ServiceStoppedError,
    in_thread,
    service_on,
)
from muxdesk.protocol.errors import NoSessionError
from muxdesk.protocol.routing import THIS_COMPUTER, route
from muxdesk.ui.live_states import LiveStates

if TYPE_CHECKING:
    from muxdesk.ui.host_client import Host

T = TypeVar("T")
# A flood of events is delivered in slices, with key presses and painting in between.
_SLICE_SECS = 0.006
_STOP_SECS = 16
# The pause before each restart. A service that has lasted as long as the last starts them afresh.
_RESTART_SECS = (0, 0.5, 2, 10, 30)
_FIRST_STARTS = 3
_RESTARTED = (
    "muxdesk's service stopped unexpectedly, and is being restarted. "
    "Running turns and commands have ended. Your chats and drafts are kept."
)


class Mailbox(QObject):
    """Runs on the UI thread what any thread posts, in order, with one wake-up per batch."""

    delivered = Signal(object)
    restarted = Signal()
    gave_up = Signal(str)
    closing = Signal()
    file_wanted = Signal(object)
    host_changed = Signal(str)
    host_started = Signal(str)
    page_offered = Signal(str, str, bool)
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
    """It connects with `start` or the first call, and again whenever the service has died.

    `event` is a Qt signal that carries every service event. `restarted` says that all that was
    running is gone, and `gave_up` why the service never started. The bridge is not a QObject
    itself, because there `event` names a virtual method.

    A call that names a host's chat, terminal or folder goes to that host, whose events join the
    others. `host_started` says that what is known of it must be read afresh.
    """

    service = SERVICE

    def __init__(self, home: Home, reach_service: Callable[[], Channel]) -> None:
        """`home` is the window's own. The service may have another, on another machine."""
        self.home, self._reach_service = home, reach_service
        self._mailbox = mailbox = Mailbox()
        self.event, self.restarted = mailbox.delivered, mailbox.restarted
        self.gave_up, self.closing = mailbox.gave_up, mailbox.closing
        # Any view may ask the window to show a `FileLine`.
        self.file_wanted = mailbox.file_wanted
        self.host_changed, self.host_started = mailbox.host_changed, mailbox.host_started
        # A host, a page that it wants opened, and whether the user has asked to sign in there.
        self.page_offered = mailbox.page_offered
        self.hosts: dict[str, Host] = {}
        self.host_in_view: Callable[[], str] = lambda: THIS_COMPUTER
        # Unless the user says so, closing the window leaves the hosts at work.
        self.hosts_to_stop: set[str] = set()
        # Connected first, so that every other listener finds the event folded in.
        self.live = LiveStates()
        self.event.connect(self.live.take)
        self._client = Client(self._post, self._on_event, ("questions", "browser"))
        self._client.detour = self._detour
        self._channel: Channel | None = None
        self._restart = QTimer(mailbox, singleShot=True)
        self._restart.timeout.connect(self._connect)
        self._started = self._closed = False
        self._accepted_at: float | None = None
        self._failures = 0
        self._removed_sessions: set[str] = set()

    @property
    def busy(self) -> bool:
        """True while a call is under way or anything waits to be delivered."""
        return self._client.busy or bool(self._mailbox.letters)

    @property
    def here(self) -> RemoteService:
        """The service of the chat in view."""
        return service_on(self.host_in_view())

    @property
    def online_hosts(self) -> list[str]:
        return [name for name, host in self.hosts.items() if host.is_online]

    on = staticmethod(service_on)

    def add_host(self, name: str) -> "Host":
        """It is not connected yet. Only the user's choice may lead here, never a name in data."""
        from muxdesk.ui.host_client import Host

        if name not in self.hosts:
            self.hosts[name] = Host(self, name, Mailbox())
        return self.hosts[name]

    def remove_host(self, name: str) -> None:
        if host := self.hosts.pop(name, None):
            host.recall_keys()
            self.run_blocking(host.hang_up())
            self.host_changed.emit(name)
            host.client.give_up(ServiceStoppedError())

    def deliver(self, event: Event) -> None:
        if isinstance(event, SessionRemoved):
            self._removed_sessions.add(event.session_id)
        self.event.emit(event)

    def start(self, then: Callable[[], object]) -> None:
        """Returns at once. `then` follows, and its calls wait for the service."""
        self._start()
        self._post(then)

    def run(
        self,
        work: Coroutine[Any, Any, T],
        then: Callable[[T], object] | None = None,
        failed: Callable[[MuxdeskError], object] | None = None,
        *,
        owner: QObject | None = None,
    ) -> "Future[Any]":
        """Run `work`, which awaits only calls and `in_thread`; `then` or `failed` follows.

        They come after every event that was emitted before its last call ended, and before any
        later one. They are dropped if `owner`, or the widget whose method they are, is gone by
        then. Without `failed`, an error becomes a toast. Cancel the returned future to give up.
        """

        def on_ended(future: "Future[T]") -> None:
            if (error := future.exception()) is None:
                self._deliver(then, future.result(), owner)
            elif isinstance(error, MuxdeskError):
                self._deliver(failed or self.show_error, error, owner)
            else:
                explained = MuxdeskError(report_unexpected(self.home, error))
                self._deliver(failed or self.show_error, explained, owner)

        self._start()
        return self._client.run(work, on_ended)

    def run_blocking(
        self,
        function: Callable[[], T],
        then: Callable[[T], object] | None = None,
        failed: Callable[[MuxdeskError], object] | None = None,
        *,
        owner: QObject | None = None,
    ) -> None:
        """Like `run`, for a plain function of the window's own that must not hold it up."""
        self.run(in_thread(function), then, failed, owner=owner)

    def alert(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        """Show a toast. Any thread may call it."""
        self._post(partial(self.event.emit, Alert(level, text)))

    def show_error(self, error: MuxdeskError) -> None:
        """A toast, unless the user has deleted the call's chat or been told of the restart."""
        is_gone = isinstance(error, NoSessionError) and error.session_id in self._removed_sessions
        if not is_gone and not isinstance(error, ServiceStoppedError):
            self.event.emit(Alert("error", str(error)))

    def close(self) -> None:
        """Hand over the last calls and hang up. Wait until the service has stopped or let go."""
        if self._closed:
            return
        if self._restart.isActive() and self._client.busy:
            with suppress(MuxdeskError):
                self._open_channel()
        self.closing.emit()
        self._closed = True
        self._restart.stop()
        closers = [
            each.hang_up(stop=each.name in self.hosts_to_stop) for each in self.hosts.values()
        ]
        self._client.close()
        leaving = [threading.Thread(target=each, daemon=True) for each in closers]
        for thread in leaving:
            thread.start()
        self._mailbox.letters.clear()
        if self._channel is not None:
            self._channel.ended.wait(_STOP_SECS)
        for thread in leaving:
            thread.join(_STOP_SECS)

    def _detour(self, request: Request) -> tuple[Client, Coroutine[Any, Any, Any]] | None:
        call, given, named, to = request
        if not isinstance(call, str):
            return None
        try:
            name, given, named = route(call, given, named, self.host_in_view(), to)
            if name and name not in self.hosts:
                raise MuxdeskError(f"{name} is not one of your hosts. Open a folder on it first.")
        except MuxdeskError as error:
            return self._client, _refuse(error)
        host = self.hosts.get(name)
        return (host.client, host.call(Request(call, given, named))) if host else None

    def _start(self) -> None:
        if not self._started and not self._closed:
            self._started = True
            self._connect()

    def _connect(self) -> None:
        try:
            self._open_channel()
        except MuxdeskError as error:
            self._post(partial(self._on_ended, str(error)))

    def _open_channel(self) -> None:
        self._channel = self._reach_service()
        self._client.connect(self._channel, self._on_accepted, self._on_ended)

    def _on_accepted(self) -> None:
        is_restart, self._accepted_at = self._accepted_at is not None, time.monotonic()
        if is_restart:
            self.restarted.emit()

    def _on_ended(self, refusal: str | None) -> None:
        if self._accepted_at is None:
            if refusal or self._failures + 1 == _FIRST_STARTS:
                advice = "Run `muxdesk serve --stdio` in a terminal to see why."
                self.gave_up.emit(refusal or f"muxdesk's service does not start. {advice}")
                return
        else:
            self.event.emit(Alert("error", refusal or _RESTARTED))
            if time.monotonic() - self._accepted_at > _RESTART_SECS[-1]:
                self._failures = 0
            # Starts that fail must not count as time that it has lasted.
            self._accepted_at = float("inf")
        pause = _RESTART_SECS[min(self._failures, len(_RESTART_SECS) - 1)]
        self._failures += 1
        self._restart.start(int(pause * 1000))

    def _post(self, letter: Callable[[], object]) -> None:
        if not self._closed:
            self._mailbox.post(letter)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SettingsChanged):
            for host in self.hosts.values():
                host.settings_changed()
        self.deliver(event)

    def _deliver(
        self, callback: Callable[[T], object] | None, value: T, owner: QObject | None
    ) -> None:
        receiver = owner or getattr(callback, "__self__", None)
        if callback and (not isinstance(receiver, QObject) or shiboken6.isValid(receiver)):
            callback(value)


async def _refuse(error: MuxdeskError) -> None:
    raise error
