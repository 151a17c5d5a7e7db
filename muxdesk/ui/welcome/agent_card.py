"""Use an agent that is installed, or learn how to install its adapter."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent

from muxdesk.protocol.agents import AgentStatus
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.theme import Space
from muxdesk.ui.welcome.card import Card
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.layout import row
from muxdesk.ui.widgets.options import Option


class AgentCard(Card):
    ready = Signal()

    def __init__(self, bridge: Bridge) -> None:
        self._choice, self._use = Dropdown("Agent"), Button("Use")
        self._use.setAccessibleName("Use this agent")
        about = "Claude Code, Codex or opencode, as you have set it up."
        super().__init__(
            "terminal", "Use an agent", about, row(self._choice, self._use, spacing=Space.XS)
        )
        self._bridge = bridge
        self._agents: dict[str, AgentStatus] = {}
        self._choice.changed.connect(lambda model: self.say(self._agents[model].problem))
        self._use.clicked.connect(self._start)

    def showEvent(self, event: QShowEvent) -> None:
        self._bridge.run(self._bridge.service.agents.statuses(), self._show, owner=self)

    def _show(self, agents: Sequence[AgentStatus]) -> None:
        self._agents = {each.model: each for each in sorted(agents, key=lambda x: not x.path)}
        self._choice.set_options(
            [
                Option(model, each.title, "" if each.path else "Not found")
                for model, each in self._agents.items()
            ]
        )
        self._choice.set_value(next(iter(self._agents)))

    def _start(self) -> None:
        """It looks again, so this also works once the adapter has been installed."""
        if model := self._choice.value:
            self.say("Starting…")
            work = self._bridge.service.agents.use(model)
            self._bridge.run(work, self._on_started, self.say_error, owner=self)

    def _on_started(self, _: None) -> None:
        self.say("")
        self.ready.emit()
