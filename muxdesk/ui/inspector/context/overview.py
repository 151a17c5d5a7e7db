"""The figures of the Context tab."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QWidget

from muxdesk.base.amounts import format_cost, format_tokens
from muxdesk.base.labels import format_path
from muxdesk.conversation.sessions import Activity
from muxdesk.conversation.usage import BYTES_PER_TOKEN, Usage, UsageReport
from muxdesk.protocol.context import ContextOverview, InstructionFile
from muxdesk.ui.inspector.context.meter import Meter
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, Figure, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Divider, Scrolled, clear_layout, column, row
from muxdesk.ui.widgets.savings import saving, sent_instead

if TYPE_CHECKING:
    from muxdesk.protocol.experiments import Effect

_ROWS = ("Main", "System 1", "Compaction", "Web search", "Total", "By sub-agents")
_COLUMNS = ("Input", "Cached", "Output", "Cost")


class UsageTable(QWidget):
    """Tokens and cost, by who spent them."""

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
        self._rows: dict[str, tuple[QWidget, ...]] = {}
        for line, name in zip((1, 2, 3, 4, 6, 7), _ROWS, strict=True):
            is_total = name == "Total"
            grid.addWidget(label := Label(name, "strong" if is_total else "body"), line, 0)
            cells = [
                Figure(f"{name} {each.lower()}", "strong" if is_total else "muted")
                for each in _COLUMNS
            ]
            for place, cell in enumerate(cells, 1):
                grid.addWidget(cell, line, place)
            self._cells.append(cells)
            self._rows[name] = (label, *cells)
        grid.addWidget(Divider(), 5, 0, 1, len(_COLUMNS) + 1)
        self._hits, self._saved = Figure("Cache hits"), Figure("Saved by experiments")
        self._saved.setToolTip(
            "Saved on all later requests, minus what the experiments cost. Updated after each turn."
        )
        self._sizes = Label("", "small", wrap=True)
        self._imported = Label("", "small", wrap=True)
        self._unknown = Label("", "small", wrap=True)
        self.setLayout(
            column(
                grid,
                self._unknown,
                self._imported,
                Space.S,
                row(ElidedLabel("Cache hits", "muted"), STRETCH, self._hits),
                row(ElidedLabel("Saved by experiments, net", "muted"), STRETCH, self._saved),
                self._sizes,
                spacing=6,
            )
        )

    def show_report(self, report: UsageReport, effect: "Effect") -> None:
        parts = (report.main, report.system1, report.compaction, report.search)
        for name, usage in (("Web search", report.search), ("By sub-agents", report.subagents)):
            for widget in self._rows[name]:
                widget.setVisible(bool(usage.total_tokens or usage.cost))
        total = report.total
        for cells, usage in zip(self._cells, (*parts, total, report.subagents), strict=True):
            counts = (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
            for cell, count in zip(cells, counts, strict=False):
                cell.setText(format_tokens(count) if usage.total_tokens else "–")
                cell.setToolTip(f"{count:,} tokens")
            cells[-1].setText(format_cost(usage.cost) if usage.total_tokens or usage.cost else "–")
        known = sum(usage.cost or 0 for usage in parts)
        at_least = f" The rest cost {format_cost(known)}." if known else ""
        self._unknown.setText(f"A model's price is not known.{at_least}")
        self._unknown.setVisible(total.cost is None)
        program, past = report.imported or ("", Usage())
        cost = f", {format_cost(past.cost)}" if past.cost else ""
        used = f"In {program} it used {format_tokens(past.total_tokens)} tokens{cost}."
        self._imported.say(f"{used} No total includes that." if past.total_tokens else "")
        hits = total.cached_tokens / max(total.input_tokens, 1)
        self._hits.setText(f"{hits:.0%} of input" if total.input_tokens else "–")
        self._saved.setText(saving(effect) if effect.calls else "–")
        sizes = sent_instead(effect.bytes_before, effect.bytes_after)
        self._sizes.say(f"{sizes}." if effect.calls else "")


class Overview(Scrolled):
    compact_requested = Signal()
    request_wanted = Signal()

    def __init__(self) -> None:
        self._meter, self._usage = Meter(), UsageTable()
        self._problem = Label("", "warning", wrap=True)
        self._compact = Button("Compact", icon_name="compact")
        self._request = Button("What the model sees", icon_name="eye")
        self._files = column(spacing=6)
        self._shown_files: object = None
        self._actions = row(self._compact, self._request, STRETCH)
        sections = (
            *(
                Label("Next request", "caption"),
                self._meter,
                self._problem,
                Space.XS,
                self._actions,
            ),
            *(Space.S, Divider(), Space.S, Label("Usage in this chat", "caption"), self._usage),
            *(Space.S, Divider(), Space.S, Label("Instructions", "caption"), self._files),
        )
        super().__init__(column(*sections, STRETCH, margins=Space.L))
        self._compact.clicked.connect(self.compact_requested)
        self._request.clicked.connect(self.request_wanted)

    def show_snapshot(self, snapshot: ContextOverview) -> None:
        context = snapshot.context
        is_ours = "compaction" not in snapshot.lacks
        if not is_ours:
            size = (
                ""
                if isinstance(context, str)
                else f": {format_tokens(context.tokens)} of {format_tokens(context.window)} tokens"
            )
            text = f"The agent keeps its own context{size}. Compaction and shelving do not apply."
            self._problem.say(text, "muted")
        elif isinstance(context, str):
            self._problem.say(context, "warning")
        else:
            at = context.compacts_at
            self._meter.show_report(context, round(100 * at / context.window) if at else None)
            self._problem.say("")
        self._meter.setVisible(is_ours and not isinstance(context, str))
        self._compact.setVisible(is_ours)
        self._request.setVisible("requests" not in snapshot.lacks)
        self._usage.show_report(snapshot.usage, snapshot.effect)
        self.show_activity(snapshot.activity)
        instructions = (snapshot.instructions, snapshot.files)
        if instructions != self._shown_files:
            self._shown_files = instructions
            self._show_instructions(*instructions)

    def show_activity(self, activity: Activity) -> None:
        self._compact.setEnabled(activity == "idle")
        self._compact.set_text("Compacting…" if activity == "compacting" else "Compact")
        idle = "Replace the older messages with a summary. You can edit or undo it."
        self._compact.setToolTip(idle if activity == "idle" else "Available when this turn ends")

    def resizeEvent(self, event: QResizeEvent) -> None:
        needed = sum(each.sizeHint().width() for each in (self._compact, self._request))
        fits = needed + Space.S + 2 * Space.L <= self.viewport().width()
        ways = QBoxLayout.Direction
        self._actions.setDirection(ways.LeftToRight if fits else ways.TopToBottom)
        super().resizeEvent(event)

    def _show_instructions(self, own_text: str, files: tuple[InstructionFile, ...]) -> None:
        clear_layout(self._files)
        if own_text:
            self._files.addWidget(_instruction("settings", "Global instructions", own_text))
        for file in files:
            self._files.addWidget(_instruction("file-text", format_path(file.path), file.text))
            if file.problem:
                self._files.addWidget(Label(file.problem, "warning", wrap=True))
        if not own_text and not files:
            hint = "None. Put an AGENTS.md in the folder, or global instructions in Settings."
            self._files.addWidget(Label(hint, "small", wrap=True))


def _instruction(icon: str, name: str, text: str) -> QWidget:
    tokens = round(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)
    size = Label(f"~{format_tokens(tokens)} tokens" if text else "not loaded", "small")
    title = ElidedLabel(name, mode=Qt.TextElideMode.ElideLeft)
    line = QWidget()
    line.setLayout(row(IconLabel(icon, size=14), title, STRETCH, size, spacing=6))
    line.setToolTip(plain_tooltip(f"{name}\n\n{text[:600]}"))
    return line
