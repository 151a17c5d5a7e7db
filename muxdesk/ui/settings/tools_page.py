"""The Tools page: what commands may do, and what models are told."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.conversation.approvals import ApprovalRule
from muxdesk.protocol.routing import bare, host_of, on_host
from muxdesk.protocol.settings.schema import describe
from muxdesk.protocol.settings.tables import Settings
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.fields import ChoiceField
from muxdesk.ui.settings.form import Field, Note, Page, Section
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.access_modes import ACCESS_MODES
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.dialogs import choose_folder
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.labels import ElidedLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, column, row

_SANDBOX = "Confined commands write only to the chat's folder, and cannot read your credentials."
_ABOUT = (
    "In its folder, a command that starts with a rule's words runs unasked, unless it names a "
    "guarded file or may write outside."
)


class ToolsPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._live = live
        access = describe("tools.access")
        self._access = Dropdown(access.row.title, list(ACCESS_MODES.values()))
        rows = DeclaredRows(live, "tools", ChoiceField(live, access, self._access))
        self._sandbox_state = Label("", "small")
        self._sandbox = Field("Confinement", _SANDBOX, self._sandbox_state)
        rows.cards["Sandbox"].card.rows.insertWidget(0, self._sandbox)
        sections = rows.sections("Commands", "Approvals", "Sandbox", "Web search")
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


class RulesSection(Section):
    """The saved approval rules, and a row that adds one."""

    def __init__(self, live: LiveSettings) -> None:
        self._prefix = QLineEdit(placeholderText="Command, such as npm test")
        self._prefix.setAccessibleName("Command of the new rule")
        self._folder = QLineEdit(placeholderText="Folder")
        self._folder.setAccessibleName("Folder of the new rule")
        browse, add = IconButton("folder", "Choose the rule's folder"), Button("Add rule")
        self._note = Note(_ABOUT)
        form = QWidget()
        fields = row(self._prefix, self._folder, browse, add, spacing=Space.XS)
        form.setLayout(column(fields, self._note, spacing=6, margins=(Space.L, 10)))
        super().__init__("Approval rules", form)
        self._live = live
        self._shown: tuple[ApprovalRule, ...] = ()
        self._rows: list[QWidget] = []
        # Each host keeps its own. Their folders carry its name.
        self._on_hosts: dict[str, list[ApprovalRule]] = {}
        for signal in (add.clicked, self._prefix.returnPressed, self._folder.returnPressed):
            signal.connect(self._add)
        browse.clicked.connect(
            lambda: choose_folder(self, "The rule's folder", live.session_folder, self._set_folder)
        )
        live.changed.connect(self._refresh)
        live.changed.connect(self._ask_hosts)

    def _set_folder(self, folder: str) -> None:
        self._folder.setText(format_path(folder))
        self._folder.setModified(True)

    def _add(self) -> None:
        def added(is_broad: bool) -> None:
            if is_broad:
                self._note.say(
                    f"Added. Note that “{rule.prefix}” can run nearly anything.", "warning"
                )
            else:
                self._note.say(_ABOUT, "small")
            self._prefix.clear()

        def refused(error: MuxdeskError) -> None:
            self._note.say(str(error), "danger")

        bridge, rule = self._live.bridge, ApprovalRule(self._folder.text(), self._prefix.text())
        work = bridge.on(host_of(rule.folder)).config.add_rule(_as_stored(rule))
        bridge.run(work, added, refused, owner=self)

    def _ask_hosts(self) -> None:
        def keep(host: str, settings: Settings) -> None:
            self._on_hosts[host] = [
                replace(e, folder=on_host(host, e.folder)) for e in settings.rules
            ]
            self._refresh()

        bridge = self._live.bridge
        for host in bridge.online_hosts:
            bridge.run(bridge.on(host).config.settings(), partial(keep, host), owner=self)

    def _refresh(self) -> None:
        if not self._folder.isModified():
            folder = self._live.session_folder
            self._folder.setText(format_path(folder) if folder else "")
        far = (each for host in self._live.bridge.hosts for each in self._on_hosts.get(host, ()))
        if (rules := (*self._live.current.rules, *far)) == self._shown:
            return
        for line in self._rows:
            line.hide()
            line.deleteLater()
        self._shown = rules
        self._rows = [self._row(rule) for rule in sorted(rules, key=lambda r: (r.folder, r.prefix))]
        for line in self._rows:
            self.card.rows.addWidget(line)

    def _row(self, rule: ApprovalRule) -> QWidget:
        bridge, folder = self._live.bridge, format_path(rule.folder)
        remove = IconButton("trash", f"Remove the rule for {rule.prefix} in {folder}")
        config = bridge.on(host_of(rule.folder)).config
        remove.clicked.connect(lambda: bridge.run(config.remove_rule(_as_stored(rule))))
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


def _as_stored(rule: ApprovalRule) -> ApprovalRule:
    return replace(rule, folder=bare(rule.folder))
