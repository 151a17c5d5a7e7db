"""A heading that unfolds what is under it."""

from PySide6.QtWidgets import QLayout, QWidget

from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.layout import STRETCH, column, row


class Disclosure(QWidget):
    def __init__(self, title: str, content: QLayout) -> None:
        super().__init__()
        self._title = title
        self._button, self._content = Chip(title), QWidget()
        self._content.setLayout(content)
        heading = row(self._button, STRETCH, margins=(Space.S, Space.XS))
        self.setLayout(column(heading, self._content, spacing=0))
        self._unfold(False)
        self._button.clicked.connect(lambda: self._unfold(self._content.isHidden()))

    def _unfold(self, is_open: bool) -> None:
        self._content.setVisible(is_open)
        self._button.show_text(self._title, "chevron-down" if is_open else "chevron-right")
        self._button.setAccessibleDescription("Unfolded" if is_open else "Folded")
