"""The Changes tab: a turn, the chat, the uncommitted work or the branch, to review and undo."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import listed
from muxdesk.conversation.events import ApprovalRequested, Event
from muxdesk.protocol.changes import MAX_SNAPSHOT_BYTES, Review, Scope, UndoSelection
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.editor import open_in_editor
from muxdesk.ui.inspector.log.find_bar import FindBar
from muxdesk.ui.review.feed import ReviewFeed
from muxdesk.ui.review.file_list import FileList
from muxdesk.ui.review.notes import Notes
from muxdesk.ui.review.section import Section
from muxdesk.ui.review.toolbar import Toolbar
from muxdesk.ui.review.undo_dialog import offer_undo
from muxdesk.ui.review.unsent import CommentButtons, UnsentComments
from muxdesk.ui.review.view import DiffView
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.empty_state import EmptyState
from muxdesk.ui.widgets.labels import ElidedLabel
from muxdesk.ui.widgets.layout import STRETCH, Divider, column, row

# From these widths on there is room for the file list, and for two columns of code beside it.
_LIST_FROM, _SPLIT_FROM, _LIST_WIDTH = 760, 1180, 250
_NOTHING = {
    "turn": (
        "No changes",
        "What a turn's edits and commands change appears here, with a way back.",
    ),
    "chat": ("No changes", "What this chat's edits and commands change appears here."),
    "uncommitted": ("Nothing uncommitted", "Everything is committed."),
    "branch": ("No changes on this branch", "This branch matches its base."),
}
_LEFT_OUT = (
    "Checkpoints leave out dependencies, build output "
    f"and files over {MAX_SNAPSHOT_BYTES >> 20} MB."
)


class ChangesTab(QWidget):
    """It reads the disk only while it shows."""

    widen_requested = Signal(bool)
    view_requested = Signal(str, object)
    commit_requested = Signal()

    def __init__(self, bridge: Bridge, unsent: UnsentComments) -> None:
        super().__init__()
        self._bridge, self._unsent = bridge, unsent
        self._widened = False
        self._feed = ReviewFeed(bridge, self)
        self._toolbar, self._notes, self._find = Toolbar(), Notes(), FindBar()
        self._list, self._view = FileList(), DiffView("Diff")
        self._body = QSplitter(handleWidth=1, childrenCollapsible=False)
        self._body.addWidget(self._list)
        self._body.addWidget(self._view)
        self._body.setStretchFactor(1, 1)
        self._body.setSizes([_LIST_WIDTH, _LIST_FROM - _LIST_WIDTH])
        self._empty = EmptyState("diff", "")
        self._status = ElidedLabel("", "caption")
        self._redo = Button("Redo", "ghost", "redo")
        buttons = CommentButtons(unsent)
        buttons.acting.connect(self.take_focus)
        footer = row(self._status, STRETCH, self._redo, buttons, spacing=Space.XS)
        footer.setContentsMargins(Space.M, Space.XS, Space.S, Space.XS)
        footer.addStrut(30)
        top = (self._toolbar, self._notes, self._find, Divider())
        layout = column(*top, self._body, self._empty, Divider(), footer, spacing=0)
        for filling in (self._body, self._empty):
            layout.setStretchFactor(filling, 1)
        self.setLayout(layout)
        self._toolbar.split.setChecked(True)
        self._connect()
        self._show([])

    def show_session(self, session_id: str | None) -> None:
        self._toolbar.offer_checkout(False)
        self._show_scope(session_id, "chat" if self._feed.scope == "chat" else "turn")

    def show_turn(self, turn_id: str) -> None:
        self._show_scope(self._feed.session_id, "turn", turn_id)

    def show_find(self) -> None:
        self._find.open()

    def set_widened(self, widened: bool) -> None:
        self._widened = widened
        label = "Back to the chat" if widened else "Use the whole window"
        self._toolbar.widen.set_icon("narrow" if widened else "widen", label, "Esc" * widened)

    def take_focus(self) -> None:
        """Also while the diff is on its way. Without changes, the scopes have the keys."""
        scope = self._toolbar.scope.buttons[self._feed.scope]
        (scope if self._body.isHidden() else self._view).setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._feed.watch(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self._feed.watch(False)
        self._view.comments.finish()

    def changeEvent(self, event: QEvent) -> None:
        # The user may be back from their editor.
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self._feed.refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def event(self, event: QEvent) -> bool:
        # The window's Find would bring the chat back first.
        if isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Find):
            if event.type() == QEvent.Type.KeyPress:
                self.show_find()
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._find.isVisible():
            self._close_find()
        elif event.key() == Qt.Key.Key_Escape and self._widened:
            self.widen_requested.emit(False)
        else:
            event.ignore()

    @property
    def _review(self) -> Review:
        return self._feed.review or Review(self._feed.scope)

    def _connect(self) -> None:
        toolbar, view, feed = self._toolbar, self._view, self._feed
        feed.changed.connect(self._show)
        current_theme().changed.connect(self._fit)
        self._bridge.event.connect(self._on_event)
        toolbar.scope.changed.connect(lambda scope: self._show_scope(feed.session_id, scope))
        toolbar.turn_chosen.connect(self.show_turn)
        toolbar.file_chosen.connect(view.go_to_file)
        toolbar.file_chosen.connect(lambda: view.setFocus())
        toolbar.split.toggled.connect(self._fit)
        toolbar.widen.clicked.connect(lambda: self.widen_requested.emit(not self._widened))
        toolbar.undo.clicked.connect(lambda: self._undo(self._review.standing))
        toolbar.redo.clicked.connect(lambda: self._undo(self._review.undone))
        toolbar.commit.clicked.connect(self.commit_requested)
        view.undo_requested.connect(self._undo)
        view.open_requested.connect(partial(open_in_editor, self._bridge))
        view.view_requested.connect(self.view_requested)
        self._unsent.show_in(view.comments)
        self._unsent.changed.connect(self._show_footer)
        view.scrolled.connect(self._follow)
        self._list.chosen.connect(view.go_to_file)
        self._find.edited.connect(partial(self._find_next, 0))
        self._find.stepped.connect(self._find_next)
        self._find.closed.connect(self._close_find)
        self._redo.clicked.connect(self._redo_last)

    def _on_event(self, event: Event) -> None:
        is_question = (
            isinstance(event, ApprovalRequested) and event.session_id == self._feed.session_id
        )
        if is_question and self._widened:
            self._bridge.alert("The chat is waiting for your answer. Esc goes back to it.")

    def _show_scope(self, session_id: str | None, scope: str, turn_id: str | None = None) -> None:
        self._view.comments.finish()
        self._toolbar.scope.set_value(scope)
        self._feed.show(session_id, cast(Scope, scope), turn_id)

    def _show(self, changed: Sequence[Section]) -> None:
        feed, focused = self._feed, QApplication.focusWidget()
        was_ours = focused is not None and self.isAncestorOf(focused)
        self._view.can_undo = feed.scope in ("turn", "chat")
        self._list.show_sections(feed.sections)
        self._view.show_sections(feed.sections, changed)
        self._toolbar.show_review(feed.review, feed.sections)
        self._notes.show_notes(self._review.notes)
        waiting = feed.session_id is not None and not feed.review and not feed.problem
        failed = ("The changes cannot be listed", feed.problem)
        self._empty.set_text(*(failed if feed.problem else _NOTHING[feed.scope]))
        self._body.setVisible(bool(feed.sections) or waiting)
        self._empty.setVisible(not feed.sections and not waiting)
        self._show_footer()
        # Qt hands a hidden button's focus to whatever comes next, such as New chat.
        if was_ours and focused is not None and not focused.isVisibleTo(self):
            self.take_focus()

    def _show_footer(self) -> None:
        count = len(self._unsent.written)
        undone = None if count else self._review.last_undo
        if count:
            status = self._unsent.status
        elif undone:
            what = "a hunk of" if undone.redo.hunks else "changes to"
            status = f"You undid {what} {listed(undone.names, 2)}."
        else:
            status = _LEFT_OUT if self._view.can_undo else "Ignored files are left out."
        self._status.setText(status.encode(errors="replace").decode())
        self._status.set_role("small" if count or undone else "caption")
        self._redo.setVisible(undone is not None)

    def _fit(self) -> None:
        width = self.width() / current_theme().zoom
        self._list.setVisible(width >= _LIST_FROM)
        self._toolbar.set_one_line(width >= _LIST_FROM)
        self._toolbar.split.setVisible(width >= _SPLIT_FROM)
        self._view.set_split(width >= _SPLIT_FROM and self._toolbar.split.isChecked())

    def _follow(self) -> None:
        if self._view.sections:
            self._feed.read_from(self._view.top.section)
            self._list.follow(self._view.sections[self._view.top.section])

    def _undo(self, selection: UndoSelection) -> None:
        if self._feed.session_id:
            self.take_focus()
            offer_undo(self._bridge, self._feed.session_id, selection, self)

    def _redo_last(self) -> None:
        if undone := self._review.last_undo:
            self._undo(undone.redo)

    def _find_next(self, step: int) -> None:
        try:
            query = self._find.query()
            found = query is None or self._view.find_next(query, step)
        except MuxdeskError as error:
            self._find.show_problem(str(error))
        else:
            self._find.show_problem("")
            self._find.count.setText("" if found else "No matches")

    def _close_find(self) -> None:
        self.take_focus()
        self._find.hide()
