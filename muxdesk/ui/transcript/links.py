"""The one way from the transcript to another program."""

from PySide6 import QtCore, QtGui

from muxdesk.ui.markdown.inline import can_open


def open_link(url: str) -> None:
    if can_open(url):
        QtGui.QDesktopServices.openUrl(QtCore.QUrl(url))
