"""The Tools page: what commands may do, and what models are told."""

from dataclasses import replace

from PySide6.QtGui import QShowEvent

from muxdesk.protocol.settings.schema import describe
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.fields import ChoiceField
from muxdesk.ui.settings.form import Field, Page
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.rules import RulesSection
from muxdesk.ui.widgets.access_modes import ACCESS_MODES
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.labels import Label

_SANDBOX = "Confined commands write only to the chat's folder, and cannot read your credentials."


class ToolsPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._live = live
        access = describe("tools.access")
        self._access = Dropdown(access.row.title, list(ACCESS_MODES.values()))
        rows = DeclaredRows(live, "tools", ChoiceField(live, access, self._access))
        self._sandbox_state = Label("", "small")
        self._sandbox = Field("Confinement", _SANDBOX, self._sandbox_state)
        rows.cards["Sandbox"].card.rows.insertWidget(0, self._sandbox)
        sections = rows.sections("Commands", "Approvals", "Sandbox")
        sections.insert(2, RulesSection(live))
        super().__init__("Tools", "", *sections)

    def showEvent(self, event: QShowEvent) -> None:
        bridge = self._live.bridge
        bridge.run(bridge.service.config.sandbox_problem(), self._show_sandbox)

    def _show_sandbox(self, problem: str | None) -> None:
        modes = ACCESS_MODES.items()
        self._access.set_options(
            [replace(mode, enabled=not problem or name != "sandbox") for name, mode in modes]
        )
        self._sandbox.about.say(problem or _SANDBOX)
        self._sandbox_state.setText("Unavailable" if problem else "Available")
        self._sandbox_state.set_role("warning" if problem else "success")
