"""All tuning of Python's cycle collector, so that it stalls neither the window nor a Stop.

A full collection, on any thread, holds the interpreter while it visits every object: over 100 ms
once an SDK or a long history is loaded. Frozen objects are not visited, and are still freed when
their last reference goes. Only cycles among them stay, until `sweep`.
"""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SLOW_SECS = 0.012
_SWEEP_EVERY_SECS = 600
_FULL_COLLECTION = 2
_NEVER = 2**30


def pause_for_launch() -> None:
    """A launch makes no garbage worth the search. `Collector.start` ends the pause."""
    gc.disable()


@contextmanager
def importing_a_library() -> Iterator[None]:
    """No full collection runs meanwhile. Modules stay for good, so later ones skip them too."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*thresholds[:2], _NEVER)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)


class Collector:
    """Freezes the survivors of each slow collection, for as long as the window is open."""

    def __init__(self) -> None:
        self._began = 0.0
        self._swept = time.monotonic()

    def start(self) -> None:
        gc.freeze()
        gc.callbacks.append(self._on_collection)
        gc.enable()

    def sweep(self) -> None:
        """Free the cycles that were frozen. Call it when nobody would notice the pause."""
        if time.monotonic() - self._swept > _SWEEP_EVERY_SECS:
            self._swept = time.monotonic()
            gc.unfreeze()
            gc.collect()
            gc.freeze()

    def _on_collection(self, phase: str, details: dict[str, int]) -> None:
        if details["generation"] != _FULL_COLLECTION:
            return
        if phase == "start":
            self._began = time.thread_time()
        elif time.thread_time() - self._began > _SLOW_SECS:
            gc.freeze()
