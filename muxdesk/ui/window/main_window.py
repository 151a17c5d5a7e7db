"""Puts the panes together. Those that the first paint does not need are built on first use."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from muxdesk.conversation.events import Alert, Event, FolderShared
from muxdesk.conversation.parts import Text, ToolResult
from muxdesk.conversation.sessions import SearchHit
from muxdesk.protocol.client import keep_working
from muxdesk.protocol.routing import host_of, on_host
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Command, CommandRegistry
from muxdesk.ui.sessions.operations import ChatOperations
from muxdesk.ui.sessions.rows import folder_name
from muxdesk.ui.sessions.sidebar import Sidebar
from muxdesk.ui.snapshot import SavedLayout, Snapshot
from muxdesk.ui.theme import current_theme
from muxdesk.ui.widgets.layout import column
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.attention import Attention
from muxdesk.ui.window.chat_pane import ChatPane
from muxdesk.ui.window.columns import Columns
from muxdesk.ui.window.menus import Menus
from muxdesk.ui.window.prompts import ask_to_quit, unfinished_work

if TYPE_CHECKING:
    from muxdesk.protocol.experiments import Miss
    from muxdesk.protocol.file_lines import FileLine
    from muxdesk.ui.hosts.opening import HostOpener
    from muxdesk.ui.inspector.panel import Inspector
    from muxdesk.ui.settings.pane import SettingsPane
    from muxdesk.ui.welcome.page import WelcomePage
    from muxdesk.ui.window.palette import Palette
    from muxdesk.ui.window.terminal_dock import TerminalDock

_WHEEL_NOTCH = 120


class MainWindow(QMainWindow):
    closed = Signal()

    def __init__(
        self,
        bridge: Bridge,
        snapshot: Snapshot,
        commands: Iterable[Command],
        folder: str | None = None,
    ) -> None:
        super().__init__()
        self._saved, self._last_messages = snapshot.layout, snapshot.last_messages
        self._painted = self._started = self._quitting = False
        self._has_faulty_settings = snapshot.has_faulty_settings
        self._wheel_turned = 0
        # A folder on a host is opened once the service is up.
        self._place_to_open = folder if host_of(folder) else None
        folder = None if self._place_to_open else folder
        self.chats = Chats(bridge, snapshot, self)
        self.commands = CommandRegistry(self, self.chats, commands)
        self._apply_appearance()
        if folder is None and self._saved.chat_id in self.chats.sessions:
            self.chats.open(self._saved.chat_id)
        else:
            self.chats.new_chat(folder or self._saved.folder or None)
        # From the outside in, because a widget that changes parent is styled again, children too.
        self.setCentralWidget(central := QWidget())
        self._bars, self._pages = column(spacing=0), QStackedWidget(central)
        central.setLayout(layout := column(self._bars, spacing=0))
        layout.addWidget(self._pages, 1)
        self.toasts = Toasts(self._pages)
        self.operations = ChatOperations(self.chats, self.toasts, self)
        self.sidebar = Sidebar(self.chats, self.operations, map(str, self._saved.collapsed_groups))
        self.chat = ChatPane(self.chats, self.commands)
        self.columns = Columns(self.sidebar, self.chat, self._saved, self._pages)
        self._pages.addWidget(self.columns)
        self._menus = Menus(self, self.chats, self.commands)
        Attention(self.chats, self.chat)
        self._connect()
        self._restore_geometry()
        self._show_title()
        self.chat.composer.setFocus()
        if not self.chats.current.model and not snapshot.sessions:
            # Only the service knows whether the chat or the welcome page comes first.
            self._show_page(QWidget())
        for notice in snapshot.notices:
            bridge.alert(notice, "warning")

    @cached_property
    def inspector(self) -> "Inspector":
        from muxdesk.ui.inspector.panel import Inspector

        inspector = Inspector(self.chats.bridge)
        inspector.commit_requested.connect(self.commands.runner("commit"))
        inspector.close_requested.connect(self.commands.runner("toggle_inspector"))
        inspector.attach_requested.connect(self.chat.composer.intake.add_part)
        inspector.attach_requested.connect(lambda: self.chat.composer.setFocus())
        inspector.show_session(self.chats.current_id or None)
        self.chats.switched.connect(lambda: inspector.show_session(self.chats.current_id or None))
        inspector.widen_requested.connect(self.columns.widen_inspector)
        self.columns.widened.connect(inspector.set_widened)
        self.columns.set_inspector(inspector)
        return inspector

    @cached_property
    def terminals(self) -> "TerminalDock":
        from muxdesk.ui.window.terminal_dock import TerminalDock

        dock = TerminalDock(self.chats, self.chat, self._saved.terminal_share)
        dock.wanted.connect(self.show_chat)
        return dock

    @cached_property
    def hosts(self) -> "HostOpener":
        from muxdesk.ui.hosts.opening import HostOpener

        return HostOpener(self, self.chats, self.toasts, self.new_chat)

    @cached_property
    def settings(self) -> "SettingsPane":
        from muxdesk.ui.settings.pane import SettingsPane

        pane = SettingsPane(self.chats.bridge)
        pane.close_requested.connect(self.show_chat)
        pane.miss_chosen.connect(self._show_miss)
        return pane

    @cached_property
    def welcome(self) -> "WelcomePage":
        from muxdesk.ui.welcome.page import WelcomePage

        page = WelcomePage(self.chats.bridge)
        page.ready.connect(self.commands.runner("new_chat"))
        page.import_requested.connect(self.commands.runner("import_chats"))
        page.session_requested.connect(self.open_chat)
        page.settings_requested.connect(self.show_settings)
        return page

    @cached_property
    def command_palette(self) -> "Palette":
        from muxdesk.ui.window.palette import Palette

        palette = Palette(self, self.chats, self.commands)
        palette.settings_requested.connect(self.show_settings)
        palette.chat_requested.connect(self.open_chat)
        return palette

    def show_chat(self) -> None:
        self.columns.widen_inspector(False)
        if self._pages.currentWidget() is not self.columns:
            self._pages.setCurrentWidget(self.columns)
            self.chat.composer.setFocus()

    def show_settings(self, page: str = "") -> None:
        self.settings.show_session(self.chats.sessions.get(self.chats.current_id))
        self._show_page(self.settings)
        if page:
            self.settings.show_page(page)

    def show_welcome(self) -> None:
        self._show_page(self.welcome)

    def show_inspector(self, tab: str) -> None:
        self.inspector.show_tab(tab)
        self.columns.show_inspector(True)

    def new_chat(self, folder: str | None) -> None:
        self.chats.new_chat(folder)
        self._start_typing()

    def open_chat(self, session_id: str) -> None:
        self.chats.open(session_id)
        self._start_typing()

    def come_forward(self, folder: str | None = None) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()
        if folder and host_of(folder):
            self.hosts.open(folder)
        elif folder is not None:
            self.new_chat(folder)

    def quit(self) -> None:
        """Close without asking."""
        self._quitting = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        terminals = self.terminals.opened if self._started else ()
        if not self._quitting and (work := unfinished_work(self.chats, terminals)):
            event.ignore()
            self.come_forward()
            stop = partial(self._stop_and_quit, {each.host for each in work})
            ask_to_quit(
                self, work, self.chats.bridge.online_hosts, stop, self._quit_and_keep_working
            )
            return
        if self._started:
            self.chats.before_quitting()
            self.chat.composer.drafts.save()
            self._layout_keeper.save()
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape or event.isAutoRepeat():
            super().keyPressEvent(event)
        elif self._pages.currentWidget() is not self.columns:
            self.show_chat()
        elif self._focus_is_in(self.columns.inspector):
            self.commands.run("toggle_inspector")
        elif self._focus_is_in(self.sidebar) or self._focus_is_in(self.chat.below):
            self.chat.composer.setFocus()
        elif self.chats.activity != "idle":
            self.chats.stop()
        else:
            self.toasts.dismiss_all()
            self.chat.composer.setFocus()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            # A touchpad sends many small turns for each notch of a wheel.
            self._wheel_turned += event.angleDelta().y()
            if abs(self._wheel_turned) >= _WHEEL_NOTCH:
                self.commands.run("zoom_in" if self._wheel_turned > 0 else "zoom_out")
                self._wheel_turned = 0

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self._started and self.isActiveWindow():
            self.chats.refresh()
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._painted:
            self._painted = True
            QTimer.singleShot(0, self, self._after_first_paint)

    def _focus_is_in(self, panel: QWidget | None) -> bool:
        return (
            panel is not None
            and panel.isVisible()
            and panel.isAncestorOf(self.focusWidget() or self)
        )

    def _stop_and_quit(self, hosts: set[str]) -> None:
        self.chats.bridge.hosts_to_stop = hosts
        self.quit()

    def _quit_and_keep_working(self) -> None:
        self.chats.bridge.run(keep_working(), lambda _: self.quit(), owner=self)

    def _after_first_paint(self) -> None:
        page, self._last_messages = self._last_messages, None
        try:
            if page is not None and self.chats.current_id == self._saved.chat_id:
                self.chat.preview(page)
        finally:
            self._menus.fill()
            self.chats.start()

    def _finish_starting(self) -> None:
        from muxdesk.ui.window.layout_keeper import LayoutKeeper
        from muxdesk.ui.window.troubles import TroubleBars

        TroubleBars(self.chats.bridge, self._bars, lambda: self.show_settings("storage"))
        self._layout_keeper = LayoutKeeper(self.chats, self.chat, self._saved, self._present_layout)
        self.terminals.catch_up()
        self._started = True
        if (self.chats.current.model or self._has_faulty_settings) and not self.chats.sessions:
            self.show_chat()
        if self._saved.inspector_tab and not self.columns.inspector_open:
            self.show_inspector(self._saved.inspector_tab)
        if self._place_to_open:
            self.hosts.open(self._place_to_open)

    def _welcome_new_user(self) -> None:
        # A host may have keys of its own.
        if not (self._has_faulty_settings or self._place_to_open or self.chats.host):
            self.show_welcome()

    def _connect(self) -> None:
        header, sidebar, runner = self.chat.header, self.sidebar, self.commands.runner
        self.commands.starting.connect(self._prepare_for)
        self.commands.refused.connect(self._on_command_refused)
        self.chats.bridge.event.connect(self._on_event)
        self.chats.bridge.file_wanted.connect(self._show_file)
        self.chats.bridge.page_offered.connect(self._offer_page)
        self.chat.connect_requested.connect(lambda host: self.hosts.reconnect(host))
        self.chat.setup.folder.host_requested.connect(runner("open_on_host"))
        self.chat.setup.folder.new_chat_requested.connect(self.new_chat)
        self.chats.started.connect(self._finish_starting)
        self.chats.started_without_model.connect(self._welcome_new_user)
        self.chats.changed.connect(self._show_title)
        self.chats.switched.connect(self.show_chat)
        self.chats.settings_changed.connect(self._apply_appearance)
        sidebar.picked.connect(self._start_typing)
        sidebar.new_button.clicked.connect(runner("new_chat"))
        sidebar.settings_button.clicked.connect(runner("show_settings"))
        sidebar.palette_button.clicked.connect(runner("show_palette"))
        header.sidebar_button.clicked.connect(runner("toggle_sidebar"))
        header.inspector_button.clicked.connect(runner("toggle_inspector"))
        header.terminal_button.clicked.connect(lambda: self.terminals.toggle_shown())
        self.chat.setup.branch.command_chosen.connect(self.commands.run)
        header.jobs.clicked.connect(lambda: self.show_inspector("jobs"))
        self.chat.log_requested.connect(self._show_log)
        self.chat.changes_requested.connect(self._show_changes)
        self.chat.settings_requested.connect(self.show_settings)
        self.chat.folder_requested.connect(runner("open_folder"))
        self.chat.setup_requested.connect(self.show_welcome)
        self.chat.composer.model_needed.connect(self._ask_for_a_model)

    def _prepare_for(self, command: Command) -> None:
        # A shortcut could change the chat under a popup that is about another.
        for popup in self.findChildren(Popup):
            if popup.isVisible():
                popup.dismiss()
        if command.needs is not None:
            self.show_chat()

    def _on_command_refused(self, chat_id: str, reason: str, typed: str) -> None:
        self.toasts.show(reason, "warning")
        if typed:
            self.chat.composer.drafts.add(chat_id, (Text(typed),))

    def _show_page(self, page: QWidget) -> None:
        if self._pages.indexOf(page) < 0:
            self._pages.addWidget(page)
        self._pages.setCurrentWidget(page)
        page.setFocus()

    def _show_log(self, log_id: str, result: ToolResult | None) -> None:
        self.inspector.show_log(log_id, result)
        self.columns.show_inspector(True)

    def _show_file(self, place: "FileLine") -> None:
        self._pages.setCurrentWidget(self.columns)
        self.inspector.show_file(place)
        if not self.columns.inspector_open:
            self.columns.show_inspector(True)
        self.inspector.focus_page()

    def _show_miss(self, miss: "Miss") -> None:
        def show(depth: int) -> None:
            self.chats.open(
                miss.session_id, SearchHit(miss.session_id, "", miss.message_id, depth, "", (0, 0))
            )
            if miss.log_id:
                self._show_log(miss.log_id, None)

        bridge = self.chats.bridge
        bridge.run(
            bridge.service.sessions.reveal(miss.session_id, miss.message_id), show, owner=self
        )

    def _show_changes(self, turn_id: str) -> None:
        self.inspector.show_changes(turn_id)
        self.columns.show_inspector(True)

    def _offer_page(self, host: str, url: str, is_sign_in: bool) -> None:
        from muxdesk.ui.forwards import Forwards
        from muxdesk.ui.transcript.links import open_link

        def go() -> None:
            open_link(url, self.chats.bridge, on_host(host, ""))

        if is_sign_in and Forwards.of(self.chats.bridge).open_sign_in(url, host):
            return
        # Encoded and without a login, so that nothing in it can hide where it leads.
        address = QUrl(url)
        address.setUserInfo("")
        shown = address.toEncoded().toStdString().replace("://@", "://", 1)
        self.toasts.show(f"{host} asks to open {shown}", action=("Open", go))

    def _ask_for_a_model(self) -> None:
        text = "There is no model to send this to yet. Your message stays here."
        self.toasts.show(text, action=("Set up", self.show_welcome))

    def _start_typing(self) -> None:
        self.show_chat()
        self.chat.composer.setFocus()

    def _show_title(self) -> None:
        # Qt takes "[*]" for its own marker unless it is doubled.
        title = self.chats.current.title.replace("[*]", "[*][*]")
        self.setWindowTitle(f"{title} — muxdesk" if title else "muxdesk")

    def _apply_appearance(self) -> None:
        appearance = self.chats.settings.appearance
        current_theme().apply(appearance.theme, appearance.zoom_percent)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, FolderShared):
            self._warn_of_shared_folder(event)
        elif isinstance(event, Alert):
            self.toasts.show(event.text, event.level)

    def _warn_of_shared_folder(self, event: FolderShared) -> None:
        def move() -> None:
            self.open_chat(event.session_id)
            self.commands.run("use_worktree")

        chat = self.chats.sessions.get(event.session_id)
        text = (
            f"Another chat is working in {folder_name(event.folder)}, so their changes may clash."
        )
        can_move = event.in_repository and chat is not None and chat.project is None
        self.toasts.show(text, "warning", ("Use a worktree", move) if can_move else None)

    def _present_layout(self) -> SavedLayout:
        chats, columns = self.chats, self.columns
        return SavedLayout(
            geometry=self.saveGeometry().toBase64().toStdString(),
            sidebar_shown=columns.sidebar_wanted,
            sidebar_width=columns.sidebar_width,
            inspector_tab=self.inspector.tab if columns.inspector_open else "",
            inspector_width=columns.inspector_width,
            collapsed_groups=sorted(self.sidebar.collapsed),
            chat_id=chats.current_id,
            folder=chats.current.project_folder or "",
            default_model=chats.defaults.model,
            picked_model=chats.picked_model,
            terminal_share=self.terminals.share,
        )

    def _restore_geometry(self) -> None:
        self.setMinimumSize(760, 480)
        if not self.restoreGeometry(QByteArray.fromBase64(self._saved.geometry.encode())):
            self.resize(self.screen().availableSize().boundedTo(QSize(1240, 800)))
