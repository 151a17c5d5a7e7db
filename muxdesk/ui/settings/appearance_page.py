"""The Appearance page."""

from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Page
from muxdesk.ui.settings.live_settings import LiveSettings


class AppearancePage(Page):
    def __init__(self, live: LiveSettings) -> None:
        super().__init__("Appearance", "", *DeclaredRows(live, "appearance").sections())
