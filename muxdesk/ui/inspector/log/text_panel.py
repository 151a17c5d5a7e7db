"""A browser with its toolbar and footer: the part that logs and other long texts share."""

from PySide6.QtCore import QEvent, QPoint
from PySide6.QtWidgets import QWidget

from muxdesk.logs.reader import LogReader
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.browser import Browser, Command
from muxdesk.ui.inspector.log.document import Document
from muxdesk.ui.inspector.log.footer import Footer
from muxdesk.ui.inspector.log.saving import ask_and_save
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.layout import column, row

_KEY_EVENTS = (QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride)


def text_document(text: str) -> Document:
    return Document(LogReader.of_bytes(text.encode(errors="replace")))


class TextPanel(QWidget):
    """Its owner puts its own controls at the start of `toolbar`."""

    def __init__(self, bridge: Bridge, name: str) -> None:
        self.browser = Browser(name)
        super().__init__()
        self._bridge = bridge
        self.view = self.browser.view
        self.footer = Footer(self.view)
        # What the save dialog suggests.
        self.file_name = ""
        find = IconButton("search", "Search", shortcut="Ctrl+F", size=26)
        self.wrap_button = IconButton(
            "wrap", "Wrap lines", shortcut="Alt+Z", checkable=True, size=26
        )
        self._more = IconButton("more", "More actions", size=26)
        margins = (Space.M, Space.S, Space.S, Space.S)
        self.toolbar = row(find, self.wrap_button, self._more, spacing=0, margins=margins)
        self.setLayout(column(self.toolbar, self.browser, self.footer, spacing=0))
        self.setFocusProxy(self.browser)
        self.browser.commands.append(
            [
                Command("Wrap lines", "Alt+Z", self.wrap_button.toggle),
                Command("Save as…", "Ctrl+S", self._save),
            ]
        )
        find.clicked.connect(self.browser.open_find)
        self.wrap_button.toggled.connect(self.view.set_wrapping)
        self._more.clicked.connect(self._open_menu)
        self.footer.copy_requested.connect(self.browser.copy)
        self.browser.told.connect(self.footer.tell)
        self.browser.failed.connect(self._on_failed)

    def event(self, event: QEvent) -> bool:
        if event.type() in _KEY_EVENTS and self.browser.takes_key(event):
            return True
        return super().event(event)

    def _open_menu(self) -> None:
        self.browser.open_menu(self._more.mapToGlobal(QPoint(0, self._more.height())))

    def _save(self) -> None:
        ask_and_save(self, self._bridge, self.view.document.reader, self.file_name)

    def _on_failed(self, problem: str) -> None:
        self._bridge.alert(problem, "warning")
