"""Which terminals each chat has, and which one shows. The panel is built when first asked for."""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QApplication

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import Event, JobChanged
from muxdesk.conversation.parts import Attachment
from muxdesk.conversation.sessions import Job
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.routing import THIS_COMPUTER, host_of
from muxdesk.protocol.terminals import (
    EditorWaiting,
    TerminalDrawn,
    TerminalInfo,
    TerminalsChanged,
    task_terminal_id,
)
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.editor import open_in_viewer
from muxdesk.ui.transcript.links import open_link
from muxdesk.ui.window.chat_pane import ChatPane

if TYPE_CHECKING:
    from muxdesk.ui.terminal.panel import Tab, TerminalPanel
    from muxdesk.ui.terminal.view import TerminalView

# Of the chat's column, in percent.
_SMALLEST, _LARGEST = 15, 95
# The key of the view whose shell is being started.
_STARTING = ""


class TerminalDock(QObject):
    # A terminal has opened that the chat must be in view for.
    wanted = Signal()

    def __init__(self, chats: Chats, pane: ChatPane, share: int) -> None:
        super().__init__(pane)
        self._chats, self._bridge, self._pane = chats, chats.bridge, pane
        self._service = chats.bridge.service.terminals
        self.share, self._is_enlarged = share, False
        self.opened: tuple[TerminalInfo, ...] = ()
        self._views: dict[str, TerminalView] = {}
        self._is_starting = False
        # The chats that terminals have moved to. A list that is on its way may not know yet.
        self._moved: dict[str, str] = {}
        # By chat: whether its panel is open, and the terminals that it has shown, the latest last.
        self._open: set[str] = set()
        self._history: dict[str, list[str]] = {}
        # The tab of a command that ended under the user's hands.
        self._ended: Tab | None = None
        # The terminals that the panel was opened for. It closes again when they end.
        self._visitors: set[str] = set()
        # The user's own commands that have asked for input.
        self._offered: set[str] = set()
        chats.changed.connect(self._refresh)
        chats.stored.connect(self._follow_new_chat)
        self._bridge.event.connect(self._on_event)
        self._bridge.restarted.connect(lambda: self._on_listed(THIS_COMPUTER, ()))
        self._bridge.host_started.connect(self._start_afresh)
        self._bridge.host_changed.connect(self._on_host_changed)
        pane.header.interactive.clicked.connect(self._show_command)

    def catch_up(self) -> None:
        """A service that worked in the background may have terminals."""
        for host in (THIS_COMPUTER, *self._bridge.online_hosts):
            self._start_afresh(host)

    def _start_afresh(self, host: str) -> None:
        """The views go, since a new connection watches none of them."""
        self._on_listed(host, ())
        self._bridge.run(self._bridge.on(host).terminals.list(), partial(self._on_listed, host))

    def _on_host_changed(self, host: str) -> None:
        if host not in self._bridge.hosts:
            self._on_listed(host, ())

    @cached_property
    def panel(self) -> "TerminalPanel":
        from muxdesk.ui.terminal.panel import TerminalPanel

        panel = TerminalPanel(self._bridge)
        panel.chosen.connect(self.show)
        panel.close_requested.connect(self._close)
        panel.new_button.clicked.connect(self.new)
        panel.hide_button.clicked.connect(self.hide)
        panel.attach_button.clicked.connect(self._attach)
        panel.grip.dragged.connect(self._grow)
        panel.grip.double_clicked.connect(self.toggle_size)
        self._pane.share_with(panel, self.share)
        return panel

    @property
    def shown_panel(self) -> "TerminalPanel | None":
        return self.panel if "panel" in self.__dict__ and self.panel.isVisible() else None

    @property
    def has_focus(self) -> bool:
        panel, focused = self.shown_panel, self._pane.window().focusWidget()
        return panel is not None and focused is not None and panel.isAncestorOf(focused)

    def toggle(self) -> None:
        """Goes to the terminal, or from it back to the composer."""
        if self.has_focus:
            self.hide()
        elif self._choices(self._tabs()):
            self.show()
        else:
            self.new()

    def toggle_shown(self) -> None:
        (self.hide if self.shown_panel else self.toggle)()

    def toggle_size(self) -> None:
        self._is_enlarged = not self._is_enlarged
        self._pane.share_with(self.panel, _LARGEST if self._is_enlarged else self.share)
        if not self.has_focus:
            self.toggle()

    def show(self, terminal_id: str | None = None, *, focus: bool = True) -> None:
        chat_id = self._chats.current_id
        self._open.add(chat_id)
        if terminal_id is not None:
            earlier = (each for each in self._history.get(chat_id, ()) if each != terminal_id)
            self._history[chat_id] = [*earlier, terminal_id]
        self._refresh()
        if focus:
            self.panel.setFocus()

    def hide(self) -> None:
        self._open.discard(self._chats.current_id)
        self._leave()

    def new(self) -> None:
        chat = self._chats.current
        self._start(partial(self._service.open, chat.id, chat.folder), visits=False)

    def _start(
        self, open_at: Callable[[int, int], Coroutine[Any, Any, TerminalInfo]], *, visits: bool
    ) -> None:
        def on_ended(outcome: TerminalInfo | MuxdeskError) -> None:
            self._is_starting = False
            if isinstance(outcome, MuxdeskError):
                self._bridge.show_error(outcome)
            else:
                self._views[outcome.id] = self._views.pop(_STARTING)
                self._history.setdefault(chat.id, []).append(outcome.id)
                if visits:
                    self._visitors.add(outcome.id)
                view.connect_to(outcome.id)
            self._refresh()

        if self._is_starting:
            return
        self._is_starting = True
        chat, view = self._chats.current, self._view_for(_STARTING)
        self.show(_STARTING)
        # The program should start at the size that it will be shown at.
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        work = open_at(*view.capacity)
        self._bridge.run(work, on_ended, on_ended, owner=self)

    def _own_terminals(self) -> list[TerminalInfo]:
        chat = self._chats.current
        return [
            each
            for each in self.opened
            if each.session_id in (None, chat.id)
            and host_of(each.id) == self._chats.host
            # Each folder's new chat has terminals of its own.
            and (each.session_id != NEW_CHAT or chat.folder in (None, each.folder))
        ]

    def _commands(self) -> dict[str, Job]:
        jobs = (job for job in self._chats.live.running_jobs if job.interactive)
        return {task_terminal_id(self._chats.current_id, job.process_id): job for job in jobs}

    def _tabs(self) -> "list[Tab]":
        from muxdesk.ui.terminal.panel import Tab

        tabs, folder = [], self._chats.current.folder
        for each in self._own_terminals():
            title = each.program or each.name
            if each.session_id is not None and folder not in (None, each.folder):
                title += f" · {PurePath(each.folder).name}"
            tabs.append(Tab(each.id, title, f"{each.name} in {each.folder}", each.program))
        for terminal_id, job in self._commands().items():
            note = "The model reads this, except for passwords."
            tabs.append(Tab(terminal_id, job.name, job.script[:1500], job.name, "activity", note))
        return [*tabs, self._ended] if self._ended else tabs

    def _choices(self, tabs: "list[Tab]") -> list[str]:
        """What the panel may show, the best last. A command's tab must have been asked for."""
        known = {tab.terminal_id for tab in tabs} | ({_STARTING} if self._is_starting else set())
        recent = (each for each in self._history.get(self._chats.current_id, ()) if each in known)
        return [*(each.id for each in self._own_terminals()), *recent]

    def _refresh(self) -> None:
        chat_id = self._chats.current_id
        if "panel" not in self.__dict__ and chat_id not in self._open:
            return
        had_focus, before = self.has_focus, self.panel.view
        self._note_ended_command(had_focus)
        tabs = self._tabs()
        known, choices = {tab.terminal_id for tab in tabs}, self._choices(tabs)
        history = self._history.get(chat_id, [])
        if history and history[-1] in self._visitors - known:
            self._visitors.remove(history[-1])
            self._open.discard(chat_id)
        if chat_id in self._open and choices:
            current = choices[-1]
            tab = next((each for each in tabs if each.terminal_id == current), None)
            self.panel.show_tabs(tabs, tab, self._view_for(current))
            self.panel.show()
            if had_focus and self.panel.view is not before:
                self.panel.setFocus()
        else:
            self._open.discard(chat_id)
            if had_focus:
                self._pane.composer.setFocus()
            self.panel.hide()
        known.update(each.id for each in self.opened)
        for gone in self._views.keys() - known - ({_STARTING} if self._is_starting else set()):
            self.panel.remove(self._views.pop(gone))

    def _note_ended_command(self, has_focus: bool) -> None:
        """Its tab stays and takes the keys, or the rest of a password could go into a message."""
        tab, prefix = self.panel.tab, task_terminal_id(self._chats.current_id, "")
        if tab is None or not tab.terminal_id.startswith(prefix):
            self._ended = None
        elif has_focus and self.panel.view and tab.terminal_id not in self._commands():
            self._ended = replace(tab, program="", note="It has ended. Press Enter to close.")
            self.panel.view.has_ended = True
            self.panel.view.update()

    def _visit(self, terminal_id: str, *, focus: bool) -> None:
        if self._chats.current_id not in self._open:
            self._visitors.add(terminal_id)
        self.show(terminal_id, focus=focus)

    def _view_for(self, terminal_id: str) -> "TerminalView":
        from muxdesk.ui.terminal.view import TerminalView

        if terminal_id not in self._views:
            view = TerminalView(self._bridge, is_borrowed=terminal_id in self._commands())
            view.link_requested.connect(
                lambda link, own: open_link(
                    link, self._bridge, self._chats.current_id, prefer_own=own
                )
            )
            view.action_requested.connect(self._perform)
            view.file_requested.connect(self._open_file)
            view.selection_changed.connect(self.panel.show_selection)
            view.dismissed.connect(self._leave)
            view.terminal_id = terminal_id
            self._views[terminal_id] = view
            self.panel.views.addWidget(view)
        return self._views[terminal_id]

    def _perform(self, action: str) -> None:
        if action == "find":
            self.panel.show_find()
        elif action == "attach":
            self._attach()
        elif self.panel.view and self.panel.view.terminal_id:
            ids = [tab.terminal_id for tab in self._tabs()]
            step = 1 if action == "next_tab" else -1
            self.show(ids[(ids.index(self.panel.view.terminal_id) + step) % len(ids)])

    def _open_file(self, place: FileLine) -> None:
        open_in_viewer(self._bridge, place)

    def _attach(self) -> None:
        def add(attachment: Attachment) -> None:
            if self._chats.current_id == chat_id:
                self._pane.composer.intake.add_part(attachment)
                self._pane.composer.setFocus()

        chat_id = self._chats.current_id
        if (view := self.panel.view) is not None:
            self._bridge.run(self._service.attachment(view.terminal_id, chat_id), add, owner=self)

    def _close(self, terminal_id: str) -> None:
        def close() -> None:
            if job := self._commands().get(terminal_id):
                jobs = self._bridge.service.jobs
                self._bridge.run(jobs.terminate(self._chats.current_id, job.process_id))
            else:
                self._bridge.run(self._service.close(terminal_id))

        tab = next((each for each in self._tabs() if each.terminal_id == terminal_id), None)
        if tab is not None and tab == self._ended:
            self._leave()
        elif tab is not None and tab.program:
            self.panel.ask_to_stop(tab.program, close)
        else:
            close()

    def _show_command(self) -> None:
        commands = self._commands()
        if commands:
            self._visit(max(commands, key=lambda each: commands[each].waiting), focus=False)

    def _leave(self) -> None:
        if self.has_focus:
            self._pane.composer.setFocus()
        self._ended = None
        self._refresh()

    def _grow(self, pixels: int) -> None:
        share = self._pane.share_after_growing(self.panel, pixels)
        self.share, self._is_enlarged = max(_SMALLEST, min(share, _LARGEST)), False
        self._pane.share_with(self.panel, self.share)

    def _follow_new_chat(self, session_id: str) -> None:
        moved = tuple(each.id for each in self._own_terminals() if each.session_id == NEW_CHAT)
        self._moved |= dict.fromkeys(moved, session_id)
        self._take_list(self.opened)
        if moved:
            self._bridge.run(self._service.move(moved, session_id))
        self._history[session_id] = self._history.pop(NEW_CHAT, [])
        if NEW_CHAT in self._open:
            self._open ^= {NEW_CHAT, session_id}

    def _on_listed(self, host: str, terminals: tuple[TerminalInfo, ...]) -> None:
        self._take_list((*(each for each in self.opened if host_of(each.id) != host), *terminals))
        self._refresh()

    def _take_list(self, terminals: tuple[TerminalInfo, ...]) -> None:
        self.opened = tuple(
            replace(each, session_id=self._moved.get(each.id, each.session_id))
            for each in terminals
        )

    def _on_event(self, event: Event) -> None:
        match event:
            case TerminalDrawn(terminal_id, frame):
                if view := self._views.get(terminal_id):
                    view.show_frame(frame)
                self._bridge.run(self._service.acknowledge(terminal_id))
            case TerminalsChanged(terminals, host):
                self._on_listed(host, terminals)
            case EditorWaiting():
                self.wanted.emit()
                self._start(self._service.open_editor, visits=self.shown_panel is None)
            case JobChanged(chat_id, job) if job.by_user and job.waiting:
                if job.log_id not in self._offered and chat_id == self._chats.current_id:
                    self._offered.add(job.log_id)
                    editor = self._pane.composer.editor
                    is_free = editor.hasFocus() and not editor.toPlainText()
                    self._visit(task_terminal_id(chat_id, job.process_id), focus=is_free)
