"""The one way from the transcript or a terminal to another program."""

from PySide6 import QtCore, QtGui

from muxdesk.protocol.addresses import is_loopback
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.markdown.inline import can_open


def open_link(
    link: str, bridge: Bridge | None = None, session_id: str = "", *, prefer_own: bool = False
) -> None:
    """With a bridge, an address on this computer may lead to a job of that chat."""
    if not can_open(link):
        return
    url = QtCore.QUrl(link)
    if bridge and (is_loopback(url.host()) or url.host().endswith(".localhost")):
        from muxdesk.ui.forwards import Forwards

        Forwards.of(bridge).open(url, session_id, prefer_own=prefer_own)
    else:
        QtGui.QDesktopServices.openUrl(url)
