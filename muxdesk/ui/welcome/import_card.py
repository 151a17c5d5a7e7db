"""Offers to import the chats of other programs. It shows only if there are some."""

from collections.abc import Sequence

from muxdesk.ui.bridge import Bridge
from muxdesk.ui.welcome.card import Card
from muxdesk.ui.widgets.buttons import Button


class ImportCard(Card):
    def __init__(self, bridge: Bridge) -> None:
        self.button = Button("Import chats…")
        super().__init__("upload", "Bring your chats", "", self.button)
        self.hide()
        bridge.run(bridge.service.imports.programs(), self._offer, lambda _: None, owner=self)

    def _offer(self, programs: Sequence[str]) -> None:
        if programs:
            names = " and ".join(filter(None, (", ".join(programs[:-1]), programs[-1])))
            self.about.setText(f"Found in {names}. Import them, and see what muxdesk would save.")
            self.show()
