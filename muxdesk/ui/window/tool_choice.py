"""The choice of the tools and MCP servers that a chat offers its model."""

from collections.abc import Collection

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLayout

from muxdesk.base.amounts import format_count
from muxdesk.protocol.mcp import Offers
from muxdesk.protocol.tool_displays import DISPLAYS
from muxdesk.ui.chats import Chats
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button, Chip
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toggle import Toggle

_COLUMNS = 3


class ToolsChip(Chip):
    settings_requested = Signal(str)

    def __init__(self, chats: Chats) -> None:
        super().__init__("Tools", "tool")
        self._chats = chats
        self._on_hosts: dict[str, list[str]] = {}
        self.setToolTip("Tools and MCP servers in this chat")
        self.clicked.connect(self.open)
        chats.changed.connect(self._refresh)
        self._refresh()

    def open(self) -> None:
        bridge, folder = self._chats.bridge, self._chats.current.folder
        mcp, host = bridge.here.mcp, self._chats.host

        async def read() -> Offers:
            offers = await mcp.offered_servers(folder)
            if host:
                self._on_hosts[host] = [each.name for each in await mcp.servers()]
            return offers

        def offer(offers: Offers) -> None:
            if host == self._chats.host:
                self._offer(offers)

        bridge.run(read(), offer, owner=self)

    def _servers(self) -> Collection[str]:
        chats = self._chats
        return (
            self._on_hosts.get(chats.host, chats.current.mcp_servers)
            if chats.host
            else chats.settings.mcp
        )

    def _refresh(self) -> None:
        chat = self._chats.current
        text = "Tools" if chat.tools is None else format_count(len(chat.tools), "tool")
        servers = [name for name in chat.mcp_servers if name in self._servers()]
        self.show_text(f"{text} + {len(servers)} MCP" if servers else text)
        self.setEnabled(chat.access != "chat")

    def _offer(self, offers: Offers) -> None:
        manage = Button("Manage MCP servers…", "ghost", "plug")
        content = column(
            *(self._tool_boxes(), Divider()),
            *(Label("MCP servers", "caption"), self._server_switches(len(offers.servers))),
            row(manage, STRETCH),
            margins=(Space.M, Space.M, Space.M, Space.S),
        )
        popup = Popup(self, content, 440)
        manage.clicked.connect(popup.dismiss)
        manage.clicked.connect(lambda: self.settings_requested.emit("mcp"))
        popup.open()

    def _tool_boxes(self) -> QLayout:
        boxes = {name: QCheckBox(display.label) for name, display in DISPLAYS.items()}

        def save() -> None:
            ticked = tuple(name for name, box in boxes.items() if box.isChecked())
            self._chats.change(tools=None if len(ticked) == len(boxes) else ticked)

        groups, chosen = column(spacing=Space.XS), self._chats.current.tools
        grids: dict[str, QGridLayout] = {}
        for name, box in boxes.items():
            box.setAccessibleName(DISPLAYS[name].label)
            box.setToolTip(name)
            box.setChecked(chosen is None or name in chosen)
            box.clicked.connect(save)
            if (grid := grids.get(DISPLAYS[name].group)) is None:
                grid = grids[DISPLAYS[name].group] = QGridLayout()
                grid.setContentsMargins(0, 0, 0, Space.XS)
                for place in range(_COLUMNS):
                    grid.setColumnStretch(place, 1)
                groups.addWidget(Label(DISPLAYS[name].group, "caption"))
                groups.addLayout(grid)
            grid.addWidget(box, *divmod(grid.count(), _COLUMNS))
        return groups

    def _server_switches(self, offered: int) -> QLayout:
        switches = {name: Toggle(name) for name in sorted(self._servers())}

        def save() -> None:
            on = tuple(name for name, switch in switches.items() if switch.isChecked())
            self._chats.change(mcp_servers=on)

        lines = column(spacing=Space.XS)
        for name, switch in switches.items():
            switch.setChecked(name in self._chats.current.mcp_servers)
            switch.clicked.connect(save)
            lines.addLayout(row(ElidedLabel(name), STRETCH, switch))
        if offered:
            count = format_count(offered, "more server")
            note = f"This repository suggests {count}. None starts until you accept it."
            lines.addWidget(Label(note, "small", wrap=True))
        elif not switches:
            lines.addWidget(Label("None is set up yet.", "small"))
        return lines
