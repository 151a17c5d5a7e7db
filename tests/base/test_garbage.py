import gc
import weakref

from muxdesk.base import garbage


class Knot:
    def __init__(self):
        self.itself = self


def test_survivors_of_a_slow_collection_are_skipped_until_a_sweep_frees_them(monkeypatch):
    monkeypatch.setattr(garbage, "_SLOW_SECS", -1)
    monkeypatch.setattr(garbage, "_SWEEP_EVERY_SECS", -1)
    collector = garbage.Collector()
    collector.start()
    try:
        knot = Knot()
        alive = weakref.ref(knot)
        gc.collect()
        del knot
        gc.collect()
        assert alive() is not None
        collector.sweep()
        assert alive() is None
    finally:
        gc.callbacks.pop()
        gc.unfreeze()
