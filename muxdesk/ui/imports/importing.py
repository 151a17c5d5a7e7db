"""Starts an import, shows how far it is, and says what came of it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.records import record
from muxdesk.conversation.events import Event, ImportAdvanced
from muxdesk.protocol.imports import FoundChat, ImportReport
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.chats import Chats
from muxdesk.ui.transfers import Transfer
from muxdesk.ui.widgets.dialogs import choose_files
from muxdesk.ui.widgets.toast import Toasts

_KINDS = "Chats and archives (*.json *.jsonl *.zst *.zip *.db);;All files (*)"


@record
class Importing:
    chats: Chats
    toasts: Toasts
    window: QWidget
    show_experiments: Callable[[], object]

    def start(self) -> None:
        def offer(programs: Sequence[str]) -> None:
            from muxdesk.ui.imports.picker import ChatPicker

            if programs:
                ChatPicker(bridge, self.window, self._add, self._choose_files).open()
            else:
                self._choose_files()

        bridge = self.chats.bridge
        bridge.run(bridge.service.imports.programs(), offer, owner=self.window)

    def _add(self, found: Sequence[FoundChat]) -> None:
        bridge = self.chats.bridge
        transfer = _Import(bridge, self.window, "chats")
        progress = partial(transfer.show_progress, f" of {len(found):,}")
        transfer.run("Importing", bridge.service.imports.add(found, progress), self._report)

    def _choose_files(self) -> None:
        def read(paths: list[str]) -> None:
            bridge = self.chats.bridge
            for path in paths:
                transfer = _Import(bridge, self.window, path)
                transfer.load(partial(bridge.service.imports.receive, Path(path)), self._report)

        choose_files(self.window, "Import chats", None, read, _KINDS)

    def _report(self, report: ImportReport) -> None:
        if report.session_ids:
            self.chats.open(report.session_ids[0])
            offer = ("See savings", self.show_experiments)
            self.toasts.show(" ".join(report.lines), action=offer if report.added else None)
        if problems := report.problems:
            more = f" {format_count(len(problems) - 1, 'other file')} failed too."
            self.toasts.show(problems[0] + more * (len(problems) > 1), "error")


class _Import(Transfer):
    def __init__(self, bridge: Bridge, window: QWidget, name: str) -> None:
        super().__init__(bridge, window, name)
        bridge.event.connect(self._on_event)

    def show_progress(self, of_all: str, chats: int, steps: int) -> None:
        self.say(f"Importing chats: {chats:,}{of_all} done, {format_count(steps, 'message')} read")

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ImportAdvanced) and event.name == str(self._path):
            self.show_progress("", event.chats, event.steps)
