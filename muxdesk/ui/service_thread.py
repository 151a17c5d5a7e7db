"""The thread that the service lives on, with a standard asyncio loop as under the CLI.

It is the first to import asyncio and the service, which keeps both off the UI thread.
"""

import threading
from collections.abc import Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from muxdesk.base.home import Home
from muxdesk.conversation.events import Event
from muxdesk.ui.desktop.import_hook import remove_import_hook

if TYPE_CHECKING:
    from concurrent.futures import Future

    from muxdesk.service.service import Service

T = TypeVar("T")
_LAST_CALLS_SECS = 0.25
_STOP_SECS = 15


class ServiceThread:
    def __init__(self, home: Home, listener: Callable[[Event], None]) -> None:
        remove_import_hook()
        self._home, self._listener = home, listener
        self._thread = threading.Thread(target=self._run, name="service", daemon=True)
        self._ready = threading.Event()
        self._on_ready: Callable[[], object] = lambda: None
        self._outcome: Service | Exception | None = None
        self._last_calls: Collection[Future[None]] | None = None

    def start(self, on_ready: Callable[[], object]) -> None:
        """`on_ready` runs on either thread, also when the service has failed to start."""
        if self._thread.ident is None:
            self._on_ready = on_ready
            self._thread.start()
        else:
            self._ready.wait()
            on_ready()

    def service(self) -> "Service":
        if self._thread.ident is None:
            self._thread.start()
        self._ready.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        assert self._outcome is not None
        return self._outcome

    def submit(self, work: Coroutine[Any, Any, T], *inner: Coroutine[Any, Any, Any]) -> "Future[T]":
        """After `stop`, the work and the `inner` coroutines that it would await are dropped."""
        import asyncio
        from concurrent.futures import Future

        if self._last_calls is None:
            self.service()
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        for each in (work, *inner):
            each.close()
        dropped: Future[T] = Future()
        dropped.cancel()
        return dropped

    def stop(self, last_calls: "Collection[Future[None]]") -> None:
        self._last_calls = last_calls
        if self._thread.is_alive():
            self._ready.wait()
            if not isinstance(self._outcome, Exception):
                self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(_STOP_SECS)

    def _run(self) -> None:
        import asyncio

        asyncio.run(self._serve())

    async def _serve(self) -> None:
        import asyncio

        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        try:
            from muxdesk.service.service import Service

            self._outcome = service = Service(self._home)
            service.core.answers_questions = True
            service.events.subscribe(self._listener)
        except Exception as error:
            self._outcome = error
            return
        finally:
            self._ready.set()
            self._on_ready()
        await self._stopping.wait()
        if calls := [asyncio.wrap_future(call) for call in self._last_calls or ()]:
            await asyncio.wait(calls, timeout=_LAST_CALLS_SECS)
        await service.close()
