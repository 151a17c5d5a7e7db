"""The Experiments page: a card for each experiment."""

from muxdesk.storage.settings.schema import describe
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Page
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.model_fields import ModelField


class ExperimentsPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        model = ModelField(live, describe("system1.model"), suggest_cheap=True)
        super().__init__(
            "Experiments",
            "Filters choose which lines of a command's output the model sees.\n"
            "The full log is always kept. Changes apply from the next message.",
            *DeclaredRows(live, "experiments", model).sections(),
        )
