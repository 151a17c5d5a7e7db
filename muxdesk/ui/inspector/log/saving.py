"""Saving a log, or a text, where the user says."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import replacing
from muxdesk.logs.reader import LogReader
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.worker import Pause, Worker
from muxdesk.ui.widgets.dialogs import choose_destination
from muxdesk.ui.widgets.formatting import format_path

_CHUNK_BYTES = 1024 * 1024


def ask_and_save(parent: QWidget, bridge: Bridge, reader: LogReader, name: str) -> None:
    choose_destination(parent, "Save as", name, partial(_start, parent, bridge, reader))


def _start(parent: QWidget, bridge: Bridge, reader: LogReader, chosen: str) -> None:
    worker = Worker(parent)

    def report(text: str, *, failed: bool) -> None:
        bridge.alert(text, "error" if failed else "info")
        worker.deleteLater()

    worker.failed.connect(lambda problem: report(problem, failed=True))
    worker.start(
        lambda pause: _save(reader, Path(chosen), pause),
        lambda _: report(f"Saved {format_path(chosen)}", failed=False),
    )


def _save(reader: LogReader, path: Path, pause: Pause) -> None:
    """Every byte as it was written. A failure leaves any file that was there as it was."""
    try:
        with replacing(path) as file:
            for offset in range(0, reader.current_size(), _CHUNK_BYTES):
                file.write(reader.read_at(offset, _CHUNK_BYTES))
                pause()
    except OSError as error:
        raise MuxdeskError(f"Cannot save {path}: {error.strerror}. Try another folder.") from error
