"""The settings pane: a list of pages, each built when it is first shown."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from muxdesk.conversation.sessions import Session
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.declared import DeclaredRows
from muxdesk.ui.settings.form import Page
from muxdesk.ui.settings.hosts_page import HostsPage
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.settings.models_page import ModelsPage
from muxdesk.ui.settings.pages import PAGES
from muxdesk.ui.settings.providers_page import ProvidersPage
from muxdesk.ui.settings.storage_page import StoragePage
from muxdesk.ui.settings.tools_page import ToolsPage
from muxdesk.ui.settings.usage_page import UsagePage
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.buttons import FlatChoice, IconButton
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Divider, Panel, Scrolled, TopBar, column, row
from muxdesk.ui.widgets.painting import draw_line, fill_rounded
from muxdesk.ui.widgets.tab_order import OrderedPanel, turn_to

_PAGE_WIDTH = 680


class _Item(FlatChoice):
    def __init__(self, label: str, icon_name: str) -> None:
        super().__init__(label, exclusive=True)
        self._icon_name = icon_name

    def sizeHint(self) -> QSize:
        return QSize(current_theme().px(176), current_theme().px(30))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, box = current_theme(), self.rect()
        with QPainter(self) as painter:
            if self.isChecked() or self.underMouse():
                fill_rounded(painter, box, "pressed" if self.isChecked() else "hover")
            self.paint_ring(painter, box.toRectF())
            tone = "text" if self.isChecked() else "text_muted"
            paint_icon(
                painter, self._icon_name, box.adjusted(0, 0, theme.px(34) - box.width(), 0), tone
            )
            words = box.adjusted(theme.px(34), 0, 0, 0)
            draw_line(painter, words, self.text(), "strong" if self.isChecked() else "ui", tone)


class Navigation(QWidget):
    """`pages` maps names to labels and icons. The arrow keys move between them."""

    chosen = Signal(str)

    def __init__(self, pages: Mapping[str, tuple[str, str]]) -> None:
        super().__init__()
        self.setAccessibleName("Settings pages")
        self._items = {name: _Item(*look) for name, look in pages.items()}
        self.setLayout(column(*self._items.values(), STRETCH, spacing=2, margins=Space.S))
        for name, item in self._items.items():
            item.toggled.connect(partial(self._on_toggled, name))

    def choose(self, name: str) -> None:
        self._items[name].check()

    def _on_toggled(self, name: str, checked: bool) -> None:
        if checked:
            self.setFocusProxy(self._items[name])
            self.chosen.emit(name)


def _compaction_page(live: LiveSettings) -> QWidget:
    about = (
        "A summary stands in for the older messages when the context fills up. The transcript "
        "keeps everything, and you can edit or undo a summary."
    )
    return Page("Compaction", about, *DeclaredRows(live, "compaction").sections("Summary"))


def _mcp_page(live: LiveSettings) -> QWidget:
    from muxdesk.ui.settings.mcp_page import McpPage

    return McpPage(live.bridge)


_BUILDERS: dict[str, Callable[[LiveSettings], QWidget]] = {
    "providers": ProvidersPage,
    "models": ModelsPage,
    "compaction": _compaction_page,
    "tools": ToolsPage,
    "mcp": _mcp_page,
    "hosts": HostsPage,
    "appearance": lambda live: Page("Appearance", "", *DeclaredRows(live, "appearance").sections()),
    "usage": UsagePage,
    "storage": StoragePage,
}


class SettingsPane(OrderedPanel):
    close_requested = Signal()
    # A `Miss`, whose log or message is to be shown.
    miss_chosen = Signal(object)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__("background")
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
