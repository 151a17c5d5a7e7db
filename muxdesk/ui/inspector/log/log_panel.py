"""One log in its three forms: in full, folded to the kept lines, and as it was sent."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent

from muxdesk.conversation.omissions import pattern_of
from muxdesk.conversation.parts import Attachment
from muxdesk.protocol.logs import ErrorSearch
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.document import LogDocument
from muxdesk.ui.inspector.log.line_set import LineSet
from muxdesk.ui.inspector.log.sources import LogRows
from muxdesk.ui.inspector.log.text_panel import MenuEntry, TextPanel, text_document
from muxdesk.ui.inspector.log.visible_rows import Position
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.segmented import SegmentedControl

_MODES = {"full": "Full log", "kept": "Kept", "sent": "As sent"}
_NEAR_THE_TOP, _LEAD_LINES = 10, 4
_MODE_TIPS = {
    "full": "Every line. Those that the model saw are marked in the gutter.",
    "kept": "Only the lines that the model saw, with gaps that you can open.",
    "sent": "The exact text that the model got.",
}


class LogPanel(TextPanel):
    attach_requested = Signal(object)
    # With a MuxdeskError if the file cannot be read, or None if it is gone.
    lost = Signal(object)
    cut_short = Signal()

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge, "Log text")
        self._live: LogRows | None = None
        self._log_id = ""
        self._log = text_document("")
        self._sent: str | None = None
        self._start_at_kept = False
        self._modes = SegmentedControl("Log view", _MODES)
        next_error = IconButton("error", "Next error", shortcut="F8", size=26)
        self.toolbar.insertWidget(0, self._modes)
        self.toolbar.insertStretch(1, 1)
        self.toolbar.insertWidget(3, next_error)
        for mode, tip in _MODE_TIPS.items():
            self._modes.buttons[mode].setToolTip(tip)
        entries = self.menu_entries
        entries[0].insert(0, MenuEntry("Send to chat", "Ctrl+Return", self._send, self._shows_log))
        entries[0].append(MenuEntry("View file", "F4", self._open_file, self._names_a_file))
        entries.insert(
            2,
            [
                MenuEntry("Next error", "F8", lambda: self._step_error(1)),
                MenuEntry("Previous error", "Shift+F8", lambda: self._step_error(-1)),
                MenuEntry("Next kept lines", "F7", lambda: self._step_kept(1), self._has_kept),
                MenuEntry(
                    "Previous kept lines", "Shift+F7", lambda: self._step_kept(-1), self._has_kept
                ),
            ],
        )
        entries[-1].append(MenuEntry("Copy the log's path", "", self._copy_path, self._has_file))
        self._modes.changed.connect(self.show_mode)
        next_error.clicked.connect(lambda: self._step_error(1))
        self.footer.send_requested.connect(self._send)

    def open(self, log_id: str, *, has_file: bool) -> None:
        """Without a file, only the text that was sent is left."""
        live = LogRows(self._bridge, log_id, self) if has_file else None
        if self._live is not None:
            self._live.close()
        self._live, self._log_id, self._sent = live, log_id, None
        self._log = LogDocument(live) if live else text_document("")
        self.footer.is_live = False
        self._start_at_kept = True
        if live is not None:
            live.asking.connect(self.view.await_screen)
            live.arrived.connect(self._on_arrived)
            live.lost.connect(self.lost)
            live.cut_short.connect(self.cut_short)
            live.watch(self.isVisible())
        self.show_mode("full" if live else "sent")
        self._on_arrived()

    def catch_up(self) -> None:
        if self._live is not None:
            self._live.catch_up()

    def show_reading(self, kept: LineSet, sent: str | None, *, running: bool) -> None:
        changed, self._sent = sent != self._sent, sent
        self._log.kept = kept
        started = running and not self.footer.is_live
        self.footer.is_live = running
        if self._live is not None:
            self._live.is_running = running
        self._modes.buttons["full"].setEnabled(self._has_file())
        self._modes.buttons["kept"].setEnabled(self._has_file() and sent is not None)
        self._modes.buttons["sent"].setEnabled(sent is not None)
        if sent is None and self._has_file() and self._modes.value != "full":
            self.show_mode("full")
        elif changed and not self._shows_log():
            self.show_mode("sent")
        if started and self._shows_log() and not self.view.has_caret:
            self.view.follow(True)
        self.refresh()
        self._show_first_kept()

    def show_mode(self, mode: str) -> None:
        self._modes.set_value(mode)
        self.footer.shows_log = mode != "sent"
        self.file_name = f"{self._log_id}-sent.txt" if mode == "sent" else f"{self._log_id}.log"
        if mode == "sent":
            self.show_document(text_document(self._sent or ""), numbered=False)
            return
        self._log.fold(mode == "kept")
        if self.view.document is not self._log:
            self.show_document(self._log)
            return
        self.view.follow(self.view.following and self.footer.is_live)
        if self.view.has_caret:
            self.view.reveal_caret()

    def show_line(self, line: int) -> None:
        """Scroll there, and leave the focus and the gaps alone."""

        def scroll() -> bool:
            if (row := self._log.source.row_of_line(line)) is not None:
                self.view.scroll_to(Position(row))
            return row is not None

        if self._shows_log():
            self.view.when_loaded(scroll)

    def open_at(self, line: int) -> None:
        if self._has_file():
            self._start_at_kept = False
            self.show_mode("full")
            self.go_to_line(line)

    def step_through_kind(self, template: str) -> None:
        """Goes to the next line with this template, and leaves Find set to go on from there."""
        if not self._has_file():
            return
        if self._modes.value != "full":
            self.show_mode("full")
        self._start_at_kept = False
        if self.find_bar.look_for(pattern_of(template)):
            self.finder.seek(0, 1)
        else:
            self.step(1)

    def showEvent(self, event: QShowEvent) -> None:
        if self._live is not None:
            self._live.watch(True)

    def hideEvent(self, event: QHideEvent) -> None:
        if self._live is not None:
            self._live.watch(False)

    def _shows_log(self) -> bool:
        return self._modes.value != "sent"

    def _names_a_file(self) -> bool:
        return self.view.file_line_at_caret() is not None

    def _open_file(self) -> None:
        if place := self.view.file_line_at_caret():
            self.view.file_requested.emit(place)

    def _has_file(self) -> bool:
        return self._live is not None

    def _has_kept(self) -> bool:
        return self._shows_log() and bool(self._log.kept.ranges)

    def _on_arrived(self) -> None:
        self.footer.indexed_share = self._live.indexed_share if self._live else 1
        self.complete = self.footer.indexed_share == 1
        self.refresh()
        self._show_first_kept()

    def _show_first_kept(self) -> None:
        """A log opens at what the model saw, once that is known and indexed."""
        view, kept = self.view, self._log.kept.ranges
        if self.footer.is_live or view.has_caret or view.visible.top != Position(0):
            self._start_at_kept = False
        if self._start_at_kept and kept and kept[0][0] <= self._log.extent.lines:
            self._start_at_kept = False
            if kept[0][0] > _NEAR_THE_TOP:
                self.show_line(kept[0][0] - _LEAD_LINES)

    def _step_error(self, step: int) -> None:
        self.step(step, ErrorSearch(), "No line looks like an error")

    def _step_kept(self, step: int) -> None:
        view = self.view

        def go() -> bool:
            caret = self._log.source.row(view.selection.caret.row)
            if view.has_caret and caret is None:
                return False
            here = caret.line if caret and view.has_caret else 0
            starts = [first for first, _ in self._log.kept.ranges][::step]
            if starts:
                self.go_to_line(next((n for n in starts if (n - here) * step > 0), starts[0]))
            return True

        view.when_loaded(go)

    def _send(self) -> None:
        if self._live is not None:
            work = self._bridge.service.logs.attachment(self._live.subject, self.excerpt())
            self._bridge.run(work, self._on_attachment, self.warn)

    def _on_attachment(self, attachment: Attachment) -> None:
        self.attach_requested.emit(attachment)
        self.footer.show_status("Added to your message")

    def _copy_path(self) -> None:
        if self._live is not None and self._live.is_open:
            QGuiApplication.clipboard().setText(str(self._live.path))
            self.footer.show_status("Copied the path")
