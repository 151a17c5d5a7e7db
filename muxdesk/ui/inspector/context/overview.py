"""The figures of the Context tab."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from muxdesk.base.amounts import format_tokens
from muxdesk.base.labels import format_path
from muxdesk.conversation.sessions import Activity
from muxdesk.conversation.usage import BYTES_PER_TOKEN
from muxdesk.protocol.context import ContextOverview, InstructionFile
from muxdesk.ui.inspector.context.meter import Meter
from muxdesk.ui.inspector.context.usage_table import UsageTable
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Divider, clear_layout, column, row
from muxdesk.ui.widgets.scrolled import Scrolled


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
        if isinstance(context, str):
            self._problem.setText(context)
        else:
            at = context.compacts_at
            self._meter.show_report(context, round(100 * at / context.window) if at else None)
        self._problem.setVisible(isinstance(context, str))
        self._meter.setVisible(not isinstance(context, str))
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
