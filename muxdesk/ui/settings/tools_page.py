"""The Tools page: what commands may do, and what models are told."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.storage.settings.schema import describe
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.fields import ChoiceField
from muxdesk.ui.settings.form import Field, Note, Page, Section, padded
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.access_modes import ACCESS_MODES
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.formatting import format_path
from muxdesk.ui.widgets.labels import ElidedLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, clear_layout, row

_SANDBOX = "Confined commands write only to the chat's folder, and cannot read your credentials."
_NO_RULES = "None yet. Choosing “Always allow” for a command adds a rule for that folder."


class ToolsPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._live = live
        self._shown_rules: tuple[ApprovalRule, ...] | None = None
        access = describe("tools.access")
        self._access = Dropdown(access.row.title, list(ACCESS_MODES.values()))
        rows = DeclaredRows(live, "tools", ChoiceField(live, access, self._access))
        self._sandbox_state = Label("", "small")
        self._sandbox = Field("Confinement", _SANDBOX, self._sandbox_state)
        rows.cards["Sandbox"].card.rows.insertWidget(0, self._sandbox)
        self._rules = Section("Approval rules")
        super().__init__("Tools", "", *rows.sections("Commands", "Sandbox"), self._rules)
        live.changed.connect(self._show_rules)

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

    def _show_rules(self) -> None:
        rules, rows = self._live.current.rules, self._rules.card.rows
        if rules != self._shown_rules:
            self._shown_rules = rules
            clear_layout(rows)
            for rule in sorted(rules, key=lambda each: (each.folder, each.prefix)):
                rows.addWidget(self._rule_row(rule))
            if not rules:
                rows.addWidget(padded(Note(_NO_RULES)))

    def _rule_row(self, rule: ApprovalRule) -> QWidget:
        bridge, folder = self._live.bridge, format_path(rule.folder)
        remove = IconButton("trash", f"Remove the rule for {rule.prefix} in {folder}")
        remove.clicked.connect(lambda: bridge.run(bridge.service.config.remove_rule(rule)))
        where = ElidedLabel(folder, "small", mode=Qt.TextElideMode.ElideLeft)
        line = QWidget()
        margins = (Space.L, 6, Space.S, 6)
        line.setLayout(
            row(ElidedLabel(rule.prefix, "mono"), STRETCH, where, remove, margins=margins)
        )
        line.setToolTip(
            plain_tooltip(f"Commands that start with {rule.prefix} run unasked in {folder}")
        )
        return line
