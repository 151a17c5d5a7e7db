"""Who chose the lines that the model saw, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from muxdesk.base.amounts import format_cost, format_count
from muxdesk.base.secrets.masks import describe_masks
from muxdesk.conversation.model_names import model_name
from muxdesk.conversation.omissions import Omission, omissions_in
from muxdesk.conversation.outputs import Filtering, FilterMethod
from muxdesk.conversation.parts import ToolResult
from muxdesk.protocol.experiments import EXPERIMENTS, bytes_without_filter
from muxdesk.protocol.settings.tables import OutputSettings
from muxdesk.protocol.tool_displays import display_for
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.line_set import LineSet
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Chip, IconButton
from muxdesk.ui.widgets.dropdown import LEVEL_LABELS
from muxdesk.ui.widgets.formatting import format_bytes, format_duration
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import Panel, clear_layout, column, row
from muxdesk.ui.widgets.savings import sent_instead

_CHOOSERS: dict[FilterMethod, str] = {
    "whole": "Sent",
    "asked": "Sent",
    "system1": "System 1 kept",
    "ranker": "Local filter kept",
    "head_tail": "Head and tail:",
}
_MAX_FAILURE_CHARS = 400
_FIRST_KINDS = 3


class Reading(NamedTuple):
    """One time that the model was shown some of a log."""

    result: ToolResult
    filtering: Filtering


def readings_of(results: Sequence[ToolResult], log_id: str) -> list[Reading]:
    return [
        Reading(result, output)
        for result in results
        for output in result.outputs
        if output.log_id == log_id
    ]


def seen_lines(readings: Sequence[Reading]) -> LineSet:
    return LineSet(lines for reading in readings for lines in reading.filtering.kept)


def headline(record: Filtering) -> str:
    total = format_count(record.total_lines, "line")
    if not record.total_lines:
        return "No output to send"
    if record.method in ("whole", "asked") and record.kept_lines >= record.total_lines:
        return f"Sent whole: {total}"
    return f"{_CHOOSERS[record.method]} {record.kept_lines:,} of {total}"


def figures(record: Filtering) -> list[str]:
    found = []
    if record.model:
        found.append(model_name(record.model))
    if record.thinking:
        found.append(f"reasoning {LEVEL_LABELS[record.thinking].lower()}")
    if record.model:
        found.append(format_duration(record.seconds))
    if record.usage:
        cost = record.usage.cost
        found.append("cost unknown" if cost is None else format_cost(cost))
    return found


def _sizes(record: Filtering, limits: OutputSettings) -> str:
    """The same two sizes that the experiment's evidence counts."""
    if not any(each.claims(record) for each in EXPERIMENTS.values()):
        is_cut = record.sent_bytes < record.original_bytes
        sent, whole = format_bytes(record.sent_bytes), format_bytes(record.original_bytes)
        return f"Sent {sent} of {whole}." if is_cut else ""
    before = bytes_without_filter(record, limits)
    limit = ", the limit without a filter" if before < record.original_bytes else ""
    return (
        f"{sent_instead(before, record.sent_bytes)}{limit}." if before != record.sent_bytes else ""
    )


class Verdict(Panel):
    # 1 for the next reading and -1 for the previous.
    stepped = Signal(int)
    comparison_requested = Signal()
    # The template of a kind of omitted line.
    kind_chosen = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        self._icon = IconLabel("filter", "accent_text", 14)
        self._headline = ElidedLabel("", "strong")
        self._details = Label("", "small", wrap=True, selectable=True)
        self._failure = Label("", "warning", wrap=True, selectable=True)
        self._place = ElidedLabel("", "small")
        self._earlier = IconButton("chevron-left", "Earlier read", size=20)
        self._later = IconButton("chevron-right", "Later read", size=20)
        self._stepper = QWidget()
        self._stepper.setLayout(row(self._place, None, self._earlier, self._later, spacing=0))
        for label in (self._details, self._failure):
            label.setMinimumWidth(1)
        self._compare = IconButton("flask", "Compare the filters on this log", size=20)
        top = row(self._icon, self._headline, None, self._compare, spacing=6)
        self._omitted = OmittedKinds()
        parts = (top, self._details, self._failure, self._omitted, self._stepper)
        super().__init__("card", column(*parts, spacing=2, margins=(10, Space.S)))
        self.setAccessibleName("What the model saw")
        self._headline.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self._compare.clicked.connect(self.comparison_requested)
        self._omitted.chosen.connect(self.kind_chosen)
        self._earlier.clicked.connect(lambda: self.stepped.emit(-1))
        self._later.clicked.connect(lambda: self.stepped.emit(1))
        self._shown: tuple[Sequence[Reading], int] | None = None
        self._settings = LiveSettings(bridge, self)
        self._settings.changed.connect(lambda: self._shown and self.show_reading(*self._shown))
        self._settings.load()

    def show_unread(self, running: bool) -> None:
        self._shown = None
        self._icon.set_icon("clock" if running else "eye")
        self._headline.setText("Not sent to the model yet" if running else "Not sent to the model")
        self._details.setText("The lines that it reads will be marked here.")
        self._details.setVisible(running)
        self._failure.hide()
        self._omitted.hide()
        self._stepper.hide()
        self._compare.hide()

    def show_reading(self, readings: Sequence[Reading], index: int) -> None:
        self._shown = readings, index
        result, record = readings[index]
        filtered = record.method in ("system1", "ranker", "head_tail")
        self._icon.set_icon(
            "warning" if record.failure else "filter" if filtered else "eye",
            "warning" if record.failure else "accent_text",
        )
        self._headline.setText(headline(record))
        is_whole_log = result.log_id == record.log_id and result.status != "background"
        self._compare.setVisible(is_whole_log and (filtered or bool(record.model)))
        # No figure is broken over two lines.
        numbers = " · ".join(each.replace(" ", "\u00a0") for each in figures(record))
        reason = (
            ""
            if record.method == "system1" and not record.kind
            else record.reason.rstrip(".") + "."
        )
        sizes = _sizes(record, self._settings.current.output)
        titles = ", ".join(describe_masks(result.content))
        masked = titles and f"Masked for the model: {titles}. This log shows everything."
        self._details.setText("\n".join(filter(None, (reason, sizes, numbers, masked))))
        self._details.show()
        self._failure.say((record.failure or "")[:_MAX_FAILURE_CHARS])
        self._omitted.show_omissions(omissions_in(result.content, record.log_id))
        last = record.first_line + record.total_lines - 1
        lines = f" · lines {record.first_line:,}–{last:,}" if record.total_lines else ""
        self._place.setText(
            f"Read {index + 1} of {len(readings)} · {display_for(result.name).label}{lines}"
        )
        self._earlier.setEnabled(index > 0)
        self._later.setEnabled(index < len(readings) - 1)
        self._stepper.setVisible(len(readings) > 1)


class OmittedKinds(QWidget):
    """The kinds of line that the model did not get, as it was told them."""

    # The template of the kind that was clicked.
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._omissions: Sequence[Omission] = ()
        self._rows = column(spacing=0)
        self.setLayout(self._rows)
        self.setAccessibleName("Omitted lines by kind")
        self.hide()

    def show_omissions(self, omissions: Sequence[Omission]) -> None:
        if omissions != self._omissions:
            self._omissions = omissions
            self._fill(is_folded=len(omissions) > _FIRST_KINDS + 1)
        self.setVisible(bool(omissions))

    def _fill(self, is_folded: bool) -> None:
        clear_layout(self._rows)
        for each in self._omissions[: _FIRST_KINDS if is_folded else None]:
            if each.template:
                chip = self._add(f"{each.count:,} more like {each.template}", "search")
                chip.setToolTip(plain_tooltip(f"{each.template}\n\nClick to step through them."))
                chip.clicked.connect(lambda _=False, kind=each.template: self.chosen.emit(kind))
            else:
                self._add(f"{each.count:,} more {each.remainder}", "more").setEnabled(False)
        if len(self._omissions) > _FIRST_KINDS + 1:
            words = "Show all that was omitted" if is_folded else "Show less"
            fold = self._add(words, "chevron-right" if is_folded else "chevron-down")
            fold.clicked.connect(lambda: self._fill(not is_folded))

    def _add(self, words: str, icon: str) -> Chip:
        chip = Chip(words, icon)
        chip.show_text(words)
        chip.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        chip.setFixedHeight(chip.sizeHint().height() * 4 // 5)
        self._rows.addWidget(chip)
        return chip
