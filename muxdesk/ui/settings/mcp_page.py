"""The MCP page: the user's servers, those that repositories suggest, and a way to add more."""

from PySide6.QtGui import QShowEvent

from muxdesk.conversation.events import Event, McpChanged, SettingsChanged
from muxdesk.protocol.mcp import ConfiguredServer, Offers
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Note, Page, Section, padded
from muxdesk.ui.settings.mcp_form import AddServerForm
from muxdesk.ui.settings.mcp_rows import OfferRow, ServerRow
from muxdesk.ui.widgets.layout import clear_layout

_ABOUT = (
    "Servers give the model more tools. Each chat turns on the ones it needs. "
    "They run with your rights, outside the sandbox, so each call asks first."
)
_WARNING = "None of these runs until you add it. Add only what you would run in a terminal."


class McpPage(Page):
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._rows: dict[str, ServerRow] = {}
        self._offers = Offers()
        self._servers = Section("Servers")
        self._suggested = Section("Suggested by repositories")
        self._servers.hide()
        self._suggested.hide()
        adding = Section("Add a server", AddServerForm(bridge))
        super().__init__("MCP servers", _ABOUT, self._servers, self._suggested, adding)
        bridge.event.connect(self._on_event)

    def showEvent(self, event: QShowEvent) -> None:
        self._on_event(SettingsChanged())

    def _on_event(self, event: Event) -> None:
        if isinstance(event, McpChanged | SettingsChanged) and self.isVisible():
            mcp = self._bridge.service.mcp
            self._bridge.run(mcp.servers(), self._show_servers)
            if isinstance(event, SettingsChanged):
                self._bridge.run(mcp.recent_offers(), self._show_offers)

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
