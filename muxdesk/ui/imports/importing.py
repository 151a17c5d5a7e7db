"""Starts an import, shows how far it is, and says what came of it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.records import record
from muxdesk.protocol.imports import FoundChat, ImportReport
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
        transfer = Transfer(bridge, self.window, "chats")
        progress = partial(_show_progress, transfer, f" of {len(found):,}")
        transfer.run("Importing", bridge.service.imports.add(found, progress), self._report)

    def _choose_files(self) -> None:
        def read(paths: list[str]) -> None:
            bridge = self.chats.bridge
            for path in paths:
                transfer = Transfer(bridge, self.window, path)
                progress = partial(_show_progress, transfer, "")
                receive = partial(bridge.service.imports.receive, Path(path), progress)
                transfer.load(receive, self._report)

        choose_files(self.window, "Import chats", None, read, _KINDS)

    def _report(self, report: ImportReport) -> None:
        if report.session_ids:
            self.chats.open(report.session_ids[0])
            offer = ("See what muxdesk would save", self.show_experiments)
            self.toasts.show(" ".join(report.lines), action=offer if report.added else None)
        if problems := report.problems:
            more = f" {format_count(len(problems) - 1, 'other file')} failed too."
            self.toasts.show(problems[0] + more * (len(problems) > 1), "error")


def _show_progress(transfer: Transfer, of_all: str, chats: int, steps: int) -> None:
    transfer.say(f"Importing chats: {chats:,}{of_all} done, {format_count(steps, 'message')} read")
