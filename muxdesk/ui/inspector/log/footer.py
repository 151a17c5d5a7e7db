"""The line under a log: where the caret is, and what can be done with a selection."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.ui.inspector.log.view import LogView
from muxdesk.ui.shortcuts import with_own_keys
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.labels import ElidedLabel
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row

_HEIGHT = 38
_NOTE_MS = 3000


class Footer(QWidget):
    send_requested = Signal()
    copy_requested = Signal()

    def __init__(self, view: LogView) -> None:
        super().__init__()
        self._view = view
        self.shows_log = False
        self.is_live = False
        self.indexed_share = 1.0
        self._note = self._figures = ""
        self._note_timer = QTimer(self, singleShot=True, interval=_NOTE_MS)
        self._words = ElidedLabel("", "small")
        self._copy = IconButton("copy", "Copy", shortcut="Ctrl+C")
        self._send = Button("Send to chat", "primary", "attach")
        self._send.setToolTip(
            with_own_keys("Attach the selected lines to your next message  (Ctrl+Return)")
        )
        self._follow = Button("Follow", "ghost", "arrow-down")
        self._follow.setCheckable(True)
        self._follow.setToolTip("Keep the newest output in view  (End)")
        items = (self._words, STRETCH, self._follow, self._copy, self._send)
        line = row(*items, spacing=Space.XS, margins=(Space.M, 0, Space.S, 0))
        line.addStrut(current_theme().px(_HEIGHT))
        self.setLayout(column(Divider(), line, spacing=0))
        self._copy.clicked.connect(self.copy_requested)
        self._send.clicked.connect(self.send_requested)
        self._follow.clicked.connect(view.follow)
        self._note_timer.timeout.connect(lambda: self.show_status(""))
        view.changed.connect(self.refresh)
        self.refresh()

    def show_status(self, note: str) -> None:
        """A note replaces the figures for a moment; one that ends in … until the next."""
        self._note = note
        self._note_timer.stop()
        if note and not note.endswith("…"):
            self._note_timer.start()
        self.refresh()

    def refresh(self) -> None:
        selected = not self._view.selection.is_empty
        self._figures = self._describe()
        self._words.setText(self._note or self._figures)
        self._copy.setVisible(selected)
        self._send.setVisible(selected and self.shows_log)
        self._follow.setVisible(self.is_live and self.shows_log and not selected)
        self._follow.setChecked(self._view.following)
        self._follow.set_text("Following" if self._view.following else "Follow")

    def _describe(self) -> str:
        view, document = self._view, self._view.document
        extent, selection = document.extent, view.selection
        if not document.source.is_open:
            return ""
        if not extent.rows:
            return "No output yet" if self.is_live else "No output"
        lines = format_count(extent.lines, "line")
        if view.has_caret:
            rows = (selection.start.row, selection.last_row)
            start, end = (document.source.row(min(each, extent.rows - 1)) for each in rows)
            if not start or not end:
                return self._figures
            first, last = start.line, end.line
            if not selection.is_empty:
                return f"Line {first:,}" if first == last else f"Lines {first:,}–{last:,}"
            lines = f"Line {first:,} of {extent.lines:,}"
        if self.indexed_share < 0.9:
            return f"{lines} · reading, {self.indexed_share:.0%}"
        return f"{lines} · {format_bytes(extent.size)}"
