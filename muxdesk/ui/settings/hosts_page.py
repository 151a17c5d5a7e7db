"""The hosts that the window has opened folders on."""

from functools import partial

from muxdesk.protocol.settings.schema import show_key
from muxdesk.ui.settings.confirm import ConfirmButton
from muxdesk.ui.settings.form import Field, Note, Page, Section, padded
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import clear_layout
from muxdesk.ui.widgets.toggle import Toggle

_ABOUT = (
    "Machines that you work on over SSH. A host uses its own API keys first. Lent keys stay in "
    "its memory, where its administrator could read them. Forgetting a host takes its chats off "
    "your list, and deletes nothing there."
)
_NONE = "None yet. Choose “Open folder on a host…” in the File menu."


class HostsPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._live, self._bridge, self._hosts = live, live.bridge, Section("")
        self._rows: dict[str, tuple[Field, Toggle]] | None = None
        super().__init__("Hosts", _ABOUT, self._hosts)
        live.changed.connect(self._refresh)
        live.bridge.host_changed.connect(self._refresh)

    def _refresh(self) -> None:
        configured, rows = self._live.current.hosts, self._hosts.card.rows
        names = sorted({*self._bridge.hosts, *configured})
        if self._rows is None or list(self._rows) != names:
            clear_layout(rows)
            self._rows = {name: self._add_row(name) for name in names}
            if not names:
                rows.addWidget(padded(Note(_NONE)))
        for name, (field, lending) in self._rows.items():
            host = self._bridge.hosts.get(name)
            field.about.say("Connected" if host and host.is_online else "Not connected")
            lending.setChecked(name in configured and bool(configured[name].lend_keys))

    def _add_row(self, name: str) -> tuple[Field, Toggle]:
        lending, forget = Toggle(f"Lend keys to {name}"), ConfirmButton("Forget…", "Forget")
        lending.clicked.connect(lambda: self._lend(name, lending.isChecked()))
        forget.confirmed.connect(partial(self._forget, name))
        field = Field(name, "", Label("Lend keys", "small"), lending, Space.M, forget)
        self._hosts.card.rows.addWidget(field)
        return field, lending

    def _lend(self, name: str, lends: bool) -> None:
        self._bridge.run(self._bridge.service.hosts.set_lending(name, lends))
        if host := self._bridge.hosts.get(name):
            host.answer_lending(None)

    def _forget(self, name: str) -> None:
        self._bridge.remove_host(name)
        self._bridge.run(self._bridge.service.config.unset(show_key(("hosts", name))))
