"""The service as a client sees it, derived from `Service` without importing it.

`SERVICE.sessions.page(...)` is a coroutine that asks whoever runs it to make that call. `Client`
runs such coroutines itself, one step for each reply, so they keep their place among the events.
"""

import inspect
import itertools
import threading
from collections.abc import Callable, Container, Coroutine, Generator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from muxdesk import __version__
from muxdesk.base.browser import open_here
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event
from muxdesk.protocol import wire
from muxdesk.protocol.channel import Channel

if TYPE_CHECKING:
    from muxdesk.service.service import Service

    RemoteService = Service
else:
    RemoteService = object

T = TypeVar("T")
_WEB = ("http://", "https://")


class ServiceStoppedError(MuxdeskError):
    """The call may or may not have had its effect."""

    def __init__(self) -> None:
        super().__init__("muxdesk's service stopped before it could answer. Try again.")


class Request(NamedTuple):
    # The name of a call, or a function to run on a thread.
    target: str | Callable[[], object]
    arguments: tuple[Any, ...] = ()
    named: Mapping[str, Any] = {}
    # The machine that the caller has chosen, if it has.
    host: str | None = None

    def __await__(self) -> Generator["Request", Any, Any]:
        return (yield self)


class _Name:
    def __init__(self, name: str, host: str | None = None) -> None:
        self._name, self._host = name, host

    def __getattr__(self, name: str) -> "_Name":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Name(f"{self._name}.{name}".lstrip("."), self._host)

    async def __call__(self, /, *arguments: object, **named: object) -> Any:
        return await Request(self._name, arguments, named, self._host)


SERVICE = cast("RemoteService", _Name(""))


def service_on(host: str) -> RemoteService:
    """For calls whose arguments do not say which machine they are for."""
    return cast("RemoteService", _Name("", host))


async def in_thread(function: Callable[[], T]) -> T:
    """For the client's own slow work, such as reading a file that the user has attached."""
    return cast(T, await Request(function))


async def keep_working() -> None:
    """Have the service go on with its work after this client has left."""
    await Request(wire.KEEP_WORKING)


class _Task:
    def __init__(self, work: Coroutine[Any, Any, Any], ended: Callable[[Any], object]) -> None:
        self.work, self.ended = work, ended
        self.future: Future[Any] = Future()
        self.call_id, self.call = 0, ""
        self.report: Callable[..., Any] | None = None
        # Its present call, if another client makes that.
        self.elsewhere: Future[Any] | None = None


class Client:
    """Everything happens on one thread: that on which `post` runs what it is given, in order."""

    def __init__(
        self,
        post: Callable[[Callable[[], object]], object],
        on_event: Callable[[Event], object],
        abilities: tuple[wire.Ability, ...] = (),
    ) -> None:
        self._post, self._on_event, self._abilities = post, on_event, abilities
        self._channel: Channel | None = None
        self._ids = itertools.count(1)
        self._waiting: dict[int, _Task] = {}
        # Calls that no service has accepted yet. The next one gets them.
        self._unsent: dict[int, wire.Call] = {}
        self.is_connected = False
        # It may name another client for a call, and the work that makes the call there.
        self.detour: Callable[[Request], tuple[Client, Coroutine[Any, Any, Any]] | None] | None = (
            None
        )
        # Each message passes through it, on the reading thread.
        self.screen: Callable[[object], object] = lambda message: message
        self.open_page: Callable[[str], object] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def connect(
        self,
        channel: Channel,
        accepted: Callable[[], object],
        ended: Callable[[str | None], object],
    ) -> None:
        """`ended` is given the service's reason, if it refused."""
        refusal = None

        def on_message(message: object) -> None:
            nonlocal refusal
            match message:
                case wire.Hello():
                    self.is_connected = True
                    self._unsent.clear()
                    accepted()
                case wire.Refused():
                    refusal = message.reason
                case wire.Reply():
                    self._resume(message.id, message.result, message.error)
                case wire.Progress() if (task := self._waiting.get(message.id)) and task.report:
                    if inspect.iscoroutine(work := task.report(*message.arguments)):
                        self.run(work, partial(self._answer, message.id))
                case wire.PageRequested() if message.url.lower().startswith(_WEB):
                    (self.open_page or open_here)(message.url)
                case Event():
                    self._on_event(message)

        def on_ended() -> None:
            channel.close()
            lost = [each for each in self._waiting if each > 0 and each not in self._unsent]
            self._channel, self.is_connected = None, False
            ended(refusal)
            for call_id in lost:
                self._resume(call_id, None, ServiceStoppedError())

        self._channel = channel
        for message in (wire.Hello(__version__, self._abilities), *self._unsent.values()):
            channel.send(message)
        channel.start(
            lambda message: self._post(partial(on_message, self.screen(message))),
            partial(self._post, on_ended),
        )

    def run(
        self, work: Coroutine[Any, Any, T], ended: "Callable[[Future[T]], object]"
    ) -> "Future[T]":
        """The first call is sent at once. `ended` comes later, unless the future is cancelled."""
        task = _Task(work, ended)
        task.future.add_done_callback(lambda _: self._drop(task))
        self._step(task, None, None, self._post)
        return task.future

    def close(self) -> None:
        """Gives up on all work, without a word to the service, and hangs up."""
        channel, self._channel = self._channel, None
        for task in list(self._waiting.values()):
            task.elsewhere = None
            task.future.cancel()
        if channel is not None:
            channel.close()

    def give_up(self, error: MuxdeskError, calls: Container[str] | None = None) -> None:
        """Fails the calls under way that have these names, or all. A late reply is ignored."""
        for call_id, task in list(self._waiting.items()):
            if calls is None or task.call in calls:
                self._unsent.pop(call_id, None)
                self._resume(call_id, None, error)

    def _answer(self, call_id: int, outcome: "Future[Any]") -> None:
        """A function that the service awaits has ended. Its failure is that of the call."""
        if call_id not in self._waiting or self._channel is None:
            return
        if isinstance(error := outcome.exception(), Exception):
            self._channel.send(wire.Cancel(call_id))
            self._resume(call_id, None, error)
        else:
            self._channel.send(wire.Reply(call_id, outcome.result()))

    def _resume(self, call_id: int, result: object, error: Exception | None) -> None:
        if task := self._waiting.pop(call_id, None):
            self._step(task, result, error, lambda finish: finish())

    def _step(
        self,
        task: _Task,
        result: object,
        error: Exception | None,
        end: Callable[[Callable[[], object]], object],
    ) -> None:
        try:
            self._begin(task, task.work.throw(error) if error else task.work.send(result))
            return
        except StopIteration as stop:
            finish = partial(task.future.set_result, stop.value)
        except Exception as raised:
            finish = partial(task.future.set_exception, raised)

        def conclude() -> None:
            if not task.future.cancelled():
                finish()
                # Not as a callback of the future, which would swallow what it raises.
                task.ended(task.future)

        end(conclude)

    def _begin(self, task: _Task, request: Request) -> None:
        def for_the_wire(argument: Any) -> object:
            if not callable(argument):
                return argument
            task.report = argument
            return wire.Reporter(inspect.iscoroutinefunction(argument))

        def on_answered(call_id: int, outcome: "Future[Any]") -> None:
            error = cast(Exception | None, outcome.exception())
            self._resume(call_id, None if error else outcome.result(), error)

        if self.detour and (detour := self.detour(request)):
            task.call_id = -next(self._ids)
            task.elsewhere = detour[0].run(detour[1], partial(on_answered, task.call_id))
        elif isinstance(request.target, str):
            task.call_id, task.call = next(self._ids), request.target
            arguments = tuple(map(for_the_wire, request.arguments))
            named = {name: for_the_wire(value) for name, value in request.named.items()}
            call = wire.Call(task.call_id, request.target, arguments, named)
            if self._channel is None:
                # A value that cannot cross must fail its own call, and not the next connection.
                wire.encode(call)
            else:
                self._channel.send(call)
            if not self.is_connected:
                self._unsent[call.id] = call
        else:
            # Below zero, as the service knows nothing of it.
            task.call_id = -next(self._ids)
            work = partial(self._work_on_thread, task.call_id, request.target)
            threading.Thread(target=work, daemon=True).start()
        self._waiting[task.call_id] = task

    def _work_on_thread(self, call_id: int, function: Callable[[], object]) -> None:
        try:
            outcome = partial(self._resume, call_id, function(), None)
        except Exception as error:
            outcome = partial(self._resume, call_id, None, error)
        self._post(outcome)

    def _drop(self, task: _Task) -> None:
        self._unsent.pop(task.call_id, None)
        if task.elsewhere is not None:
            task.elsewhere.cancel()
        if self._waiting.pop(task.call_id, None) and task.call_id > 0 and self._channel:
            self._channel.send(wire.Cancel(task.call_id))
        # It cannot be closed from within itself.
        with suppress(ValueError):
            task.work.close()
