"""The experiments that filter, on one log, side by side."""

from functools import partial

from PySide6.QtCore import Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.outputs import Filtered
from muxdesk.protocol.experiments import EXPERIMENTS, Quote
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.verdict import Reading, figures, headline
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Panel, column, row
from muxdesk.ui.widgets.savings import quoted
from muxdesk.ui.widgets.segmented import SegmentedControl


class Comparison(Panel):
    """The filter that really cut the log is shown as it was, and the others run now.

    One that asks a model costs money, so it waits for a click.
    """

    # The `Filtered` whose lines are to be marked, or None for a side that has not run.
    picked = Signal(object)
    closed = Signal()

    def __init__(self, bridge: Bridge, session_id: str, reading: Reading) -> None:
        self._bridge, record = bridge, reading.filtering
        self._log = session_id, record.log_id
        self._sides: dict[str, Filtered] = {}
        filters = [name for name, each in EXPERIMENTS.items() if each.method]
        filters.sort(key=lambda name: bool(EXPERIMENTS[name].model_key))
        self._titles = {name: EXPERIMENTS[name].title for name in filters}
        self._lines = {name: Label("", "small", wrap=True) for name in filters}
        self._overlap = Label("", "small", wrap=True)
        self._side = SegmentedControl("Marked lines", self._titles)
        paid = (name for name in filters if EXPERIMENTS[name].model_key)
        self._asks = {name: Button(f"Run {self._titles[name]}") for name in paid}
        close = IconButton("close", "Close the comparison", size=20)
        top = row(self._side, STRETCH, close)
        asks = row(*self._asks.values(), STRETCH)
        parts = column(
            top, *self._lines.values(), self._overlap, asks, spacing=Space.XS, margins=(10, Space.S)
        )
        super().__init__("card", parts)
        self.setAccessibleName("Comparison of the filters")
        for label in (*self._lines.values(), self._overlap):
            label.setMinimumWidth(1)
        self._overlap.hide()
        self._side.changed.connect(lambda side: self.picked.emit(self._sides.get(side)))
        close.clicked.connect(self.closed)
        for side, ask in self._asks.items():
            ask.hide()
            ask.clicked.connect(lambda _=False, side=side: self._run(side))
        for side in filters:
            if record.method == EXPERIMENTS[side].method:
                self._show(side, Filtered(reading.result.content, record))
            elif side in self._asks:
                work = bridge.service.experiments.quote_for_log(*self._log)
                offer = partial(self._offer, side)
                bridge.run(work, offer, partial(self._on_failed, side), owner=self)
            else:
                self._run(side)

    def _offer(self, side: str, quote: Quote) -> None:
        self._lines[side].setText(f"{self._titles[side]} has not read this log. {quoted(quote)}")
        self._asks[side].show()

    def _run(self, side: str) -> None:
        self._lines[side].setText(f"{self._titles[side]} is reading…")
        if side in self._asks:
            self._asks[side].hide()
        work = self._bridge.service.experiments.filter_log(*self._log, side)
        self._bridge.run(
            work, partial(self._show, side), partial(self._on_failed, side), owner=self
        )

    def _on_failed(self, side: str, error: MuxdeskError) -> None:
        self._lines[side].setText(f"{self._titles[side]} could not run. {error}")

    def _show(self, side: str, filtered: Filtered) -> None:
        record, title = filtered.record, self._titles[side]
        if side in self._asks and record.failure:
            self._on_failed(side, MuxdeskError(record.failure))
            self._asks[side].show()
            return
        self._sides[side] = filtered
        said = headline(record)
        said = said if said.startswith(title) else f"{title}: {said.lower()}"
        cost = figures(record) if side in self._asks else []
        self._lines[side].setText(" · ".join((said, format_bytes(record.sent_bytes), *cost)))
        self._side.set_value(side)
        self.picked.emit(filtered)
        if len(self._sides) > 1:
            self._overlap.say(self._overlap_in_words())

    def _overlap_in_words(self) -> str:
        kept = {side: _kept(self._sides[side]) for side in self._titles if side in self._sides}
        words = (
            f"{'Both' if len(kept) == 2 else 'All'} kept {len(set.intersection(*kept.values())):,}."
        )
        for side, lines in kept.items():
            alone = lines.difference(*(kept[other] for other in kept if other != side))
            words += f" Only {self._titles[side]}: {len(alone):,}."
        return words


def _kept(filtered: Filtered) -> set[int]:
    return {line for first, last in filtered.record.kept for line in range(first, last + 1)}
