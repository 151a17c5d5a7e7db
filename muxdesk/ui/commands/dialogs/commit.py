"""Committing chosen files, with a message that the model drafts and the user can edit."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QPlainTextEdit
from shiboken6 import isValid

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.repository import Committed, FileStatus
from muxdesk.ui.chats import Chats
from muxdesk.ui.markdown.styled import reveal
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts
from muxdesk.ui.window.chat_pane import ChatPane

_KINDS = {"?": "new", "A": "new", "D": "deleted", "R": "renamed", "U": "conflict"}
_ROWS_SHOWN = 6
_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked
# By chat, the message and the files left out, which outlast a closed dialog or a refusing hook.
_unfinished: dict[str, tuple[str, set[str]]] = {}


def open_commit(chats: Chats, toasts: Toasts, pane: ChatPane) -> None:
    session_id, bridge = chats.current_id, chats.bridge

    def show(files: Sequence[FileStatus]) -> None:
        if not files:
            toasts.show("There is nothing to commit.")
        elif session_id == chats.current_id:
            CommitDialog(chats, toasts, pane, files).open()

    bridge.run(bridge.service.repository.uncommitted(session_id), show, owner=pane)


class CommitDialog(Popup):
    def __init__(
        self, chats: Chats, toasts: Toasts, pane: ChatPane, files: Sequence[FileStatus]
    ) -> None:
        content = column(margins=Space.L)
        super().__init__(pane.window(), content, 560)
        self._toasts, self._bridge = toasts, chats.bridge
        self._open_log = partial(_show_log, chats, pane, chats.current_id)
        self._session_id = chats.current_id
        self._paths = [each.path for each in files]
        self._drafting: Future[None] | None = None
        self._committing = False
        self._log_id = ""
        message, left_out = _unfinished.get(self._session_id, ("", set()))
        self._all = QCheckBox()
        self._files = _file_list(files, set(self._paths) - left_out)
        self._message = QPlainTextEdit(message, tabChangesFocus=True)
        self._message.setAccessibleName("Commit message")
        self._message.setFixedHeight(current_theme().px(112))
        self._problem = Label(role="danger", wrap=True, selectable=True)
        self._output = Label(role="mono", wrap=True, selectable=True)
        self._draft, self._log = Button("Draft", "ghost", "sparkle"), Button("Log", "ghost", "log")
        cancel, self._commit = Button("Close"), Button("Commit", "primary")
        branch = ElidedLabel(chats.head.label if chats.head else "", "muted")
        content.addLayout(row(Label("Commit", "heading"), branch, STRETCH, self._all))
        for widget in (self._files, self._message, self._problem, self._output):
            content.addWidget(widget)
        content.addLayout(row(self._draft, self._log, STRETCH, cancel, self._commit))
        self.setFocusProxy(self._message)
        self._all.clicked.connect(self._tick_all)
        self._files.itemChanged.connect(self._refresh)
        self._message.textChanged.connect(self._refresh)
        self._draft.clicked.connect(self._start_draft)
        self._log.clicked.connect(self._show_log)
        self._commit.clicked.connect(self._start_commit)
        cancel.clicked.connect(self.dismiss)
        QShortcut(QKeySequence("Ctrl+Return"), self, self._commit.click)
        self._report("")
        if not message and self._chosen():
            self._start_draft()

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop_drafting()

    def _chosen(self) -> list[str]:
        item = self._files.item
        return [path for at, path in enumerate(self._paths) if item(at).checkState() == _CHECKED]

    def _tick_all(self, ticked: bool) -> None:
        self._files.blockSignals(True)
        for at in range(self._files.count()):
            self._files.item(at).setCheckState(_CHECKED if ticked else _UNCHECKED)
        self._files.blockSignals(False)
        self._refresh()

    def _refresh(self) -> None:
        chosen, message = self._chosen(), self._message.toPlainText()
        self._all.setChecked(len(chosen) == len(self._paths))
        self._all.setText(f"{len(chosen):,} of {format_count(len(self._paths), 'file')}")
        self._message.setPlaceholderText("Drafting a message…" if self._drafting else "Message")
        self._draft.setEnabled(bool(chosen) and not self._drafting and not self._committing)
        self._commit.setEnabled(bool(chosen and message.strip()) and not self._committing)
        self._commit.set_text("Committing…" if self._committing else "Commit")
        # A draft that nobody touched would be stale by the next time.
        keeps = self._message.document().isModified() or self._committing or self._log_id
        if keeps or self._session_id in _unfinished:
            _unfinished[self._session_id] = message, set(self._paths).difference(chosen)

    def _report(self, problem: str, output: str = "") -> None:
        self._problem.say(problem)
        self._output.say(output)
        self._log.setVisible(bool(self._log_id))
        self._refresh()
        self.place()

    def _start_draft(self) -> None:
        work = self._bridge.service.repository.draft_message(self._session_id, self._chosen())
        drafted = partial(self._on_drafted, self._message.toPlainText())
        self._drafting = self._bridge.run(work, drafted, self._on_not_drafted, owner=self)
        self._report("")

    def _stop_drafting(self) -> None:
        if self._drafting is not None:
            self._drafting.cancel()
            self._drafting = None

    def _on_drafted(self, before: str, draft: str) -> None:
        self._drafting = None
        if self._message.toPlainText() == before and not self._committing:
            # As an edit, so that Undo brings back what it replaces.
            self._message.selectAll()
            self._message.insertPlainText(draft)
            self._message.document().setModified(bool(before))
            if not before:
                _unfinished.pop(self._session_id, None)
        self._refresh()

    def _on_not_drafted(self, error: MuxdeskError) -> None:
        self._drafting = None
        self._report(f"No message was drafted. {error}")

    def _start_commit(self) -> None:
        self._stop_drafting()
        self._committing = True
        self._report("")
        message = self._message.toPlainText()
        work = self._bridge.service.repository.commit(self._session_id, self._chosen(), message)
        # Hooks can take minutes, so the outcome must not depend on the dialog staying open.
        ended = partial(CommitDialog._on_ended, self)
        self._bridge.run(work, ended, ended, owner=self._toasts)

    def _on_ended(self, outcome: Committed | MuxdeskError) -> None:
        toasts, is_open = self._toasts, isValid(self) and self.isVisible()
        self._committing = False
        if isinstance(outcome, MuxdeskError):
            self._report(str(outcome)) if is_open else self._bridge.show_error(outcome)
            return
        self._log_id = outcome.log_id
        show_log = ("Log", partial(self._open_log, outcome.log_id))
        if outcome.commit:
            _unfinished.pop(self._session_id, None)
            toasts.show(f"Committed {outcome.commit[:8]}", action=show_log)
            if is_open:
                self.dismiss()
        elif is_open:
            lines = (line[:120] for line in outcome.tail.split("\n"))
            self._report("Nothing was committed. Git or a hook refused:", "\n".join(lines))
        else:
            toasts.show("Nothing was committed. Your message is kept.", "warning", show_log)

    def _show_log(self) -> None:
        self.dismiss()
        self._open_log(self._log_id)


def _show_log(chats: Chats, pane: ChatPane, session_id: str, log_id: str) -> None:
    chats.open(session_id)
    pane.log_requested.emit(log_id, None)


def _file_list(files: Sequence[FileStatus], ticked: Collection[str]) -> QListWidget:
    listing = QListWidget()
    listing.setAccessibleName("Files to commit")
    listing.setUniformItemSizes(True)
    listing.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    listing.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    for each in files:
        kind = next((_KINDS[letter] for letter in each.code if letter in _KINDS), "")
        item = QListWidgetItem(reveal(each.path).text + (f"  · {kind}" if kind else ""), listing)
        item.setCheckState(_CHECKED if each.path in ticked else _UNCHECKED)
    listing.ensurePolished()
    listing.setFixedHeight(min(len(files), _ROWS_SHOWN) * listing.sizeHintForRow(0) + 2)
    return listing
