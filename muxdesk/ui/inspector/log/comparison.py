"""The local filter and System 1 on one log, side by side."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.outputs import Filtered
from muxdesk.protocol.experiments import Quote
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.verdict import Reading, figures, headline
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Panel, column, row
from muxdesk.ui.widgets.savings import quoted
from muxdesk.ui.widgets.segmented import SegmentedControl

_FILTERS = {"local_filter": "Local filter", "system1": "System 1"}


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
        self._ask = Button("Run System 1")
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
        self._ask.clicked.connect(lambda: self._run("system1"))
        close.clicked.connect(self.closed)
        if record.method == "system1":
            self._show("system1", Filtered(reading.result.content, record))
        else:
            work = bridge.service.experiments.quote_for_log(*self._log)
            bridge.run(work, self._offer, partial(self._on_failed, "system1"), owner=self)
        if record.method == "ranker":
            self._show("local_filter", Filtered(reading.result.content, record))
        else:
            self._run("local_filter")

    def _offer(self, quote: Quote) -> None:
        self._lines["system1"].setText(f"System 1 has not picked from it. {quoted(quote)}")
        self._asking.show()

    def _run(self, side: str) -> None:
        self._lines[side].setText(f"{_FILTERS[side]} is reading…")
        if side == "system1":
            self._asking.hide()
        work = self._bridge.service.experiments.filter_log(*self._log, side)
        self._bridge.run(
            work, partial(self._show, side), partial(self._on_failed, side), owner=self
        )

    def _on_failed(self, side: str, error: MuxdeskError) -> None:
        self._lines[side].setText(f"{_FILTERS[side]} could not run. {error}")

    def _show(self, side: str, filtered: Filtered) -> None:
        record = filtered.record
        if side == "system1" and record.failure:
            self._on_failed(side, MuxdeskError(record.failure))
            self._asking.show()
            return
        self._sides[side] = filtered
        said = headline(record)
        said = said if said.startswith(_FILTERS[side]) else f"{_FILTERS[side]}: {said.lower()}"
        cost = figures(record) if side == "system1" or not record.model else []
        self._lines[side].setText(" · ".join((said, *cost)))
        self._side.set_value(side)
        self.picked.emit(filtered)
        if len(self._sides) == len(_FILTERS):
            local, model = (_kept(self._sides[each]) for each in _FILTERS)
            self._overlap.setText(
                f"Both kept {len(local & model):,}. Only the local filter: {len(local - model):,}. "
                f"Only System 1: {len(model - local):,}."
            )
            self._overlap.show()


def _kept(filtered: Filtered) -> set[int]:
    return {line for first, last in filtered.record.kept for line in range(first, last + 1)}
