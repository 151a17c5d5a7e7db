"""macOS hands a folder that is dropped on the Dock icon to the application, as an event."""

import os
from collections.abc import Callable

from PySide6.QtCore import QEvent
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication


class MacApplication(QApplication):
    def __init__(self, arguments: list[str], open_folder: Callable[[str], object]) -> None:
        self._open_folder = open_folder
        super().__init__(arguments)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and os.path.isdir(event.file()):
            self._open_folder(os.path.realpath(event.file()))
            return True
        return super().event(event)
