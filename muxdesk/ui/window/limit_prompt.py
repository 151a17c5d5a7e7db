"""Asks for a chat's spending limit."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.settings.form import Note, TextEntry
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup


def ask_for_limit(window: QWidget, present: float, choose: Callable[[str], None]) -> None:
    """`choose` gets what was typed, and raises MuxdeskError to refuse it."""
    entry, problem = TextEntry("Limit in US dollars", "No limit", 120), Note("", "danger")
    entry.setText(f"{present:g}" if present else "")
    entry.selectAll()
    save = Button("Set limit", "primary")
    content = column(
        Label("Spending limit", "heading"),
        Label("Once this chat has cost this much, it pauses and asks.", "muted", wrap=True),
        row(Label("$"), entry, STRETCH, save),
        problem,
        margins=Space.L,
    )
    popup = Popup(window, content, 380)

    def commit() -> None:
        try:
            choose(entry.text())
        except MuxdeskError as error:
            problem.say(str(error))
            popup.adjustSize()
        else:
            popup.dismiss()

    popup.setFocusProxy(entry)
    save.clicked.connect(commit)
    popup.open()
