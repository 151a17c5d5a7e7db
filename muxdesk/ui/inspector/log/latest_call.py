"""A call to the service of which only the newest matters."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from PySide6.QtCore import QObject

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.bridge import Bridge

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


class LatestCall:
    """A new call cancels the last, whose answer is dropped even if it is already on its way."""

    def __init__(
        self, bridge: Bridge, owner: QObject, failed: Callable[[MuxdeskError], object]
    ) -> None:
        self._bridge, self._owner, self._failed = bridge, owner, failed
        self._call: Future[None] | None = None

    @property
    def busy(self) -> bool:
        return self._call is not None

    def start(self, work: Coroutine[Any, Any, T], then: Callable[[T], object]) -> None:
        def finish(callback: Callable[[Any], object], outcome: object) -> None:
            if self._call is call:
                self._call = None
                callback(outcome)

        self.cancel()
        call = self._call = self._bridge.run(
            work, partial(finish, then), partial(finish, self._failed), owner=self._owner
        )

    def cancel(self) -> None:
        if self._call is not None:
            self._call.cancel()
            self._call = None
