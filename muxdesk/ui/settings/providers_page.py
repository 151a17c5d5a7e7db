"""The Providers page: presets, gateways, their keys, and how hard to retry."""

from collections.abc import Sequence

from PySide6.QtGui import QShowEvent

from muxdesk.protocol.presets import PRESETS
from muxdesk.protocol.providers import ProviderStatus
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Note, Page, Section
from muxdesk.ui.settings.gateway_form import GatewayForm
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.provider_row import ProviderRow
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.labels import IconLabel
from muxdesk.ui.widgets.layout import Panel, row


class ProvidersPage(Page):
    def __init__(self, live: LiveSettings) -> None:
        self._live = live
        self._rows: dict[str, ProviderRow] = {}
        self._just_added = ""
        self._keyring_problem = Note()
        notice = row(IconLabel("warning", "warning"), spacing=Space.M, margins=(Space.L, Space.M))
        notice.addWidget(self._keyring_problem, 1)
        self._notice = Panel("card", notice)
        self._notice.hide()
        self._hosted, self._local = Section("Hosted"), Section("On this computer")
        form = GatewayForm(live)
        self._gateways = Section("Your gateways")
        self._gateways.hide()
        adding = Section("Add a gateway", form)
        declared = DeclaredRows(live, "providers").sections()
        sections = (self._notice, self._hosted, self._local, self._gateways, adding, *declared)
        super().__init__("Providers", "Where models come from. Open one to set it up.", *sections)
        form.added.connect(self._on_added)
        live.changed.connect(self._load)

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        if self.isVisible():
            bridge = self._live.bridge
            bridge.run(bridge.service.config.providers(), self._show_providers)
            bridge.run(bridge.service.config.keyring_problem(), self._show_keyring)

    def _show_keyring(self, problem: str | None) -> None:
        self._keyring_problem.say(problem or "")
        self._notice.setVisible(bool(problem))

    def _show_providers(self, providers: Sequence[ProviderStatus]) -> None:
        for name in self._rows.keys() - {status.name for status in providers}:
            gone = self._rows.pop(name)
            gone.hide()
            gone.deleteLater()
        for status in providers:
            if status.name in self._rows:
                self._rows[status.name].show_status(status)
            else:
                self._add_row(status)
        self._gateways.setVisible(bool(self._rows.keys() - PRESETS.keys()))
        if added := self._rows.get(self._just_added):
            self._just_added = ""
            added.header.setChecked(True)

    def _add_row(self, status: ProviderStatus) -> None:
        added = self._rows[status.name] = ProviderRow(self._live, status)
        presets = self._local if status.local else self._hosted
        (presets if status.name in PRESETS else self._gateways).card.rows.addWidget(added)

    def _on_added(self, name: str) -> None:
        self._just_added = name
        self._load()
