"""The agents on the Providers page: where each was found, or how to install it."""

from collections.abc import Sequence

from PySide6.QtGui import QShowEvent

from muxdesk.base.labels import format_path
from muxdesk.protocol.agents import AgentStatus
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Field, Note, Section, padded
from muxdesk.ui.widgets.buttons import Button

_ABOUT = (
    "Choose one like a model. It works with muxdesk's tools and keeps its own context, so "
    "compaction and shelving do not apply. Sign in with its own program."
)


class AgentRows(Section):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__("Agents", padded(Note(_ABOUT)))
        self._bridge = bridge
        self._rows: dict[str, Field] = {}

    def showEvent(self, event: QShowEvent) -> None:
        self._bridge.run(self._bridge.service.agents.statuses(), self._show, owner=self)

    def _show(self, agents: Sequence[AgentStatus]) -> None:
        for model in self._rows.keys() - {each.model for each in agents}:
            self._rows.pop(model).deleteLater()
        for agent in agents:
            field = self._rows.get(agent.model) or self._add(agent)
            field.about.say(agent.problem or format_path(agent.path))

    def _add(self, agent: AgentStatus) -> Field:
        button = Button("Check")
        button.setAccessibleName(f"Check {agent.title}")
        field = self._rows[agent.model] = Field(agent.title, "", button)
        self.card.rows.addWidget(field)

        def check() -> None:
            field.about.say("Starting…", "small")
            work = self._bridge.service.agents.check(agent.model)
            self._bridge.run(
                work, field.about.say, lambda e: field.about.say(str(e), "danger"), owner=field
            )

        button.clicked.connect(check)
        return field
