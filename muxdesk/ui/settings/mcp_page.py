"""The MCP page: the user's servers, those that repositories suggest, and a way to add more."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, McpChanged, SettingsChanged
from muxdesk.protocol.mcp import ConfiguredServer, Offers, ParsedServers, is_url
from muxdesk.protocol.routing import THIS_COMPUTER
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Note, Page, Section, TextEntry, padded
from muxdesk.ui.settings.mcp_rows import OfferRow, ServerRow, TextBox
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, clear_layout, column, row
from muxdesk.ui.widgets.segmented import SegmentedControl

_ABOUT = (
    "Servers give the model more tools. Each chat turns on the ones it needs. "
    "They run with your rights, outside the sandbox, so each call asks first."
)
_WARNING = "None of these runs until you add it. Add only what you would run in a terminal."


class AddServerForm(QWidget):
    """Adds MCP servers: one from its command or address, or several from pasted JSON."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._way = SegmentedControl("How to add", {"form": "Command or URL", "json": "Paste JSON"})
        self._name = TextEntry("Server name", "Optional", 150)
        self._target = QLineEdit(placeholderText="uvx mcp-server-git")
        self._target.setAccessibleName("Server command or URL")
        self._pairs = TextBox("Server variables or headers", 2, 6)
        self._pairs_title = Label("", "caption")
        self._json = TextBox("Servers as JSON", 7, 16)
        self._json.setPlaceholderText(
            '{"mcpServers": {"git": {"command": "uvx", "args": ["mcp-server-git"]}}}'
        )
        self._json.hide()
        self._fields = QWidget()
        first = row(column(Label("Name", "caption"), self._name, spacing=Space.XS))
        first.addLayout(
            column(Label("Command or URL", "caption"), self._target, spacing=Space.XS), 1
        )
        self._fields.setLayout(
            column(first, column(self._pairs_title, self._pairs, spacing=Space.XS))
        )
        self._outcome = Note()
        self._outcome.setAccessibleName("Outcome of adding")
        self._add = Button("Add server", "primary")
        self.setLayout(
            column(
                row(self._way, STRETCH),
                self._fields,
                self._json,
                self._outcome,
                row(STRETCH, self._add),
                spacing=Space.M,
                margins=(Space.L, Space.M),
            )
        )
        self._way.changed.connect(self._on_way_changed)
        self._target.textChanged.connect(self._name_pairs)
        self._target.returnPressed.connect(self._add.click)
        self._name.returnPressed.connect(self._add.click)
        self._add.clicked.connect(self._on_add)
        self._name_pairs("")

    def _on_way_changed(self, way: str) -> None:
        self._fields.setVisible(way == "form")
        self._json.setVisible(way == "json")
        self._outcome.say("")

    def _name_pairs(self, target: str) -> None:
        remote = is_url(target)
        self._pairs_title.setText("Headers" if remote else "Environment variables")
        example = "Authorization: Bearer ${TOKEN}" if remote else "NAME=value"
        self._pairs.setPlaceholderText(f"{example}, one a line")

    def _on_add(self) -> None:
        mcp = self._bridge.here.mcp
        if self._way.value == "json":
            work = mcp.import_json(self._json.toPlainText())
        else:
            work = mcp.add_typed(self._name.text(), self._target.text(), self._pairs.toPlainText())
        self._bridge.run(work, self._on_added, self._on_refused)

    def _on_added(self, added: ParsedServers) -> None:
        done = f"Added {', '.join(added.servers)}. Turn it on for a chat in that chat's tools menu."
        left_out = added.problems
        self._outcome.say("\n".join([done, *left_out]), "warning" if left_out else "success")
        # What was left out stays, to be corrected.
        if not left_out:
            for field in (self._name, self._target, self._pairs, self._json):
                field.clear()
        for name in added.servers:
            self._bridge.run(self._bridge.here.mcp.restart_server(name))

    def _on_refused(self, error: MuxdeskError) -> None:
        self._outcome.say(str(error), "danger")


class McpPage(Page):
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._rows: dict[str, ServerRow] = {}
        self._offers = Offers()
        self._host, self._where = THIS_COMPUTER, Note(role="strong")
        self._servers = Section("Servers")
        self._suggested = Section("Suggested by repositories")
        self._servers.hide()
        self._suggested.hide()
        adding = Section("Add a server", AddServerForm(bridge))
        super().__init__("MCP servers", _ABOUT, self._where, self._servers, self._suggested, adding)
        bridge.event.connect(self._on_event)

    def showEvent(self, event: QShowEvent) -> None:
        if (host := self._bridge.host_in_view()) != self._host:
            self._host = host
            self._show_servers([])
            self._show_offers(Offers())
        self._where.say(host and f"These are the servers on {host}, where the open chat runs.")
        self._on_event(SettingsChanged())

    def _on_event(self, event: Event) -> None:
        if isinstance(event, McpChanged | SettingsChanged) and self.isVisible():
            host, mcp = self._host, self._bridge.on(self._host).mcp

            # A late answer from one machine must never be acted on at another.
            def unless_late(show: Callable[[Any], None], answer: object) -> None:
                if host == self._host == self._bridge.host_in_view():
                    show(answer)

            self._bridge.run(mcp.servers(), partial(unless_late, self._show_servers), owner=self)
            if isinstance(event, SettingsChanged):
                self._bridge.run(
                    mcp.recent_offers(), partial(unless_late, self._show_offers), owner=self
                )

    def _show_servers(self, servers: list[ConfiguredServer]) -> None:
        rows = self._servers.card.rows
        for name in self._rows.keys() - {server.name for server in servers}:
            gone = self._rows.pop(name)
            rows.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        for index, server in enumerate(servers):
            if server.name not in self._rows:
                self._rows[server.name] = ServerRow(self._bridge, server.name)
                rows.insertWidget(index, self._rows[server.name])
            self._rows[server.name].show_server(server)
        self._servers.setVisible(bool(servers))

    def _show_offers(self, offers: Offers) -> None:
        if offers == self._offers:
            return
        self._offers, rows = offers, self._suggested.card.rows
        clear_layout(rows)
        if offers.servers:
            rows.addWidget(padded(Note(_WARNING)))
        for offer in offers.servers:
            rows.addWidget(OfferRow(self._bridge, offer))
        for problem in offers.problems:
            rows.addWidget(padded(Note(problem, "warning")))
        self._suggested.setVisible(offers != Offers())
