"""The settings pane: a list of pages, each built when it is first shown."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from muxdesk.conversation.sessions import Session
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.appearance_page import AppearancePage
from muxdesk.ui.settings.compaction_page import CompactionPage
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.models_page import ModelsPage
from muxdesk.ui.settings.navigation import Navigation
from muxdesk.ui.settings.pages import PAGES
from muxdesk.ui.settings.providers_page import ProvidersPage
from muxdesk.ui.settings.storage_page import StoragePage
from muxdesk.ui.settings.tools_page import ToolsPage
from muxdesk.ui.settings.usage_page import UsagePage
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Divider, Panel, TopBar, column, row
from muxdesk.ui.widgets.scrolled import Scrolled
from muxdesk.ui.widgets.tab_order import OrderedPanel, turn_to

_PAGE_WIDTH = 680


def _mcp_page(live: LiveSettings) -> QWidget:
    from muxdesk.ui.settings.mcp_page import McpPage

    return McpPage(live.bridge)


_BUILDERS: dict[str, Callable[[LiveSettings], QWidget]] = {
    "providers": ProvidersPage,
    "models": ModelsPage,
    "compaction": CompactionPage,
    "tools": ToolsPage,
    "mcp": _mcp_page,
    "appearance": AppearancePage,
    "usage": UsagePage,
    "storage": StoragePage,
}


class SettingsPane(OrderedPanel):
    close_requested = Signal()
    # A `Miss`, whose log or message is to be shown.
    miss_chosen = Signal(object)

    def __init__(self, bridge: Bridge, parent: QWidget | None = None) -> None:
        super().__init__("background", parent=parent)
        self.setAccessibleName("Settings")
        self.page = "providers"
        self._live = LiveSettings(bridge, self)
        self._built: dict[str, Scrolled] = {}
        self._contents: list[QWidget] = []
        self._pages = QStackedWidget()
        self._navigation = Navigation({name: page[:2] for name, page in PAGES.items()})
        back = IconButton("arrow-left", "Close settings", shortcut="Esc")
        title = row(back, Label("Settings", "heading"), STRETCH, spacing=Space.XS, margins=(10, 0))
        side = Panel("sidebar", column(TopBar(title), self._navigation, spacing=0))
        layout = row(side, Divider(vertical=True), spacing=0)
        layout.addWidget(self._pages, 1)
        self.setLayout(layout)
        self.setFocusProxy(self._navigation)
        back.clicked.connect(self.close_requested)
        self._navigation.chosen.connect(self.show_page)
        self._live.changed.connect(self._show_current)
        current_theme().changed.connect(self._fit)
        self.show_page(self.page)

    def show_session(self, session: Session | None) -> None:
        """The chat whose model "the chat's model" stands for. Call it before showing."""
        self._live.use_session(session)

    def show_page(self, name: str) -> None:
        self.page = name
        self._navigation.choose(name)
        self._show_current()

    def showEvent(self, event: QShowEvent) -> None:
        self._live.load()

    def _show_current(self) -> None:
        # A page waits for the stored values, so that it never shows or saves the defaults.
        if not self._live.loaded:
            return
        if self.page not in self._built:
            content = self._build(self.page)
            centred = row(STRETCH, STRETCH, spacing=0)
            centred.insertWidget(1, content, 1000)
            margins = (Space.XXL, Space.XL + Space.XS, Space.XXL, Space.XXL)
            self._built[self.page] = Scrolled(column(centred, STRETCH, margins=margins))
            self._pages.addWidget(self._built[self.page])
            self._contents.append(content)
            self._fit()
            self._live.changed.emit()
        turn_to(self._pages, self._built[self.page])

    def _build(self, name: str) -> QWidget:
        if name != "experiments":
            return _BUILDERS[name](self._live)
        from muxdesk.ui.settings.experiments_page import ExperimentsPage

        page = ExperimentsPage(self._live)
        page.miss_chosen.connect(self.miss_chosen)
        return page

    def _fit(self) -> None:
        for content in self._contents:
            content.setMaximumWidth(current_theme().px(_PAGE_WIDTH))
