"""The Compaction page."""

from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Page
from muxdesk.ui.settings.live_settings import LiveSettings


class CompactionPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        super().__init__(
            "Compaction",
            "A summary stands in for the older messages when the context fills up. The transcript "
            "keeps everything, and you can edit or undo a summary.",
            *DeclaredRows(live, "compaction").sections("Summary"),
        )
