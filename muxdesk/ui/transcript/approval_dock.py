"""Keeps a long request's title and answers in view while the user scrolls through it."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from muxdesk.conversation.approvals import ApprovalRequest
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel
from muxdesk.ui.widgets.layout import Divider, column, row


class ApprovalDock(QWidget):
    chosen = Signal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._title = ElidedLabel("", "strong")
        allow, deny = Button("Allow once", "primary"), Button("Deny")
        icon = IconLabel("shield", "text_muted", 14)
        line = row(icon, self._title, allow, deny, margins=(Space.XL, Space.S))
        line.setStretchFactor(self._title, 1)
        self.setLayout(column(Divider(), line, spacing=0))
        self.setAccessibleName("Request in view")
        allow.clicked.connect(lambda: self.chosen.emit("once"))
        deny.clicked.connect(lambda: self.chosen.emit("deny"))
        self.hide()

    def show_request(self, request: ApprovalRequest | None) -> None:
        self._title.setText(reveal(request.title).text if request else "")
        self.setVisible(request is not None)
