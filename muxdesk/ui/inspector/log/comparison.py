"""The experiments that filter, on one log, side by side."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.outputs import Filtered
from muxdesk.protocol.experiments import EXPERIMENTS, Quote
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.verdict import Reading, figures, headline
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Panel, column, row
from muxdesk.ui.widgets.savings import quoted
from muxdesk.ui.widgets.segmented import SegmentedControl

# One runs on this computer, at once. The other asks a model, so it waits for a click.
_FREE, _PAID = sorted(
    (name for name, each in EXPERIMENTS.items() if each.method),
    key=lambda name: bool(EXPERIMENTS[name].model_key),
)
_FILTERS = {name: EXPERIMENTS[name].title for name in (_FREE, _PAID)}


class Comparison(Panel):
    """The side that really cut the log is shown as it was. The other is run now."""

    # The `Filtered` whose lines are to be marked, or None for a side that has not run.
    picked = Signal(object)
    closed = Signal()

    def __init__(self, bridge: Bridge, session_id: str, reading: Reading) -> None:
        self._bridge, record = bridge, reading.filtering
        self._log = session_id, record.log_id
        self._sides: dict[str, Filtered] = {}
        self._lines = {name: Label("", "small", wrap=True) for name in _FILTERS}
        self._overlap = Label("", "small", wrap=True)
        self._side = SegmentedControl("Marked lines", _FILTERS)
        self._ask = Button(f"Run {_FILTERS[_PAID]}")
        close = IconButton("close", "Close the comparison", size=20)
        self._asking = QWidget()
        self._asking.setLayout(row(self._ask, STRETCH))
        top = row(self._side, STRETCH, close)
        parts = (*self._lines.values(), self._overlap, self._asking)
        super().__init__("card", column(top, *parts, spacing=Space.XS, margins=(10, Space.S)))
        self.setAccessibleName("Comparison of the filters")
        for label in (*self._lines.values(), self._overlap):
            label.setMinimumWidth(1)
        self._overlap.hide()
        self._asking.hide()
        self._side.changed.connect(lambda side: self.picked.emit(self._sides.get(side)))
        self._ask.clicked.connect(lambda: self._run(_PAID))
        close.clicked.connect(self.closed)
        for side in (_PAID, _FREE):
            if record.method == EXPERIMENTS[side].method:
                self._show(side, Filtered(reading.result.content, record))
            elif side == _PAID:
                work = bridge.service.experiments.quote_for_log(*self._log)
                bridge.run(work, self._offer, partial(self._on_failed, side), owner=self)
            else:
                self._run(side)

    def _offer(self, quote: Quote) -> None:
        self._lines[_PAID].setText(f"{_FILTERS[_PAID]} has not picked from it. {quoted(quote)}")
        self._asking.show()

    def _run(self, side: str) -> None:
        self._lines[side].setText(f"{_FILTERS[side]} is reading…")
        if side == _PAID:
            self._asking.hide()
        work = self._bridge.service.experiments.filter_log(*self._log, side)
        self._bridge.run(
            work, partial(self._show, side), partial(self._on_failed, side), owner=self
        )

    def _on_failed(self, side: str, error: MuxdeskError) -> None:
        self._lines[side].setText(f"{_FILTERS[side]} could not run. {error}")

    def _show(self, side: str, filtered: Filtered) -> None:
        record = filtered.record
        if side == _PAID and record.failure:
            self._on_failed(side, MuxdeskError(record.failure))
            self._asking.show()
            return
        self._sides[side] = filtered
        said = headline(record)
        said = said if said.startswith(_FILTERS[side]) else f"{_FILTERS[side]}: {said.lower()}"
        cost = figures(record) if side == _PAID or not record.model else []
        self._lines[side].setText(" · ".join((said, *cost)))
        self._side.set_value(side)
        self.picked.emit(filtered)
        if len(self._sides) == len(_FILTERS):
            local, model = (_kept(self._sides[each]) for each in _FILTERS)
            self._overlap.setText(
                f"Both kept {len(local & model):,}. "
                f"Only the {_FILTERS[_FREE].lower()}: {len(local - model):,}. "
                f"Only {_FILTERS[_PAID]}: {len(model - local):,}."
            )
            self._overlap.show()


def _kept(filtered: Filtered) -> set[int]:
    return {line for first, last in filtered.record.kept for line in range(first, last + 1)}
