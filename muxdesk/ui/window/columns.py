"""Three columns. The sidebar steps aside when the inspector needs its room."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEasingCurve, QVariantAnimation, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from muxdesk.ui.snapshot import SavedLayout
from muxdesk.ui.theme import PROSE_WIDTH, Space, current_theme

if TYPE_CHECKING:
    from muxdesk.ui.inspector.panel import Inspector

_SIDEBAR_LIMITS = (170, 520)
_INSPECTOR_MIN = 360
_INSPECTOR_MOST_UNASKED = 1200
_COMFORTABLE_CHAT = 460
_SLIDE_MS = 140


class _Drawer(QWidget):
    """Clips its content while it slides, so that the content is laid out only once."""

    def __init__(self) -> None:
        super().__init__()
        self.content: QWidget | None = None
        self.content_width = 0

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit()

    def fit(self) -> None:
        if self.content is not None:
            self.content.setGeometry(0, 0, max(self.content_width, self.width()), self.height())


class Columns(QSplitter):
    """`sidebar_width` and `inspector_width` are what the user last chose, at 100% zoom."""

    # The inspector has taken the whole window, or given it back.
    widened = Signal(bool)

    def __init__(
        self, sidebar: QWidget, chat: QWidget, saved: SavedLayout, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._sidebar, self._chat, self._drawer = sidebar, chat, _Drawer()
        self.sidebar_width, self.inspector_width = saved.sidebar_width, saved.inspector_width
        self.sidebar_wanted = saved.sidebar_shown
        # None until it is first needed.
        self.inspector: Inspector | None = None
        self.inspector_open = self._is_wide = False
        sidebar.setMinimumWidth(_SIDEBAR_LIMITS[0])
        sidebar.setMaximumWidth(_SIDEBAR_LIMITS[1])
        for column in (sidebar, chat, self._drawer):
            self.addWidget(column)
        self._drawer.hide()
        self.setHandleWidth(1)
        self.setChildrenCollapsible(False)
        self._slide = QVariantAnimation(self)
        self._slide.setDuration(_SLIDE_MS)
        self._slide.setEasingCurve(QEasingCurve.Type.OutCubic)
        self._slide.valueChanged.connect(self._share_out)
        self._slide.finished.connect(self._settle)
        self.splitterMoved.connect(self._remember_widths)
        current_theme().changed.connect(self._settle)

    def set_inspector(self, inspector: "Inspector") -> None:
        inspector.setParent(self._drawer)
        inspector.show()
        self.inspector = self._drawer.content = inspector

    def show_sidebar(self, shown: bool) -> None:
        self.sidebar_wanted = shown
        if shown and self.inspector_open and not self._room_for_three():
            self.inspector_open = False
        self._settle()

    def widen_inspector(self, wide: bool) -> None:
        if wide != self._is_wide:
            self._is_wide = wide
            self._chat.setHidden(wide)
            self._settle()
            self.widened.emit(wide)

    def show_inspector(self, shown: bool) -> None:
        self.widen_inspector(False)
        if shown == self.inspector_open:
            return
        start = self._drawer.width() if self._drawer.isVisible() else 1
        self.inspector_open = shown
        self._slide.stop()
        if shown:
            self._fit_sidebar()
        self._drawer.content_width = self._inspector_share()
        self._drawer.setMinimumWidth(1)
        self._drawer.show()
        self._slide.setStartValue(start)
        self._slide.setEndValue(self._drawer.content_width if shown else 1)
        self._slide.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._settle()

    def _settle(self) -> None:
        self._slide.stop()
        self._fit_sidebar()
        self._drawer.content_width = 0
        self._drawer.setVisible(self.inspector_open)
        self._drawer.setMinimumWidth(_INSPECTOR_MIN)
        self._share_out(self._inspector_share() if self.inspector_open else 0)
        self._drawer.fit()

    def _fit_sidebar(self) -> None:
        crowded = self._is_wide or (self.inspector_open and not self._room_for_three())
        self._sidebar.setHidden(crowded or not self.sidebar_wanted)

    def _room_for_three(self) -> bool:
        needed = self.sidebar_width + _COMFORTABLE_CHAT + _INSPECTOR_MIN
        return self.width() >= current_theme().px(needed)

    def _left(self) -> int:
        return 0 if self._sidebar.isHidden() else current_theme().px(self.sidebar_width)

    def _inspector_share(self) -> int:
        if self._is_wide:
            return self.width()
        px, room = current_theme().px, self.width() - self._left()
        wanted = px(self.inspector_width)
        if self.inspector_width == SavedLayout().inspector_width:
            # Until the user drags it, it takes what would be the chat's empty margins.
            margins = room - px(PROSE_WIDTH) - 3 * Space.XL
            wanted = max(wanted, min(margins, px(_INSPECTOR_MOST_UNASKED)))
        return max(_INSPECTOR_MIN, min(wanted, room - px(_COMFORTABLE_CHAT)))

    def _share_out(self, right: int) -> None:
        left = self._left()
        self.setSizes([left, max(self.width() - left - right - bool(left) - bool(right), 0), right])

    def _remember_widths(self, _position: int, handle: int) -> None:
        left, _, right = (round(size / current_theme().zoom) for size in self.sizes())
        self.sidebar_width = left or self.sidebar_width
        if handle == self.indexOf(self._drawer):
            self.inspector_width = right or self.inspector_width
