"""The frame that the welcome page's choices share."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.labels import IconLabel, Label, LabelRole
from muxdesk.ui.widgets.layout import Item, Panel, column, row


class Card(Panel):
    def __init__(self, icon_name: str, title: str, about: str, beside: Item = 0) -> None:
        self.body = column(spacing=Space.S)
        self._status = Label("", "small", wrap=True, selectable=True)
        self._status.hide()
        self.about = Label(about, "small", wrap=True)
        words = column(Label(title, "heading"), self.about, spacing=2)
        top = row(IconLabel(icon_name, "accent_text", 20), words, beside, spacing=Space.M)
        top.setStretchFactor(words, 1)
        super().__init__(
            "card", column(top, self.body, self._status, spacing=Space.M, margins=Space.L)
        )

    def say(self, text: str, role: LabelRole = "small") -> None:
        self._status.say(text, role)

    def say_error(self, error: MuxdeskError) -> None:
        self.say(str(error), "danger")
