"""The inspector: a bar of tabs, each built when it is first shown."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from muxdesk.conversation.parts import ToolResult
from muxdesk.protocol.file_lines import FileLine
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.jobs_tab import JobsTab
from muxdesk.ui.theme import BAR_HEIGHT, Space, current_theme
from muxdesk.ui.widgets.buttons import FlatChoice, IconButton
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row
from muxdesk.ui.widgets.painting import draw_line, fill_rounded
from muxdesk.ui.widgets.tab_order import OrderedPanel, turn_to

if TYPE_CHECKING:
    from muxdesk.ui.inspector.changes_tab import ChangesTab
    from muxdesk.ui.inspector.context.tab import ContextTab
    from muxdesk.ui.inspector.file.tab import FileTab
    from muxdesk.ui.inspector.log_tab import LogTab
    from muxdesk.ui.review.unsent import UnsentComments

_TABS = {"log": "Log", "jobs": "Jobs", "changes": "Changes", "context": "Context", "file": "File"}
_PADDING = 9
_BADGE = 16


class _Follower(Protocol):
    def show_session(self, session_id: str | None) -> None: ...


class _Tab(FlatChoice):
    count = 0

    def sizeHint(self) -> QSize:
        theme = current_theme()
        text = QFontMetrics(theme.font("strong")).horizontalAdvance(self.text()) + 2
        badge = _BADGE + 4 if self.count else 0
        return QSize(text + theme.px(2 * _PADDING + badge), theme.px(BAR_HEIGHT))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.sizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        box = self.rect().adjusted(theme.px(_PADDING), 0, -theme.px(_PADDING), 0)
        with QPainter(self) as painter:
            self.paint_ring(painter, self.rect().toRectF().adjusted(1, 8, -1, -8))
            lit = self.isChecked() or self.underMouse()
            draw_line(painter, box, self.text(), "strong", "text" if lit else "text_muted")
            if self.count:
                side = theme.px(_BADGE)
                badge = QRect(box.right() - side + 1, (self.height() - side) // 2, side, side)
                fill_rounded(painter, badge, "accent", side / 2)
                painter.setFont(theme.font("caption"))
                painter.setPen(theme.colours.on_accent)
                number = str(self.count) if self.count < 10 else "9+"
                painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, number)
            if self.isChecked():
                painter.fillRect(box.adjusted(0, self.height() - 2, 0, 0), theme.colours.accent)


class TabBar(QWidget):
    """The arrow keys move between tabs. `changed` fires only for the user's choices."""

    changed = Signal(str)

    def __init__(self, name: str, tabs: Mapping[str, str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._tabs = {value: _Tab(label, exclusive=True) for value, label in tabs.items()}
        self.setLayout(row(*self._tabs.values(), spacing=0))
        self.set_value(next(iter(tabs)))
        for value, tab in self._tabs.items():
            tab.toggled.connect(partial(self._on_toggled, value))

    def set_value(self, value: str) -> None:
        self.value = value
        self._tabs[value].check()
        self.setFocusProxy(self._tabs[value])

    def offer(self, value: str, offered: bool) -> None:
        self._tabs[value].setVisible(offered)

    def set_count(self, value: str, count: int) -> None:
        tab = self._tabs[value]
        tab.count = count
        tab.setAccessibleDescription(f"{count} running" if count else "")
        tab.updateGeometry()
        tab.update()

    def _on_toggled(self, value: str, checked: bool) -> None:
        if checked and value != self.value:
            self.set_value(value)
            self.changed.emit(value)


class Inspector(OrderedPanel):
    attach_requested = Signal(object)
    close_requested = Signal()
    commit_requested = Signal()
    widen_requested = Signal(bool)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__("background")
        self._bridge = bridge
        self._session_id: str | None = None
        self._widened = False
        self.setAccessibleName("Inspector")
        self._bar = TabBar("Inspector tabs", _TABS)
        close = IconButton("close", "Close inspector")
        # Its count shows in the bar.
        self._jobs = JobsTab(bridge)
        self._built: list[_Follower] = [self._jobs]
        self._bar.offer("file", False)
        self._pages = QStackedWidget()
        self._pages.addWidget(self._jobs)
        top = row(self._bar, STRETCH, close, spacing=0, margins=(Space.XS, 0, Space.S, 0))
        self.setLayout(column(top, Divider(), self._pages, spacing=0))
        self.setFocusProxy(self._bar)
        self._bar.changed.connect(self.show_tab)
        close.clicked.connect(self.close_requested)
        self._jobs.log_requested.connect(self.show_log)
        self._jobs.running_changed.connect(lambda count: self._bar.set_count("jobs", count))

    @property
    def tab(self) -> str:
        return self._bar.value

    def showEvent(self, event: QShowEvent) -> None:
        turn_to(self._pages, getattr(self, f"_{self.tab}"))
        super().showEvent(event)

    def show_session(self, session_id: str | None) -> None:
        if session_id != self._session_id:
            self._session_id = session_id
            for page in self._built:
                page.show_session(session_id)
            self._bar.offer("file", self._has_file)
            if self.tab == "file" and not self._has_file:
                self.show_tab("changes")

    def show_file(self, place: FileLine) -> None:
        self._file.show_file(place)
        self._bar.offer("file", True)
        self.show_tab("file")

    def show_log(self, log_id: str, result: ToolResult | None = None, line: int = 0) -> None:
        self._log.show_log(log_id, result)
        if line:
            self._log.panel.open_at(line)
        self.show_tab("log")
        self._log.setFocus()

    def show_changes(self, turn_id: str) -> None:
        self._changes.show_turn(turn_id)
        self.show_tab("changes")

    def show_tab(self, tab: str) -> None:
        # The name may come from a stored layout.
        tab = tab if tab in _TABS and (tab != "file" or self._has_file) else "log"
        self._bar.set_value(tab)
        if tab not in ("changes", "file"):
            self.widen_requested.emit(False)
        turn_to(self._pages, getattr(self, f"_{tab}"))

    def focus_page(self) -> None:
        """A log or a diff takes the keyboard itself. The other pages are one Tab from their bar."""
        if self.tab in ("changes", "file"):
            (self._file if self.tab == "file" else self._changes).take_focus()
            return
        on_log = self.tab == "log" and self._log.panel.isVisible()
        (self._log if on_log else self._bar).setFocus(Qt.FocusReason.TabFocusReason)

    def set_widened(self, widened: bool) -> None:
        self._widened = widened
        for name in vars(self).keys() & {"_changes", "_file"}:
            getattr(self, name).set_widened(widened)
        if widened:
            self.focus_page()

    def show_find(self) -> None:
        if self.tab != "jobs":
            getattr(self, f"_{self.tab}").show_find()

    @property
    def _has_file(self) -> bool:
        return "_file" in vars(self) and self._file.has_file

    @cached_property
    def _unsent(self) -> "UnsentComments":
        from muxdesk.ui.review.unsent import UnsentComments

        self._built.append(unsent := UnsentComments(self._bridge, self))
        unsent.show_session(self._session_id)
        unsent.sent.connect(lambda: self.widen_requested.emit(False))
        unsent.attach_requested.connect(self.attach_requested)
        return unsent

    @cached_property
    def _file(self) -> "FileTab":
        from muxdesk.ui.inspector.file.tab import FileTab

        self._add(page := FileTab(self._bridge, self._unsent))
        page.set_widened(self._widened)
        page.widen_requested.connect(self.widen_requested)
        return page

    def _view_changed_file(self, path: str, line: int | None) -> None:
        self.show_file(FileLine(path, line))
        self.focus_page()

    @cached_property
    def _log(self) -> "LogTab":
        from muxdesk.ui.inspector.log_tab import LogTab

        self._add(page := LogTab(self._bridge))
        page.attach_requested.connect(self.attach_requested)
        return page

    @cached_property
    def _changes(self) -> "ChangesTab":
        from muxdesk.ui.inspector.changes_tab import ChangesTab

        self._add(page := ChangesTab(self._bridge, self._unsent))
        page.set_widened(self._widened)
        page.view_requested.connect(self._view_changed_file)
        page.commit_requested.connect(self.commit_requested)
        page.widen_requested.connect(self.widen_requested)
        return page

    @cached_property
    def _context(self) -> "ContextTab":
        from muxdesk.ui.inspector.context.tab import ContextTab

        self._add(page := ContextTab(self._bridge))
        return page

    def _add(self, page: "LogTab | ChangesTab | ContextTab | FileTab") -> None:
        self._built.append(page)
        self._pages.addWidget(page)
        page.show_session(self._session_id)
