"""File dialogs. None blocks, so the window goes on streaming behind them."""

from collections.abc import Callable
from pathlib import Path

from PySide6 import QtWidgets
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from muxdesk.protocol.routing import host_of
from muxdesk.ui.theme import current_theme, icon

_BUTTON_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "plus",
    "listModeButton": "menu",
    "detailModeButton": "log",
}


def choose_files(
    parent: QWidget,
    title: str,
    start: str | None,
    then: Callable[[list[str]], object],
    name_filter: str = "",
) -> None:
    dialog = _dialog(parent, title, start, name_filter)
    dialog.setFileMode(QtWidgets.QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(then)
    dialog.open()


def choose_folder(
    parent: QWidget, title: str, start: str | None, then: Callable[[str], object]
) -> None:
    dialog = _dialog(parent, title, start, "")
    dialog.setFileMode(QtWidgets.QFileDialog.FileMode.Directory)
    dialog.setOption(QtWidgets.QFileDialog.Option.ShowDirsOnly)
    dialog.fileSelected.connect(then)
    dialog.open()


def choose_destination(
    parent: QWidget, title: str, file_name: str, then: Callable[[str], object]
) -> None:
    dialog = _dialog(parent, title, None, "")
    dialog.setAcceptMode(QtWidgets.QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(file_name).suffix)
    dialog.selectFile(file_name)
    dialog.fileSelected.connect(then)
    dialog.open()


def _dialog(
    parent: QWidget, title: str, start: str | None, name_filter: str
) -> "QtWidgets.QFileDialog":
    # These show this computer's files, whichever machine the chat is on.
    start = None if host_of(start) else start
    dialog = QtWidgets.QFileDialog(parent.window(), title, start or str(Path.home()), name_filter)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    # These exist only in Qt's own dialog, which stands in where the desktop has none.
    for button in dialog.findChildren(QToolButton):
        if name := _BUTTON_ICONS.get(button.objectName()):
            button.setIcon(icon(name))
    dialog.resize(current_theme().px(720), current_theme().px(460))
    return dialog
