"""The window's one way to a file: in its own viewer, or in the user's editor."""

from pathlib import Path

from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.routing import host_of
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
    place = FileLine(str(path), line, column)
    host = host_of(session_id) if session_id else bridge.host_in_view()
    editor = bridge.on(host).editor

    async def open_on_host() -> None:
        found = await editor.locate(place, session_id)
        if not await bridge.service.editor.open_over_ssh(host, place._replace(path=found.path)):
            await editor.open(found, session_id, in_terminal=True)

    bridge.run(open_on_host() if host else editor.open(place, session_id))
