"""The panel below the chat: a row of tabs, a find bar, and the terminal in view."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from muxdesk.base.records import record
from muxdesk.protocol.terminals import Found
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.inspector.log.find_bar import FindBar
from muxdesk.ui.terminal.keys import shortcut_for
from muxdesk.ui.terminal.view import TerminalView
from muxdesk.ui.theme import Space, current_theme, paint_icon
from muxdesk.ui.widgets.buttons import Button, Chip, FlatChoice, IconButton
from muxdesk.ui.widgets.labels import ElidedLabel, Label, plain_tooltip
from muxdesk.ui.widgets.layout import STRETCH, Divider, clear_layout, column, row
from muxdesk.ui.widgets.painting import draw_line, fill_rounded
from muxdesk.ui.widgets.popup import Popup

_ICON_ROOM, _PADDING, _WIDEST_TITLE = 26, 8, 180


@record
class Tab:
    terminal_id: str
    title: str
    about: str
    # What closing it would stop.
    program: str = ""
    icon: str = "terminal"
    # Shown beside the tabs while it is in view.
    note: str = ""


class _TabButton(FlatChoice):
    middle_clicked = Signal()

    def __init__(self, tab: Tab) -> None:
        super().__init__(tab.title, exclusive=True)
        self._tab = tab
        self.setToolTip(plain_tooltip(tab.about))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        theme = current_theme()
        text = QFontMetrics(theme.font("small")).horizontalAdvance(self._tab.title) + 2
        width = min(text, theme.px(_WIDEST_TITLE)) + theme.px(_ICON_ROOM + _PADDING)
        return QSize(width, theme.px(24))

    def minimumSizeHint(self) -> QSize:
        return QSize(1, self.sizeHint().height())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.MiddleButton:
            self.middle_clicked.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        event.accept()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, box = current_theme(), self.rect()
        room, colour = theme.px(_ICON_ROOM), "text" if self.isChecked() else "text_muted"
        with QPainter(self) as painter:
            if self.isChecked() or self.underMouse():
                fill_rounded(painter, box, "pressed" if self.isChecked() else "hover")
            paint_icon(
                painter, self._tab.icon, box.adjusted(2, 0, room - box.width(), 0), colour, 14
            )
            text = box.adjusted(room, 0, -theme.px(_PADDING), 0)
            draw_line(painter, text, self._tab.title, "small", colour)
            self.paint_ring(painter, box.toRectF())


class _Grip(QWidget):
    """The bar that holds the tabs. Dragging it changes the panel's height."""

    # By how many pixels the panel should grow.
    dragged = Signal(int)
    double_clicked = Signal()
    _held_at = 0.0

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held_at = event.position().y()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.dragged.emit(round(self._held_at - event.position().y()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._held_at = event.position().y()
        self.double_clicked.emit()


class TerminalPanel(QWidget):
    chosen = Signal(str)
    close_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._shown: tuple[Sequence[Tab], str] = (), ""
        self.view: TerminalView | None = None
        self.tab: Tab | None = None
        self._tabs, self._note = row(spacing=2), ElidedLabel("", "small")
        self.attach_button = Chip("Add to message", "attach")
        self.attach_button.show_text("Add to message", colour="accent_text")
        self.new_button = IconButton("plus", "New terminal", shortcut="Ctrl+Shift+`", size=24)
        self.hide_button = IconButton("chevron-down", "Hide terminal", shortcut="Ctrl+`", size=24)
        find = IconButton("search", "Find in terminal", shortcut=shortcut_for("find"), size=24)
        close = IconButton("trash", "Close terminal", size=24)
        self.grip = _Grip()
        self.grip.setCursor(Qt.CursorShape.SplitVCursor)
        line = row(
            *(self._tabs, self.new_button, Space.S, self._note, self.attach_button),
            *(find, close, self.hide_button),
            spacing=2,
            margins=(Space.S, Space.XS),
        )
        line.setStretchFactor(self._note, 1)
        self.grip.setLayout(line)
        self.grip.setMinimumHeight(self.attach_button.sizeHint().height() + 2 * Space.XS)
        self._find = FindBar(in_terminal=True)
        self.views = QStackedWidget()
        layout = column(Divider(), self.grip, self._find, self.views, spacing=0)
        layout.setStretchFactor(self.views, 1)
        self.setLayout(layout)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        find.clicked.connect(self.show_find)
        close.clicked.connect(lambda: self.close_requested.emit(self._shown[1]))
        self._find.edited.connect(self._search)
        self._find.stepped.connect(lambda by: self._search(older=by > 0))
        self._find.closed.connect(self._leave_find)

    def show_tabs(self, tabs: Sequence[Tab], current: Tab | None, view: TerminalView) -> None:
        if view is not self.view:
            self._end_search()
            self.view = view
            self.views.setCurrentWidget(view)
            self.setFocusProxy(view)
        self.tab = current
        self._note.setText(current.note if current else "")
        self.show_selection()
        if self._shown != (shown := (tabs, view.terminal_id)):
            self._shown = shown
            clear_layout(self._tabs)
            for tab in tabs:
                self._tabs.addWidget(self._button_for(tab, tab is current))

    def remove(self, view: TerminalView) -> None:
        if view is self.view:
            self._end_search()
            self.view = self.tab = None
        view.hide()
        self.views.removeWidget(view)
        view.deleteLater()

    def show_selection(self) -> None:
        self.attach_button.setVisible(self.view is not None and self.view.frame.has_selection)

    def show_find(self) -> None:
        self._find.open()

    def ask_to_stop(self, program: str, stop: Callable[[], object]) -> None:
        stay, go = Button("Cancel"), Button("Stop and close", "danger")
        question = Label(f"{program} is still running in this terminal.", wrap=True)
        content = column(question, row(STRETCH, stay, go), spacing=Space.L, margins=Space.L)
        popup = Popup(self.window(), content, 380)
        popup.setFocusProxy(stay)
        stay.clicked.connect(popup.dismiss)
        go.clicked.connect(popup.dismiss)
        go.clicked.connect(lambda: stop())
        popup.open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._leave_find()
        else:
            event.ignore()

    def _button_for(self, tab: Tab, is_current: bool) -> _TabButton:
        button = _TabButton(tab)
        button.setChecked(is_current)
        button.clicked.connect(lambda: self.chosen.emit(tab.terminal_id))
        button.middle_clicked.connect(lambda: self.close_requested.emit(tab.terminal_id))
        return button

    def _search(self, *, older: bool = True) -> None:
        def show(found: Found) -> None:
            words = f"{found.number:,} of {found.count:,}" if found.count else "No matches"
            self._find.count.setText(words if needle else "")

        needle = self._find.take_text()
        if self.view is not None:
            work = self._bridge.service.terminals.find(self.view.terminal_id, needle, older)
            self._bridge.run(work, show, owner=self)

    def _end_search(self) -> None:
        if not self._find.isHidden():
            self._find.hide()
            self._search()

    def _leave_find(self) -> None:
        self.setFocus()
        self._end_search()
