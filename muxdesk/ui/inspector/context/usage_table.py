"""Tokens and cost, by who spent them."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QGridLayout, QWidget

from muxdesk.base.amounts import format_cost, format_tokens
from muxdesk.conversation.usage import Usage, UsageReport
from muxdesk.ui.inspector.context.figure import Figure
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row
from muxdesk.ui.widgets.savings import saved_by_model, saving

if TYPE_CHECKING:
    from muxdesk.protocol.experiments import Effect

_ROWS = ("Main", "System 1", "Compaction", "Total", "By sub-agents")
_COLUMNS = ("Input", "Cached", "Output", "Cost")


class UsageTable(QWidget):
    def __init__(self) -> None:
        super().__init__()
        grid = QGridLayout()
        grid.setHorizontalSpacing(Space.S)
        grid.setVerticalSpacing(6)
        for place, title in enumerate(_COLUMNS, 1):
            heading = Figure("", "caption")
            heading.setText(title)
            grid.addWidget(heading, 0, place)
            grid.setColumnStretch(place, 4 if title == "Cost" else 3)
        self._cells: list[list[Figure]] = []
        for line, name in zip((1, 2, 3, 5, 6), _ROWS, strict=True):
            is_total = name == "Total"
            grid.addWidget(label := Label(name, "strong" if is_total else "body"), line, 0)
            cells = [
                Figure(f"{name} {each.lower()}", "strong" if is_total else "muted")
                for each in _COLUMNS
            ]
            for place, cell in enumerate(cells, 1):
                grid.addWidget(cell, line, place)
            self._cells.append(cells)
            if name == _ROWS[-1]:
                self._subagent_row = (label, *cells)
        grid.addWidget(Divider(), 4, 0, 1, len(_COLUMNS) + 1)
        self._hits, self._saved = Figure("Cache hits"), Figure("Saved by experiments")
        self._saved.setToolTip(
            "Over all later requests, less their own cost. It is updated after each turn."
        )
        self._by_model = Label("", "small", wrap=True)
        self._unknown = Label("", "small", wrap=True)
        self.setLayout(
            column(
                grid,
                self._unknown,
                Space.S,
                row(ElidedLabel("Cache hits", "muted"), STRETCH, self._hits),
                row(ElidedLabel("Saved by experiments, net", "muted"), STRETCH, self._saved),
                self._by_model,
                spacing=6,
            )
        )

    def show_report(self, report: UsageReport, effect: "Effect") -> None:
        parts = (report.main, report.system1, report.compaction)
        for cell in self._subagent_row:
            cell.setVisible(bool(report.subagents.total_tokens))
        total = sum(parts, Usage())
        for cells, usage in zip(self._cells, (*parts, total, report.subagents), strict=True):
            counts = (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
            for cell, count in zip(cells, counts, strict=False):
                cell.setText(format_tokens(count) if usage.total_tokens else "–")
                cell.setToolTip(f"{count:,} tokens")
            cells[-1].setText(format_cost(usage.cost) if usage.total_tokens else "–")
        known = sum(usage.cost or 0 for usage in parts)
        at_least = f" The rest cost {format_cost(known)}." if known else ""
        self._unknown.setText(f"A model's price is not known.{at_least}")
        self._unknown.setVisible(total.cost is None)
        hits = total.cached_tokens / max(total.input_tokens, 1)
        self._hits.setText(f"{hits:.0%} of input" if total.input_tokens else "–")
        self._saved.setText(saving(effect) if effect.calls else "–")
        self._by_model.setText(saved_by_model(effect))
        self._by_model.setVisible(bool(effect.saved_tokens))
