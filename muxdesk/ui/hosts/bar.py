"""Says above the composer that the chat's host is out of reach, or asks whether to lend it keys."""

from PySide6.QtCore import Signal

from muxdesk.base.labels import short_line
from muxdesk.ui.chats import Chats
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import Panel, column, row

_KEPT = "Its work goes on, and your draft is kept."


class HostBar(Panel):
    """It never takes the keyboard, since it appears while the user types."""

    connect_requested = Signal(str)

    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._title, self._why = Label("", "strong", wrap=True), Label("", "small", wrap=True)
        self._icon, self._connect = IconLabel("server"), Button("Connect")
        self.lend, self._refuse = Button("Lend keys"), Button("Do not lend")
        line = row(self._icon, self._connect, self._refuse, self.lend, margins=(Space.M, Space.S))
        line.insertLayout(1, column(self._title, self._why, spacing=2), 1)
        super().__init__("card", line)
        self.setAccessibleName("Connection")
        self._connect.clicked.connect(lambda: self.connect_requested.emit(chats.host))
        self.lend.clicked.connect(lambda: chats.bridge.hosts[chats.host].answer_lending("yes"))
        self._refuse.clicked.connect(lambda: chats.bridge.hosts[chats.host].answer_lending("no"))

    def refresh(self) -> None:
        host = self._chats.bridge.hosts.get(self._chats.host)
        if host is None or (host.is_online and not host.lending_question):
            self._title.setText("")
            self.hide()
            return
        is_stuck = host.state.status in ("needs_you", "failed")
        why = short_line(host.state.text, 200)
        if host.is_online:
            title, why = f"Lend your API keys to {host.name}?", host.lending_question
        elif is_stuck:
            title = f"{host.name} is not connected"
        elif host.is_offline:
            title, why = f"{host.name} is offline. Reconnecting…", f"{_KEPT} {why}"
        else:
            title = f"Connecting to {host.name}…"
        is_news = title != self._title.text() and not host.is_connecting
        self._title.setText(title)
        self._why.say(why)
        colour = "warning" if host.is_offline else "text_muted"
        self._icon.set_icon("key" if host.is_online else "server", colour)
        self._connect.set_text("Connect" if is_stuck else "Retry now")
        self._connect.setVisible(host.is_offline)
        self.lend.setVisible(host.is_online)
        self._refuse.setVisible(host.is_online)
        self.show()
        # A review or another page may cover the chat.
        if is_news and not self.isVisible() and self.window().isVisible():
            self._chats.bridge.alert(title, "warning")
