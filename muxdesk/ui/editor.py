"""The window's one way to a file: in its own viewer, or in the user's editor."""

from pathlib import Path

from muxdesk.protocol.file_lines import FileLine
from muxdesk.ui.bridge import Bridge


def open_in_viewer(bridge: Bridge, place: FileLine) -> None:
    """A relative path belongs to the chat in view."""
    bridge.file_wanted.emit(place)


def open_in_editor(
    bridge: Bridge,
    path: str | Path,
    line: int | None = None,
    column: int | None = None,
    *,
    session_id: str | None = None,
) -> None:
    """A relative path needs its chat. A failure becomes a toast."""
    bridge.run(bridge.service.editor.open(FileLine(str(path), line, column), session_id))
