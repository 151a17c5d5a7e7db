"""Adds MCP servers: one from its command or address, or several from pasted JSON."""

from PySide6.QtWidgets import QLineEdit, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.mcp import ParsedServers, is_url
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Note, TextEntry
from muxdesk.ui.settings.mcp_rows import TextBox
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.segmented import SegmentedControl


class AddServerForm(QWidget):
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
        mcp = self._bridge.service.mcp
        if self._way.value == "json":
            work = mcp.import_json(self._json.toPlainText())
        else:
            work = mcp.add_typed(self._name.text(), self._target.text(), self._pairs.toPlainText())
        self._bridge.run(work, self._on_added, self._on_refused)

    def _on_added(self, added: ParsedServers) -> None:
        done = f"Added {', '.join(added.servers)}. Turn it on for a chat in that chat's tools menu."
        left_out = [f"Left out {problem}" for problem in added.problems]
        self._outcome.say("\n".join([done, *left_out]), "warning" if left_out else "success")
        # What was left out stays, to be corrected.
        if not left_out:
            for field in (self._name, self._target, self._pairs, self._json):
                field.clear()
        for name in added.servers:
            self._bridge.run(self._bridge.service.mcp.restart_server(name))

    def _on_refused(self, error: MuxdeskError) -> None:
        self._outcome.say(str(error), "danger")
