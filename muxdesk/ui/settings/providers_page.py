"""The Providers page: presets, gateways, their keys, and how hard to retry."""

from collections.abc import Sequence
from functools import cached_property

from PySide6.QtCore import QSize
from PySide6.QtGui import QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from muxdesk.protocol.presets import PRESETS
from muxdesk.protocol.providers import ProviderStatus
from muxdesk.ui.settings.agent_rows import AgentRows
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Note, Page, Section
from muxdesk.ui.settings.gateway_form import GatewayForm
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.provider_form import ProviderForm
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.buttons import FlatChoice
from muxdesk.ui.widgets.labels import IconLabel
from muxdesk.ui.widgets.layout import Panel, column, row
from muxdesk.ui.widgets.painting import draw_line, fill_rounded

_KEY_SOURCES = {
    "environment": "Key from the environment",
    "keyring": "Key in the keyring",
    "run": "Key for this run",
    "lent": "Key from your computer",
}


def _readiness(status: ProviderStatus) -> str:
    if status.usable:
        state = "Ready" if status.answered else "Not tested"
        return f"{_KEY_SOURCES[status.key_source]} · {state}" if status.key_source else state
    return "Needs a key" if status.configured else "Not set up"


class _Header(FlatChoice):
    status: ProviderStatus

    def sizeHint(self) -> QSize:
        return QSize(0, current_theme().px(42))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, status = current_theme(), self.status
        inner = self.rect().toRectF().adjusted(4, 3, -4, -2)
        with QPainter(self) as painter:
            if self.underMouse():
                fill_rounded(painter, inner, "hover")
            self.paint_ring(painter, inner)
            box = self.rect().adjusted(Space.L, 0, -Space.M, 0)
            chevron = box.adjusted(box.width() - theme.px(16), 0, 0, 0)
            paint_icon(painter, f"chevron-{'up' if self.isChecked() else 'down'}", chevron, size=14)
            box.setRight(chevron.left() - Space.S)
            tone = "success" if status.usable and status.answered else "text_faint"
            used = draw_line(painter, box, _readiness(status), "small", tone, right=True)
            box.setRight(box.right() - used - Space.L)
            box.setLeft(box.left() + draw_line(painter, box, status.title, "strong") + Space.M)
            address = status.base_url.partition("://")[2].partition("/")[0]
            draw_line(painter, box, address, "small", "text_faint")


class ProviderRow(QWidget):
    def __init__(self, live: LiveSettings, status: ProviderStatus) -> None:
        super().__init__()
        self._live = live
        self.header = _Header(status.title, exclusive=False)
        self._column = column(self.header, spacing=0)
        self.setLayout(self._column)
        self.header.toggled.connect(self._on_toggled)
        self.show_status(status)

    @cached_property
    def _form(self) -> ProviderForm:
        form = ProviderForm(self._live, self.header.status.name)
        self._column.addWidget(form)
        return form

    def show_status(self, status: ProviderStatus) -> None:
        self.header.status = status
        self.header.setAccessibleDescription(_readiness(status))
        self.header.update()
        if self.header.isChecked():
            self._form.show_status(status)

    def _on_toggled(self, is_open: bool) -> None:
        self._form.show_status(self.header.status)
        self._form.setVisible(is_open)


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
        agents = AgentRows(live.bridge)
        sections = (
            self._notice,
            self._hosted,
            self._local,
            agents,
            self._gateways,
            adding,
            *declared,
        )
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
