"""The Usage page: cost and tokens by day, project, model and purpose, and the cache's misses."""

import math
from collections.abc import Callable, Sequence
from datetime import date, timedelta

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count, format_tokens
from muxdesk.base.labels import format_path
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.usage import MISS_REASONS, PURPOSES
from muxdesk.protocol.routing import THIS_COMPUTER
from muxdesk.protocol.spending import SpendingReport, Spent, cost_label
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Note, Page, Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.widgets.charts import BarChart, ColumnChart, Datum, figures
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.segmented import SegmentedControl

_PERIODS = {"7": "7 days", "30": "30 days", "90": "90 days", "0": "All time"}
_MOST_COLUMNS = 100
_MOST_BARS = 8


class UsagePage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._bridge = live.bridge
        self._report: SpendingReport | None = None
        self._period = SegmentedControl("Period", _PERIODS)
        self._period.set_value("30")
        self._measure = SegmentedControl("Measure", {"cost": "Cost", "tokens": "Tokens"})
        self._machine = Dropdown("Machine", icon_name="server")
        self._is_measure_chosen = False
        self._uncounted = 0
        self._note = Note()
        self._totals = {
            name: Label("", "title") for name in ("Cost", "Tokens", "Requests", "Cache hits")
        }
        self._days = ColumnChart("By day")
        self._bars = {
            name: BarChart(name)
            for name in ("By project", "By model", "By purpose", "Cache misses")
        }
        self._sections = {name: Section(name, chart) for name, chart in self._bars.items()}
        self._overview = Section("", figures(self._totals), self._days)
        top = QWidget()
        top.setLayout(
            column(
                row(self._machine, STRETCH),
                row(self._period, STRETCH, self._measure),
                self._note,
                self._overview,
            )
        )
        super().__init__(
            "Usage",
            "What your chats have used, at list prices. Deleting a chat does not change it.",
            top,
            *self._sections.values(),
            *DeclaredRows(live, "usage").sections(),
        )
        for section in (self._overview, *self._sections.values()):
            section.hide()
        self._period.changed.connect(self._load)
        self._machine.changed.connect(self._load)
        self._measure.changed.connect(self._on_measure_chosen)

    def showEvent(self, event: QShowEvent) -> None:
        hosts = self._bridge.online_hosts
        options = [
            Option(each, f"Chats on {each or 'this computer'}") for each in (THIS_COMPUTER, *hosts)
        ]
        self._machine.set_options(options)
        self._machine.set_value(
            self._machine.value if self._machine.value in hosts else THIS_COMPUTER
        )
        self._machine.setVisible(bool(self._bridge.hosts))
        self._load()
        self._bridge.run(self._bridge.service.usage.count_older_chats(0), self._on_counted)

    def _load(self) -> None:
        def show(report: SpendingReport) -> None:
            if host == self._machine.value:
                self._show(report)

        days, host = int(self._period.value) or None, self._machine.value
        self._bridge.run(self._bridge.on(host).usage.report(days), show, owner=self)

    def _on_counted(self, left: int) -> None:
        was_counting, self._uncounted = self._uncounted, left
        if left or was_counting:
            self._load()
        if left and self.isVisible():
            self._bridge.run(self._bridge.service.usage.count_older_chats(), self._on_counted)

    def _on_measure_chosen(self) -> None:
        self._is_measure_chosen = True
        if self._report is not None:
            self._show(self._report)

    def _show(self, report: SpendingReport) -> None:
        self._report, total = report, report.total
        if not self._is_measure_chosen:
            self._measure.set_value("tokens" if total.requests and not total.cost else "cost")
        self._note.say(self._remark(total))
        self._overview.setVisible(bool(total.requests))
        self._totals["Cost"].setText(cost_label(total))
        self._totals["Tokens"].setText(format_tokens(total.total_tokens))
        self._totals["Requests"].setText(format_count(total.requests))
        self._totals["Cache hits"].setText(
            f"{total.cached_tokens / max(total.input_tokens, 1):.0%}"
        )
        self._days.show_data([self._datum(each.name, each) for each in _columns(report)])
        misses = [
            Spent(
                each.reason,
                each.requests,
                each.tokens,
                cost=each.cost,
                unpriced_tokens=each.unpriced_tokens,
            )
            for each in report.cache_misses
        ]
        self._rank(
            "By project", report.by_project, lambda name: format_path(name) if name else "No folder"
        )
        self._rank("By model", report.by_model, model_name, with_ids=True)
        self._rank("By purpose", report.by_purpose, PURPOSES.__getitem__)
        self._rank("Cache misses", misses, lambda reason: MISS_REASONS[reason].capitalize())

    def _remark(self, total: Spent) -> str:
        if self._uncounted:
            return f"Still counting {format_count(self._uncounted, 'older chat')}…"
        if not total.requests:
            return "No model has been used in this time."
        if not total.unpriced_tokens:
            return ""
        unpriced = format_tokens(total.unpriced_tokens)
        return f"The price of {unpriced} tokens is unknown, so the costs leave them out."

    def _rank(
        self,
        title: str,
        spent: Sequence[Spent],
        label: Callable[[str], str],
        *,
        with_ids: bool = False,
    ) -> None:
        ranked = sorted(spent, key=lambda each: self._datum("", each).value, reverse=True)
        shown = len(ranked) if len(ranked) <= _MOST_BARS else _MOST_BARS - 1
        data = [
            self._datum(label(each.name), each, f"  ·  {each.name}" * with_ids)
            for each in ranked[:shown]
        ]
        if rest := ranked[shown:]:
            data.append(self._datum(f"{len(rest):,} others", Spent.sum_of("", rest)))
        self._bars[title].show_data(data)
        self._sections[title].setVisible(bool(data))

    def _datum(self, label: str, spent: Spent, more: str = "") -> Datum:
        tokens, requests = (
            format_tokens(spent.total_tokens),
            format_count(spent.requests, "request") + more,
        )
        if self._measure.value == "cost":
            return Datum(label, spent.cost, cost_label(spent), f"{tokens} tokens  ·  {requests}")
        return Datum(
            label, spent.total_tokens, f"{tokens} tokens", f"{cost_label(spent)}  ·  {requests}"
        )


def _columns(report: SpendingReport) -> list[Spent]:
    """One for each day of the period, or for each few days of a long one."""
    if not report.by_day:
        return []
    first = date.fromisoformat(report.since or report.by_day[0].name)
    last = max(date.today(), date.fromisoformat(report.by_day[-1].name))
    days = (last - first).days + 1
    step = math.ceil(days / _MOST_COLUMNS)
    groups: list[list[Spent]] = [[] for _ in range(0, days, step)]
    for day in report.by_day:
        groups[(date.fromisoformat(day.name) - first).days // step].append(day)

    def name(index: int) -> str:
        start = first + timedelta(index * step)
        ends = dict.fromkeys((start, min(last, start + timedelta(step - 1))))
        year = "" if first.year == last.year else " %Y"
        return " – ".join(f"{day.day} {day:%b{year}}" for day in ends)

    return [Spent.sum_of(name(index), group) for index, group in enumerate(groups)]
