"""A column of content that is as wide as its place, and scrolls."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget


class Scrolled(QScrollArea):
    def __init__(self, content: QLayout) -> None:
        super().__init__()
        body = QWidget()
        body.setObjectName("scrolled")
        body.setLayout(content)
        self.setWidget(body)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
