"""Serves one `Service` to clients in other processes, for as long as one of them wants it."""

import asyncio
import inspect
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from muxdesk import __version__
from muxdesk.base.app_log import report_unexpected
from muxdesk.base.browser import page_opener
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation import events
from muxdesk.protocol import wire
from muxdesk.protocol.channel import Channel, attach, socket_address
from muxdesk.protocol.terminals import TerminalsChanged
from muxdesk.service.service import Service

# Long enough for a job that has just ended to start its turn.
IDLE_SECS = 3.0
_LAST_CALLS_SECS = 0.25
_LAST_WORDS_SECS = 2


def find_call(service: Service, name: str) -> Callable[..., Awaitable[Any]] | None:
    """The calls are the public coroutines of the service's parts."""
    part_name, _, method_name = name.partition(".")
    if part_name.startswith("_") or method_name.startswith("_"):
        return None
    part = getattr(service, part_name, None)
    if not type(part).__module__.startswith("muxdesk.service.api."):
        return None
    method = getattr(part, method_name, None)
    return method if inspect.iscoroutinefunction(method) else None


class Server:
    """It ends when a client leaves, unless that one said `KEEP_WORKING`: then once it is idle."""

    def __init__(
        self,
        home: Home,
        *,
        on_ending: Callable[[], object] = lambda: None,
        on_left_alone: Callable[[], object] = lambda: None,
    ) -> None:
        """`on_ending` may be called on any thread, even while the loop is stuck."""
        self.home = home
        # Made for the first client, which may have had to migrate or mend the store first.
        self.service: Service | None = None
        self.on_ending, self._on_left_alone = on_ending, on_left_alone
        self._connections: set[Connection] = set()
        self._ending = asyncio.Event()
        self._listener: socket.socket | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._starting: asyncio.Task[None] | None = None
        # The sessions that are busy, the jobs that run, and whether a terminal is open.
        self._under_way: set[object] = set()
        self._stop_standing_in: Callable[[], None] = lambda: None

    def add(self, channel: Channel) -> None:
        self._connections.add(Connection(self, channel))

    async def run(self, *channels: Channel) -> None:
        for channel in channels:
            self.add(channel)
        await self._ending.wait()
        self._stop_listening()
        if calls := [call for each in self._connections for call in each.calls.values()]:
            await asyncio.wait(calls, timeout=_LAST_CALLS_SECS)
        for task in filter(None, (*calls, self._starting)):
            task.cancel()
        if self.service is not None:
            await self.service.close()
        for each in self._connections:
            each.channel.close()
            each.channel.closed.wait(_LAST_WORDS_SECS)

    def end(self) -> None:
        self.on_ending()
        self._ending.set()

    def admit(self, connection: "Connection", hello: wire.Hello) -> Callable[[], None]:
        """Returns what ends the client's subscription."""
        if hello.version != __version__:
            raise MuxdeskError(
                f"This is muxdesk {hello.version}, but its service is muxdesk {__version__}. "
                "Install the same version for both, then start muxdesk again."
            )
        if self.service is None:
            self.service = Service(self.home)
            self.service.events.subscribe(self._on_event)
            self._starting = asyncio.create_task(self._start(self.service))
        self._stop_listening()
        self._stop_standing_in()
        connection.channel.send(wire.Hello(__version__))
        return self.service.events.subscribe(connection.channel.send, hello.abilities)

    def keep_working(self, abilities: tuple[str, ...]) -> None:
        self._listener = self._listener or self._listen()
        self.stand_in(abilities)

    def stand_in(self, abilities: tuple[str, ...]) -> None:
        """The client will be back, so its questions wait for it and its turns keep their tools."""
        assert self.service is not None
        self._stop_standing_in()
        self._stop_standing_in = self.service.events.subscribe(lambda _: None, abilities)

    def open_page(self, url: str) -> None:
        """The client that started the work may since have made way for another."""
        for each in self._connections:
            if each.hello and "browser" in each.hello.abilities:
                each.channel.send(wire.PageRequested(url))

    def let_go(self, connection: "Connection") -> None:
        if connection.ends_the_service:
            self.end()
        elif not self._ending.is_set():
            connection.channel.close()
            self._on_left_alone()
            # Its last calls, such as a commit, are work too.
            last_calls = asyncio.gather(*connection.calls.values(), return_exceptions=True)
            last_calls.add_done_callback(lambda _: self._forget(connection))

    @property
    def is_in_background(self) -> bool:
        return self._listener is not None

    def _forget(self, connection: "Connection") -> None:
        self._connections.discard(connection)
        self._end_once_idle()

    async def _start(self, service: Service) -> None:
        try:
            await service.start()
        except Exception as error:
            service.events.emit(events.Alert("error", report_unexpected(self.home, error)))

    def _listen(self) -> socket.socket:
        if other := attach(self.home):
            other.close()
            raise MuxdeskError("Another muxdesk is already working in the background.")
        path, listener = self.home.service_socket, socket.socket(socket.AF_UNIX)
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.parent.chmod(0o700)
            path.unlink(missing_ok=True)
            with socket_address(path) as address:
                listener.bind(address)
            path.chmod(0o600)
            listener.listen()
        except OSError as error:
            listener.close()
            raise MuxdeskError(
                f"Work cannot go on in the background, as {path} cannot be made: "
                f"{error.strerror or error}. Leave the window open until it is done."
            ) from error

        def accept() -> None:
            channel = Channel.over(listener.accept()[0])
            channel.send(wire.InBackground(__version__, os.getpid()))
            self.add(channel)

        asyncio.get_running_loop().add_reader(listener, accept)
        return listener

    def _stop_listening(self) -> None:
        if self._listener is not None:
            with suppress(OSError):
                self.home.service_socket.unlink()
            asyncio.get_running_loop().remove_reader(self._listener)
            self._listener.close()
            self._listener = None

    def _on_event(self, event: events.Event) -> None:
        key: object
        match event:
            case events.ActivityChanged():
                key, goes_on = event.session_id, event.activity != "idle"
            case events.JobChanged():
                key = event.session_id, event.job.process_id
                goes_on = event.job.status == "running"
            case TerminalsChanged():
                key, goes_on = TerminalsChanged, bool(event.terminals)
            case _:
                return
        (self._under_way.add if goes_on else self._under_way.discard)(key)
        self._end_once_idle()

    def _end_once_idle(self) -> None:
        def end_if_alone() -> None:
            if not self._connections:
                self.end()

        if self._idle_timer is not None:
            self._idle_timer.cancel()
        if self.is_in_background and not self._under_way:
            self._idle_timer = asyncio.get_running_loop().call_later(IDLE_SECS, end_if_alone)


class Connection:
    def __init__(self, server: Server, channel: Channel) -> None:
        self._server, self.channel = server, channel
        self.calls: dict[int, asyncio.Task[None]] = {}
        # The client's answers, for each call that awaits a function of the client's.
        self._answers: dict[int, asyncio.Queue[object]] = {}
        self._has_left = False
        # Whoever merely knocks at a service in the background leaves it as it was.
        self.ends_the_service = not server.is_in_background
        self.hello: wire.Hello | None = None
        self._unsubscribe: Callable[[], None] = lambda: None
        self._loop = asyncio.get_running_loop()
        channel.start(partial(self._on_loop, self._on_message), self._on_hung_up)

    def _on_loop(self, function: Callable[..., object], *arguments: object) -> None:
        # The loop may have closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(function, *arguments)

    def _on_hung_up(self) -> None:
        if self.ends_the_service:
            self._server.on_ending()
        self._on_loop(self._leave)

    def _leave(self) -> None:
        self._unsubscribe()
        self._has_left = True
        # No answer will come.
        for call_id in self._answers:
            self.calls[call_id].cancel()
        self._server.let_go(self)

    def _on_message(self, message: object) -> None:
        match message:
            case wire.Hello() if self.hello is None:
                try:
                    self._unsubscribe = self._server.admit(self, message)
                    self.hello, self.ends_the_service = message, True
                except Exception as error:
                    self.channel.send(wire.Refused(str(self._explained(error))))
                    self.channel.close()
            case wire.Call() if self.hello is not None:
                task = self.calls[message.id] = asyncio.create_task(self._answer(message))
                task.add_done_callback(lambda _: self.calls.pop(message.id, None))
            case wire.Reply() if message.id in self._answers:
                self._answers[message.id].put_nowait(message.result)
            case wire.Cancel() if message.id in self.calls:
                self.calls[message.id].cancel()

    async def _answer(self, call: wire.Call) -> None:
        """The reply is sent in the step that ends the call, so no later event overtakes it."""
        try:
            self.channel.send(wire.Reply(call.id, await self._perform(call)))
        except asyncio.CancelledError:
            self.channel.send(wire.Reply(call.id, error=MuxdeskError("That was stopped.")))
            raise
        except Exception as error:
            self.channel.send(wire.Reply(call.id, error=self._explained(error)))
        finally:
            self._answers.pop(call.id, None)

    async def _perform(self, call: wire.Call) -> object:
        service, hello = self._server.service, self.hello
        assert service is not None and hello is not None
        if call.name == wire.KEEP_WORKING:
            self._server.keep_working(hello.abilities)
            self.ends_the_service = False
            return None
        if (method := find_call(service, call.name)) is None:
            raise MuxdeskError(f"The service has no call named {call.name!r}.")
        if "browser" in hello.abilities:
            page_opener.set(self._server.open_page)

        def report(*progress: object) -> None:
            self.channel.send(wire.Progress(call.id, progress))

        async def ask(*arguments: object) -> object:
            if self._has_left:
                raise asyncio.CancelledError
            report(*arguments)
            return await self._answers[call.id].get()

        def given(argument: object) -> object:
            if not isinstance(argument, wire.Reporter):
                return argument
            if argument.is_awaited:
                self._answers[call.id] = asyncio.Queue()
            return ask if argument.is_awaited else report

        named = {name: given(value) for name, value in call.named.items()}
        return await method(*map(given, call.arguments), **named)

    def _explained(self, error: Exception) -> MuxdeskError:
        if not isinstance(error, MuxdeskError):
            return MuxdeskError(report_unexpected(self._server.home, error))
        try:
            wire.encode(error)
        except TypeError:
            return MuxdeskError(str(error))
        return error
